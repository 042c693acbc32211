//! Types that are large in themselves: even a NULL of one takes all the room that it says.

use datafusion::arrow::datatypes::DataType;

use crate::{Error, Result};

const MAX_PARTS: usize = 10_000;
const MAX_DEPTH: usize = 32;
const MAX_LEAST_BYTES: usize = 64 << 10;

/// The bytes of each value, if they are few and the same for all.
pub(crate) fn fixed_width(data_type: &DataType) -> Option<usize> {
    match data_type {
        DataType::Null | DataType::Boolean => Some(1),
        other => other.primitive_width(),
    }
}

/// Returns the bytes that a value of this type takes at least.
pub(crate) fn check_type(data_type: &DataType) -> Result<usize> {
    let mut parts_left = MAX_PARTS;
    least_bytes(data_type, 0, &mut parts_left).ok_or_else(|| {
        Error::Limit(format!(
            "a type in the query is past the limit of {MAX_PARTS} parts, {MAX_DEPTH} levels or {} KiB a value; use a plainer one",
            MAX_LEAST_BYTES >> 10
        ))
    })
}

/// `None` if the type is past a limit.
fn least_bytes(data_type: &DataType, depth: usize, parts_left: &mut usize) -> Option<usize> {
    *parts_left = parts_left.checked_sub(1).filter(|_| depth <= MAX_DEPTH)?;
    let mut of_part = |part: &DataType| least_bytes(part, depth + 1, parts_left);
    let bytes = match data_type {
        DataType::FixedSizeBinary(width) => usize::try_from(*width).ok()?,
        DataType::FixedSizeList(item, length) => {
            of_part(item.data_type())?.checked_mul(usize::try_from(*length).ok()?)?
        }
        DataType::Struct(fields) => fields.iter().map(|field| of_part(field.data_type())).sum::<Option<usize>>()?,
        DataType::Union(fields, _) => {
            fields.iter().map(|(_, field)| of_part(field.data_type())).sum::<Option<usize>>()?
        }
        DataType::Dictionary(_, values) => of_part(values)?,
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::Map(item, _)
        | DataType::RunEndEncoded(_, item) => {
            // A cast to a list of wide values makes one of each NULL in the list.
            of_part(item.data_type()).filter(|bytes| !is_fixed_size(item.data_type()) || *bytes <= 256)?
        }
        other => fixed_width(other).unwrap_or(16),
    };
    Some(bytes.max(1)).filter(|bytes| *bytes <= MAX_LEAST_BYTES)
}

fn is_fixed_size(data_type: &DataType) -> bool {
    matches!(data_type, DataType::FixedSizeBinary(_) | DataType::FixedSizeList(..))
}
