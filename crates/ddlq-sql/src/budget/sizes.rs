//! How large values are once they are written out. A dictionary or a view of one long string is small in memory, but not
//! after a cast or a copy.

use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, OffsetSizeTrait, RecordBatch, downcast_dictionary_array};
use datafusion::arrow::datatypes::{ArrowNativeType, DataType};
use datafusion::common::ScalarValue;

/// What any value counts at least, for its offset or as an item of a list.
pub(crate) const VALUE_BYTES: usize = 8;

pub(super) fn of_batch(batch: &RecordBatch) -> usize {
    of_columns(batch.columns(), 0..batch.num_rows())
}

pub(super) fn of_columns(columns: &[ArrayRef], rows: Range<usize>) -> usize {
    columns.iter().map(|column| of_rows(column, rows.clone())).fold(0, usize::saturating_add)
}

pub(super) fn of_array(array: &dyn Array) -> usize {
    of_rows(array, 0..array.len())
}

pub(super) fn of_row(array: &dyn Array, row: usize) -> usize {
    of_rows(array, row..row + 1)
}

pub(super) fn of_widest_row(columns: &[ArrayRef]) -> usize {
    let widest = |column: &ArrayRef| match column.data_type().primitive_width() {
        Some(width) => width.max(VALUE_BYTES),
        None => (0..column.len()).map(|row| of_row(column, row)).max().unwrap_or(0),
    };
    columns.iter().map(widest).sum()
}

pub(crate) fn of_scalar(value: &ScalarValue) -> usize {
    match value.try_as_str() {
        Some(text) => VALUE_BYTES + text.map_or(0, str::len),
        None if value.data_type().is_primitive() => VALUE_BYTES,
        None => value.to_array().map_or(value.size(), |array| of_array(&array)),
    }
}

pub(super) fn of_rows(array: &dyn Array, rows: Range<usize>) -> usize {
    let count = rows.len();
    let items = |values: &dyn Array, items: Range<usize>| items.len() * VALUE_BYTES + of_rows(values, items);
    let views = |views: &[u128]| views[rows.clone()].iter().map(|view| *view as u32 as usize).sum();
    let content = downcast_dictionary_array! {
        array => {
            let keys = rows.filter(|row| array.is_valid(*row)).map(|row| array.keys().value(row).as_usize());
            keys.map(|key| of_row(array.values(), key)).sum()
        }
        DataType::Null | DataType::Boolean => 0,
        DataType::Utf8 => span(array.as_string::<i32>().value_offsets(), &rows).len(),
        DataType::LargeUtf8 => span(array.as_string::<i64>().value_offsets(), &rows).len(),
        DataType::Binary => span(array.as_binary::<i32>().value_offsets(), &rows).len(),
        DataType::LargeBinary => span(array.as_binary::<i64>().value_offsets(), &rows).len(),
        DataType::Utf8View => views(array.as_string_view().views()),
        DataType::BinaryView => views(array.as_binary_view().views()),
        DataType::FixedSizeBinary(width) => count * *width as usize,
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            items(lists.values(), span(lists.value_offsets(), &rows))
        }
        DataType::LargeList(_) => {
            let lists = array.as_list::<i64>();
            items(lists.values(), span(lists.value_offsets(), &rows))
        }
        DataType::FixedSizeList(_, length) => {
            let length = *length as usize;
            items(array.as_fixed_size_list().values(), rows.start * length..rows.end * length)
        }
        DataType::Map(..) => items(array.as_map().entries(), span(array.as_map().value_offsets(), &rows)),
        DataType::Struct(fields) => {
            // Its text repeats the names in each row.
            let names: usize = fields.iter().map(|field| field.name().len()).sum();
            of_columns(array.as_struct().columns(), rows).saturating_add(count.saturating_mul(names))
        }
        other => match other.primitive_width() {
            Some(width) => count * width.saturating_sub(VALUE_BYTES),
            // In the remaining types, any row may stand for all the data.
            None => count.saturating_mul(array.get_buffer_memory_size()),
        }
    };
    (count * VALUE_BYTES).saturating_add(content)
}

/// How many items the list or map in this row has, or more.
pub(super) fn item_count(array: &dyn Array, row: usize) -> usize {
    match array.data_type() {
        DataType::List(_) => array.as_list::<i32>().value_length(row) as usize,
        DataType::Map(..) => array.as_map().value_length(row) as usize,
        _ => of_row(array, row) / VALUE_BYTES,
    }
}

fn span<O: OffsetSizeTrait>(offsets: &[O], rows: &Range<usize>) -> Range<usize> {
    offsets[rows.start].as_usize()..offsets[rows.end].as_usize()
}
