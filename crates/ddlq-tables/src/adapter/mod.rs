//! The DataFusion side of every table: provider, plan node, filters, limits and metrics. It knows nothing of queues.
//!
//! A table implements [`SystemTable`]. [`Table`] is the provider around one.

mod column;
mod enum_values;
mod exec;
mod fleet;
mod info;
mod provider;
mod request;
mod scan;
mod system_table;

pub(crate) use column::Column;
pub use enum_values::Enum;
pub(crate) use fleet::{FleetTable, Member, with_source};
pub(crate) use info::only_a_server_knows;
pub use info::{ColumnInfo, Note, TableInfo};
pub(crate) use provider::Table;
pub use provider::{notes, table_info};
pub(crate) use request::Request;
pub(crate) use scan::{Scan, retain};
pub(crate) use system_table::{BoxedError, Rows, ScanOf, SystemTable, all_at_once, batch_of};
