//! What any server of ddlq's tables needs, whatever its protocol: a [`Token`] check, a [`QueryService`] that runs
//! strangers' SQL within [`Limits`], and a [`Transport`] that no client can fill up. [`HttpServer`] speaks ClickHouse's HTTP
//! interface on these, and [`metrics`] serves a queue's state to Prometheus.
//!
//! ```
//! use datafusion::prelude::SessionContext;
//! use ddlq_serve::{Options, QueryError, QueryService};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let mut options = Options::default();
//! options.limits.result_rows = 2;
//! let service = QueryService::new(&SessionContext::new(), &options)?;
//!
//! assert_eq!(service.run("SELECT arrayJoin([1, 2])".into()).await?.batches[0].num_rows(), 2);
//! let refused = service.run("SELECT arrayJoin([1, 2, 3])".into()).await;
//! assert!(matches!(refused, Err(QueryError::ResultTooLarge(_))));
//! # Ok(())
//! # }
//! ```

mod error;
mod http;
mod lane;
pub mod metrics;
mod notes;
mod options;
mod result;
mod sandbox;
mod service;
mod token;
mod transport;
mod turn;

pub use error::{QueryError, ServeError};
pub use http::HttpServer;
pub use notes::note_headers;
pub use options::{Limits, Options};
pub use result::{QueryResult, Reservation, ResultShape, Unchanged, batch_bytes};
pub use service::QueryService;
pub use token::Token;
pub use transport::{Peer, Protocol, Transport};
pub use turn::Turn;
