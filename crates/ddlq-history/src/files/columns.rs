//! Rows to Arrow's columns and back. This is the stored format, so nothing in it may change within a version.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, Int32Array, Int64Array, RecordBatch, StringArray, TimestampMillisecondArray,
};
use arrow::error::ArrowError;
use bytes::Bytes;
use ddlq_protocol::Timestamp;
use ddlq_store::Stat;

use crate::row::{Event, Row};

/// `rows`, numbered from `first_sequence`.
pub(super) fn to_batch(first_sequence: u64, rows: &[Row]) -> Result<RecordBatch, ArrowError> {
    let times = |time: fn(&Row) -> Option<i64>| -> ArrayRef {
        Arc::new(rows.iter().map(time).collect::<TimestampMillisecondArray>().with_timezone("UTC"))
    };
    let longs = |field: fn(Stat) -> i64| -> ArrayRef {
        Arc::new(rows.iter().map(|row| row.stat.map(field)).collect::<Int64Array>())
    };
    let integers = |field: fn(Stat) -> i32| -> ArrayRef {
        Arc::new(rows.iter().map(|row| row.stat.map(field)).collect::<Int32Array>())
    };
    let sequences: ArrayRef =
        Arc::new(Int64Array::from_iter_values((0..rows.len()).map(|at| first_sequence as i64 + at as i64)));
    let events = Arc::new(StringArray::from_iter_values(rows.iter().map(|row| row.event.name())));
    let paths = Arc::new(StringArray::from_iter_values(rows.iter().map(|row| &row.path)));
    let values = Arc::new(BinaryArray::from_iter_values(rows.iter().map(|row| &row.value)));
    RecordBatch::try_from_iter_with_nullable([
        ("sequence", sequences, false),
        ("time", times(|row| Some(row.time.as_millis())), false),
        ("event", events, false),
        ("path", paths, false),
        ("value", values, false),
        ("since", times(|row| Some(row.since?.as_millis())), true),
        ("ctime", times(|row| Some(row.stat?.ctime)), true),
        ("mtime", times(|row| Some(row.stat?.mtime)), true),
        ("czxid", longs(|stat| stat.czxid), true),
        ("mzxid", longs(|stat| stat.mzxid), true),
        ("pzxid", longs(|stat| stat.pzxid), true),
        ("version", integers(|stat| stat.version), true),
        ("cversion", integers(|stat| stat.cversion), true),
        ("aversion", integers(|stat| stat.aversion), true),
        ("ephemeral_owner", longs(|stat| stat.ephemeral_owner), true),
        ("data_length", integers(|stat| stat.data_length), true),
        ("num_children", integers(|stat| stat.num_children), true),
    ])
}

/// Each row with its sequence. `None` if a column is missing or of another type, or an event is unknown.
pub(super) fn from_batch(batch: &RecordBatch) -> Option<Vec<(u64, Row)>> {
    let times = |name| -> Option<&TimestampMillisecondArray> { batch.column_by_name(name)?.as_primitive_opt() };
    let longs = |name| -> Option<&Int64Array> { batch.column_by_name(name)?.as_primitive_opt() };
    let integers = |name| -> Option<&Int32Array> { batch.column_by_name(name)?.as_primitive_opt() };
    let sequence = longs("sequence")?;
    let time = times("time")?;
    let event: &StringArray = batch.column_by_name("event")?.as_string_opt()?;
    let path: &StringArray = batch.column_by_name("path")?.as_string_opt()?;
    let value: &BinaryArray = batch.column_by_name("value")?.as_binary_opt()?;
    let since = times("since")?;
    let (ctime, mtime) = (times("ctime")?, times("mtime")?);
    let (czxid, mzxid, pzxid) = (longs("czxid")?, longs("mzxid")?, longs("pzxid")?);
    let (version, cversion, aversion) = (integers("version")?, integers("cversion")?, integers("aversion")?);
    let ephemeral_owner = longs("ephemeral_owner")?;
    let (data_length, num_children) = (integers("data_length")?, integers("num_children")?);

    let mut rows = Vec::with_capacity(batch.num_rows());
    for at in 0..batch.num_rows() {
        let stat = czxid.is_valid(at).then(|| Stat {
            czxid: czxid.value(at),
            mzxid: mzxid.value(at),
            pzxid: pzxid.value(at),
            ctime: ctime.value(at),
            mtime: mtime.value(at),
            version: version.value(at),
            cversion: cversion.value(at),
            aversion: aversion.value(at),
            ephemeral_owner: ephemeral_owner.value(at),
            data_length: data_length.value(at),
            num_children: num_children.value(at),
        });
        let row = Row {
            time: Timestamp::from_millis(time.value(at)),
            event: Event::named(event.value(at))?,
            path: path.value(at).into(),
            value: Bytes::copy_from_slice(value.value(at)),
            stat,
            since: since.is_valid(at).then(|| Timestamp::from_millis(since.value(at))),
        };
        rows.push((sequence.value(at).try_into().ok()?, row));
    }
    Some(rows)
}
