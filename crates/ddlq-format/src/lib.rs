//! Arrow record batches as bytes, in ClickHouse's output formats. A [`Printer`] writes them to any writer as they come.
//!
//! ```
//! use std::sync::Arc;
//!
//! use arrow::array::{ArrayRef, RecordBatch, StringArray};
//! use ddlq_format::{PrintOptions, Printer};
//!
//! let hosts: ArrayRef = Arc::new(StringArray::from(vec![Some("ch-1"), None]));
//! let batch = RecordBatch::try_from_iter([("host", hosts)])?;
//!
//! let mut out = Vec::new();
//! let mut printer = Printer::new(&mut out, "CSVWithNames".parse()?, batch.schema(), PrintOptions::default());
//! printer.batch(&batch)?;
//! printer.finish()?;
//! assert_eq!(out, b"\"host\"\n\"ch-1\"\n\\N\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arrow_files;
mod binary;
mod cells;
mod column_type;
mod escape;
mod format;
mod pretty;
mod printer;
mod text;
mod types;
mod value;

pub use column_type::{column_type_name, with_enum};
pub use escape::{printable, printable_lines};
pub use format::{Format, Header, PrintOptions};
pub use printer::Printer;
pub use types::type_name;
pub use value::Value;
