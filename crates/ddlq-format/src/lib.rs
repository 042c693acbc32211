//! Arrow record batches as text, in ClickHouse's output formats. A [`Printer`] writes them to any writer as they come.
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

mod cells;
mod escape;
mod format;
mod pretty;
mod printer;
mod types;
mod value;

pub use escape::{printable, printable_lines};
pub use format::{Format, PrintOptions};
pub use printer::Printer;
pub use types::type_name;
pub use value::Value;
