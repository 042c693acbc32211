//! Columns that ClickHouse has as enums, such as `status`. Here they are text with a known set of values.

mod lineage;
mod literals;

pub use lineage::KEEPS_ENUM;
pub(crate) use literals::EnumLiterals;
pub use literals::rewrite_expressions;

pub use crate::adapter::Enum;
