//! One Parquet file of a history.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use arrow::datatypes::DataType;
use ddlq_protocol::QueuePaths;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::columns;
use crate::row::Row;
use crate::{HistoryError, Result};

/// The version that this release writes, and the newest that it reads.
const FORMAT_VERSION: u32 = 1;
const VERSION_KEY: &str = "ddlq.history.version";
const HEADER_KEY: &str = "ddlq.history.source";
const CHECKSUM_KEY: &str = "ddlq.history.checksum";
/// A file is written under this prefix, which Parquet's readers pass over, and then renamed.
pub(super) const UNFINISHED_PREFIX: &str = ".unfinished-";
/// Small enough that a batch of the largest znodes fits Arrow's offsets.
const BATCH_ROWS: usize = 1024;

/// What a file says of its source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) queue_path: String,
    pub(crate) replicas_path: String,
    pub(crate) masked: bool,
    /// What the search for Replicated databases could not reach.
    pub(crate) search_gaps: Vec<String>,
}

impl Header {
    pub(crate) fn paths(&self) -> QueuePaths {
        QueuePaths::new(&self.queue_path, &self.replicas_path)
    }
}

/// Of all that comes before a file's footer. Statements are replayed from a history, so a changed byte must not pass.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
struct Checksum {
    bytes: u64,
    crc32: u32,
}

impl Checksum {
    fn of_start(mut file: &File, bytes: u64) -> io::Result<Self> {
        file.rewind()?;
        let mut start = BufReader::new(file.take(bytes));
        let mut hasher = crc32fast::Hasher::new();
        while let block @ [_, ..] = start.fill_buf()? {
            let length = block.len();
            hasher.update(block);
            start.consume(length);
        }
        Ok(Self { bytes, crc32: hasher.finalize() })
    }
}

/// Writes a file that appears whole or not at all, and that only its owner can read.
pub(crate) struct FileWriter {
    path: PathBuf,
    writer: ArrowWriter<NamedTempFile>,
    next_sequence: u64,
}

impl FileWriter {
    pub(super) fn create(directory: &Path, name: &str, first_sequence: u64) -> Result<Self> {
        let path = directory.join(name);
        let file = NamedTempFile::with_prefix_in(UNFINISHED_PREFIX, directory)
            .map_err(|error| HistoryError::storage(directory, error))?;
        let writer = new_writer(file).map_err(|error| storage_fault(&path, error))?;
        Ok(Self { path, writer, next_sequence: first_sequence })
    }

    pub(crate) fn write(&mut self, rows: &[Row]) -> Result<()> {
        for rows in rows.chunks(BATCH_ROWS) {
            let batch = columns::to_batch(self.next_sequence, rows).map_err(ParquetError::from);
            batch.and_then(|batch| self.writer.write(&batch)).map_err(|error| storage_fault(&self.path, error))?;
            self.next_sequence += rows.len() as u64;
        }
        Ok(())
    }

    /// Takes the place of any file of its name.
    pub(crate) fn finish(mut self, header: &Header) -> Result<()> {
        let path = self.path;
        self.writer.flush().map_err(|error| storage_fault(&path, error))?;
        add_footer(&mut self.writer, header).map_err(|error| HistoryError::storage(&path, error))?;
        let file = self.writer.into_inner().map_err(|error| storage_fault(&path, error))?;
        let put_in_place = || {
            file.as_file().sync_all()?;
            file.persist(&path)?;
            File::open(path.parent().unwrap_or(&path))?.sync_all()
        };
        put_in_place().map_err(|error| HistoryError::storage(&path, error))
    }
}

fn add_footer(writer: &mut ArrowWriter<NamedTempFile>, header: &Header) -> io::Result<()> {
    writer.sync()?;
    let checksum = Checksum::of_start(&writer.inner().reopen()?, writer.bytes_written() as u64)?;
    writer.append_key_value_metadata(KeyValue::new(VERSION_KEY.into(), FORMAT_VERSION.to_string()));
    writer.append_key_value_metadata(KeyValue::new(HEADER_KEY.into(), serde_json::to_string(header)?));
    writer.append_key_value_metadata(KeyValue::new(CHECKSUM_KEY.into(), serde_json::to_string(&checksum)?));
    Ok(())
}

/// Neighbouring rows have much the same path, times and numbers, so each is stored as its difference from the last.
fn new_writer(file: NamedTempFile) -> Result<ArrowWriter<NamedTempFile>, ParquetError> {
    let schema = columns::to_batch(0, &[])?.schema();
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(3)?))
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_dictionary_enabled(false)
        .set_column_dictionary_enabled("event".into(), true)
        .set_column_encoding("path".into(), Encoding::DELTA_BYTE_ARRAY);
    for field in schema.fields().iter().filter(|field| !matches!(field.data_type(), DataType::Utf8 | DataType::Binary))
    {
        properties = properties.set_column_encoding(field.name().as_str().into(), Encoding::DELTA_BINARY_PACKED);
    }
    let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
    ArrowWriter::try_new_with_options(file, schema, options)
}

fn storage_fault(path: &Path, error: ParquetError) -> HistoryError {
    match error {
        ParquetError::External(cause) => HistoryError::storage(path, io::Error::other(cause)),
        other => HistoryError::storage(path, other),
    }
}

/// Why a file cannot be read.
pub(super) enum Unreadable {
    /// What is wrong with its content. The other files may be sound.
    Damaged(String),
    Fatal(HistoryError),
}

pub(super) struct FileReader {
    pub(super) header: Header,
    batches: ParquetRecordBatchReader,
}

impl FileReader {
    pub(super) fn open(path: &Path) -> Result<Self, Unreadable> {
        let fatal = |error| Unreadable::Fatal(HistoryError::storage(path, error));
        let file = File::open(path).map_err(fatal)?;
        let builder = ParquetRecordBatchReaderBuilder::try_new(file.try_clone().map_err(fatal)?).map_err(damaged)?;
        let metadata = builder.metadata().file_metadata().key_value_metadata();
        let value_of = |key: &str| metadata?.iter().find(|pair| pair.key == key)?.value.as_deref();
        let version =
            value_of(VERSION_KEY).and_then(|text| text.parse().ok()).ok_or_else(|| damaged("it has no version"))?;
        if version > FORMAT_VERSION {
            return Err(Unreadable::Fatal(HistoryError::NewerFormat { path: path.into(), version }));
        }
        let header = serde_json::from_str(value_of(HEADER_KEY).unwrap_or_default()).map_err(damaged)?;
        let checksum: Checksum = serde_json::from_str(value_of(CHECKSUM_KEY).unwrap_or_default()).map_err(damaged)?;
        if Checksum::of_start(&file, checksum.bytes).map_err(fatal)? != checksum {
            return Err(damaged("its checksum is wrong"));
        }
        // Parquet's reader panics on a negative place.
        let columns = builder.metadata().row_groups().iter().flat_map(|group| group.columns());
        let mut places = columns.flat_map(|column| {
            [column.data_page_offset(), column.dictionary_page_offset().unwrap_or(0), column.compressed_size()]
        });
        if places.any(|place| !(0..=checksum.bytes as i64).contains(&place)) {
            return Err(damaged("its footer points outside the file"));
        }
        Ok(Self { header, batches: builder.with_batch_size(BATCH_ROWS).build().map_err(damaged)? })
    }

    /// The next rows, each with its sequence. `None` at the end.
    pub(super) fn next_rows(&mut self) -> Result<Option<Vec<(u64, Row)>>, Unreadable> {
        let Some(batch) = self.batches.next().transpose().map_err(damaged)? else { return Ok(None) };
        columns::from_batch(&batch).map(Some).ok_or_else(|| damaged("its columns are not those of a history"))
    }
}

fn damaged(problem: impl ToString) -> Unreadable {
    Unreadable::Damaged(problem.to_string())
}
