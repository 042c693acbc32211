//! Tickets and handles. Grafana opens a connection for each request, so they carry everything.

use arrow_flight::FlightData;
use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::sql::server::PeekableFlightDataStream;
use bytes::Bytes;
use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::ipc::root_as_message;
use datafusion::common::ScalarValue;
use futures::{StreamExt, TryStreamExt, stream};
use prost::Message;
use tonic::Status;

const MAX_PARAMETER_BYTES: usize = 1 << 20;
const MAX_PARAMETER_MESSAGES: usize = 64;
const MAX_PARAMETER_VALUES: u64 = 100_000;

#[derive(Clone, Message)]
pub(crate) struct Handle {
    #[prost(string, tag = "1")]
    pub(crate) sql: String,
    /// One row, in the messages that the client sent.
    #[prost(message, repeated, tag = "3")]
    parameters: Vec<FlightData>,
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
        let mut data = data.take(MAX_PARAMETER_MESSAGES);
        let mut bound = Self::new(self.sql);
        while let Some(message) = data.try_next().await? {
            if !message.data_header.is_empty() {
                bound.parameters.push(FlightData { flight_descriptor: None, ..message });
            }
            check_size(&bound.parameters)?;
        }
        bound.parameters().await?;
        Ok(bound)
    }

    /// By position, whatever the columns are called.
    pub(crate) async fn parameters(&self) -> Result<Vec<ScalarValue>, Status> {
        // A ticket comes back from the client, so it is checked again.
        check_size(&self.parameters)?;
        let mut batches = FlightRecordBatchStream::new_from_flight_data(stream::iter(self.parameters.clone()).map(Ok));
        let mut values = Vec::new();
        while let Some(batch) = batches.try_next().await.map_err(unreadable)? {
            match batch.num_rows() {
                0 => {}
                1 if values.is_empty() => values = batch.columns().iter().map(only_value).collect::<Result<_, _>>()?,
                _ => {
                    return Err(Status::invalid_argument(
                        "a query takes one row of parameters; run it once for each row",
                    ));
                }
            }
        }
        Ok(values)
    }
}

fn only_value(column: &ArrayRef) -> Result<ScalarValue, Status> {
    match ScalarValue::try_from_array(column, 0).map_err(unreadable)? {
        ScalarValue::Union(choice, ..) => Ok(choice.map_or(ScalarValue::Null, |(_, value)| *value)),
        plain => Ok(plain),
    }
}

/// Arrow's reader allocates whatever a message claims, so this looks at the claims first.
fn check_size(messages: &[FlightData]) -> Result<(), Status> {
    if messages.iter().map(Message::encoded_len).sum::<usize>() > MAX_PARAMETER_BYTES {
        return Err(Status::resource_exhausted("the parameters are larger than the limit of 1 MiB"));
    }
    let mut values = 0_u64;
    for message in messages {
        let header = root_as_message(&message.data_header).map_err(unreadable)?;
        let of_dictionary = header.header_as_dictionary_batch().and_then(|dictionary| dictionary.data());
        let Some(batch) = header.header_as_record_batch().or(of_dictionary) else { continue };
        if batch.compression().is_some() {
            return Err(Status::invalid_argument("the parameters are compressed; send them as they are"));
        }
        for array in batch.nodes().iter().flatten() {
            values = values.saturating_add(array.length().unsigned_abs());
        }
    }
    if values > MAX_PARAMETER_VALUES {
        return Err(Status::resource_exhausted(format!(
            "the parameters have more than the limit of {MAX_PARAMETER_VALUES} values"
        )));
    }
    Ok(())
}
