//! Tickets and handles. Grafana opens a connection for each request, so they carry everything.

use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::sql::server::PeekableFlightDataStream;
use bytes::Bytes;
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::common::ScalarValue;
use futures::{StreamExt, TryStreamExt};
use prost::Message;
use tonic::Status;

const MAX_PARAMETER_BYTES: usize = 1 << 20;
const MAX_PARAMETER_MESSAGES: usize = 64;

#[derive(Clone, Message)]
pub(crate) struct Handle {
    #[prost(string, tag = "1")]
    pub(crate) sql: String,
    /// One row, as an Arrow stream.
    #[prost(bytes = "vec", tag = "2")]
    parameters: Vec<u8>,
}

fn unreadable(error: impl std::fmt::Display) -> Status {
    Status::invalid_argument(format!("the parameters cannot be read: {error}"))
}

impl Handle {
    pub(crate) fn new(sql: String) -> Self {
        Self { sql, parameters: Vec::new() }
    }

    pub(crate) fn read(bytes: Bytes) -> Result<Self, Status> {
        Self::decode(bytes).map_err(|_| {
            Status::invalid_argument("this ticket or handle is not from this server; send the query again")
        })
    }

    pub(crate) fn to_bytes(&self) -> Bytes {
        self.encode_to_vec().into()
    }

    pub(crate) async fn bind(self, data: PeekableFlightDataStream) -> Result<Self, Status> {
        let data =
            data.take(MAX_PARAMETER_MESSAGES).try_filter(|data| std::future::ready(!data.data_header.is_empty()));
        let mut batches = FlightRecordBatchStream::new_from_flight_data(data.map_err(Into::into));
        let mut parameters = Vec::new();
        while let Some(batch) = batches.try_next().await.map_err(unreadable)? {
            match (batch.num_rows(), parameters.is_empty()) {
                (0, _) => {}
                (1, true) => {
                    let mut writer = StreamWriter::try_new(&mut parameters, &batch.schema()).map_err(unreadable)?;
                    writer.write(&batch).and_then(|()| writer.finish()).map_err(unreadable)?;
                }
                _ => {
                    return Err(Status::invalid_argument(
                        "a query takes one row of parameters; run it once for each row",
                    ));
                }
            }
        }
        if parameters.len() > MAX_PARAMETER_BYTES {
            return Err(Status::resource_exhausted("the parameters are larger than the limit of 1 MiB"));
        }
        Ok(Self { parameters, ..self })
    }

    /// By position, whatever the columns are called.
    pub(crate) fn parameters(&self) -> Result<Vec<ScalarValue>, Status> {
        if self.parameters.is_empty() {
            return Ok(Vec::new());
        }
        let batch = StreamReader::try_new(&self.parameters[..], None)
            .and_then(|mut reader| reader.next().unwrap_or(Err(ArrowError::IpcError("no row".into()))));
        let batch = batch.map_err(unreadable)?;
        let value = |column: &datafusion::arrow::array::ArrayRef| match ScalarValue::try_from_array(column, 0)
            .map_err(unreadable)?
        {
            ScalarValue::Union(choice, ..) => Ok(choice.map_or(ScalarValue::Null, |(_, value)| *value)),
            plain => Ok(plain),
        };
        batch.columns().iter().filter(|column| !column.is_empty()).map(value).collect()
    }
}
