//! ClickHouse's SQL on a DataFusion `SessionContext`. What it does not implement, it refuses by name.
//!
//! [`ClickHouseSql::new`] is the one call. A query then passes through four steps: `text` works on tokens, `rewrite` on
//! the syntax tree, DataFusion plans it, and `plan` adjusts what depends on types. It only reads, and it leaves the
//! context's own SQL as it is.
//!
//! ```
//! use datafusion::prelude::SessionContext;
//! use ddlq_sql::{ClickHouseSql, Options, Value};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let sql = ClickHouseSql::new(&SessionContext::new(), Options::default());
//! let batches = sql.plan("SELECT formatReadableTimeDelta(90)").await?.collect().await?;
//! assert_eq!(Value::of_array(batches[0].column(0))?, ["1 minute and 30 seconds".into()]);
//! # Ok(())
//! # }
//! ```

mod budget;
mod client;
mod error;
mod functions;
mod hidden;
mod limits;
mod options;
mod plan;
mod planner;
mod query;
mod rewrite;
mod stack;
mod text;
mod time_text;
mod values;

pub use budget::{Budget, Hold, is_unbounded_function};
pub use client::{CLICKHOUSE_VERSION, Client, is_connection_test};
pub use ddlq_format::{Value, type_name};
pub use ddlq_protocol::script::{ends_statement, split_statements};
pub use error::{Error, Result};
pub use options::Options;
pub use plan::table_notes;
pub use planner::ClickHouseSql;
pub use query::Query;
pub use text::{MAX_QUERY_BYTES, parameter_count};
