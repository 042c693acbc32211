//! A read-only Arrow Flight SQL service for any DataFusion `SessionContext`.
//!
//! It speaks the SQL of `ddlq-sql`, sends only types that Grafana can read, and keeps no state for its clients: a
//! ticket or a prepared statement's handle holds the whole query.
//!
//! ```no_run
//! use datafusion::prelude::SessionContext;
//! use ddlq_flight::{FlightSqlServer, Options};
//!
//! # async fn example(context: SessionContext) -> Result<(), Box<dyn std::error::Error>> {
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:50051").await?;
//! FlightSqlServer::new(&context, Options::default())?.serve(listener, std::future::pending()).await?;
//! # Ok(())
//! # }
//! ```

mod auth;
mod handle;
mod metadata;
mod queries;
mod server;
mod service;
mod types;

pub use ddlq_serve::{Limits, Options, ServeError};
pub use server::FlightSqlServer;
