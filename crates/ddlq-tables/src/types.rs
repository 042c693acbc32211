//! ClickHouse's names for Arrow's types.

use datafusion::arrow::datatypes::DataType;
pub use ddlq_format::type_name;

use crate::adapter::Enum;

/// The type that ClickHouse would declare for such a column, with its enum and `Nullable`.
pub fn declared_type_name(data_type: &DataType, values: Option<&Enum>, is_nullable: bool) -> String {
    let name = match values {
        Some(values) => {
            let pairs: Vec<_> = values.pairs().map(|(name, number)| format!("'{name}' = {number}")).collect();
            format!("Enum8({})", pairs.join(", "))
        }
        None => type_name(data_type),
    };
    // ClickHouse's arrays, maps and tuples are never NULL.
    if is_nullable && !data_type.is_nested() { format!("Nullable({name})") } else { name }
}
