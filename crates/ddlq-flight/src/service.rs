//! The Flight SQL calls.

use std::sync::Arc;

use arrow_flight::encode::FlightDataEncoderBuilder;
use arrow_flight::sql::server::{FlightSqlService, PeekableFlightDataStream};
use arrow_flight::sql::{self, Command, ProstMessageExt};
use arrow_flight::{
    Action, FlightData, FlightDescriptor, FlightEndpoint, FlightInfo, HandshakeRequest, HandshakeResponse, IpcMessage,
    SchemaAsIpc, Ticket,
};
use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use ddlq_serve::{QueryResult, QueryService, batch_bytes, note_headers};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use prost::Message;
use tonic::metadata::MetadataMap;
use tonic::{Request, Response, Status, Streaming};

use crate::auth::Gate;
use crate::handle::Handle;
use crate::{metadata, queries};

type Reply<T> = Result<Response<T>, Status>;
type Stream<T> = BoxStream<'static, Result<T, Status>>;

pub(crate) struct Service {
    pub(crate) queries: QueryService,
    pub(crate) gate: Gate,
}

fn internal(error: impl ToString) -> Status {
    Status::internal(error.to_string())
}

fn read_only() -> Status {
    Status::invalid_argument("this server only reads; ON CLUSTER statements go to `ddlq submit`")
}

/// Exactly one endpoint with no locations, which is all that Grafana takes.
fn info(schema: &Schema, ticket: &impl ProstMessageExt, request: Request<FlightDescriptor>) -> Reply<FlightInfo> {
    let endpoint = FlightEndpoint::new().with_ticket(Ticket::new(ticket.as_any().encode_to_vec()));
    let info = FlightInfo::new().try_with_schema(schema).map_err(internal)?;
    Ok(Response::new(info.with_endpoint(endpoint).with_descriptor(request.into_inner())))
}

/// `notes` go in the response's headers, and in the first message's `app_metadata` with a line for each.
fn data(schema: SchemaRef, batches: Vec<RecordBatch>, notes: &[String]) -> Response<Stream<FlightData>> {
    let encoder = FlightDataEncoderBuilder::new()
        .with_schema(schema)
        .with_metadata(notes.join("\n").into())
        .with_max_flight_data_size(usize::MAX / 2);
    let mut response = Response::new(encoder.build(stream::iter(batches).map(Ok)).map_err(Status::from).boxed());
    *response.metadata_mut() = MetadataMap::from_headers(note_headers(notes));
    response
}

fn encoded(schema: &Schema) -> Result<Bytes, Status> {
    IpcMessage::try_from(SchemaAsIpc::new(schema, &Default::default())).map(|message| message.0).map_err(internal)
}

impl Service {
    async fn query_info(&self, handle: Handle, request: Request<FlightDescriptor>) -> Reply<FlightInfo> {
        let ticket = sql::TicketStatementQuery { statement_handle: handle.to_bytes() };
        info(&*queries::describe(&self.queries, handle).await?, &ticket, request)
    }

    async fn query_data(&self, handle: Bytes) -> Reply<Stream<FlightData>> {
        let QueryResult { schema, batches, notes, reservation, .. } =
            queries::run(&self.queries, Handle::read(handle)?).await?;
        let mut response = data(schema, batches, &notes);
        // The transport keeps it until the last byte has been sent.
        response.extensions_mut().insert(Arc::new(reservation));
        Ok(response)
    }

    async fn metadata(&self, command: Command) -> Result<RecordBatch, Status> {
        let answer = if matches!(command, Command::CommandGetDbSchemas(_) | Command::CommandGetTables(_)) {
            // These take patterns, and on a fleet they list a great deal.
            let in_turn = self.queries.with_turn(|turn| async move { metadata::answer(turn.service(), command).await });
            in_turn.await.map_err(|error| queries::status(&self.queries, error))?
        } else {
            metadata::answer(&self.queries, command).await
        };
        answer?.ok_or_else(|| Status::unimplemented("this command is not supported"))
    }

    async fn metadata_data(&self, command: Command) -> Reply<Stream<FlightData>> {
        let batch = self.metadata(command).await?;
        let reservation =
            self.queries.reserve(batch_bytes(&batch)).map_err(|error| queries::status(&self.queries, error))?;
        let mut response = data(batch.schema(), vec![batch], &[]);
        response.extensions_mut().insert(Arc::new(reservation));
        Ok(response)
    }
}

/// The trait has two methods for each metadata command, and they all do the same.
macro_rules! flight_sql_service {
    ($($command:ident: $get_info:ident, $get_data:ident;)* { $($others:tt)* }) => {
        #[tonic::async_trait]
        impl FlightSqlService for Service {
            $(
                async fn $get_info(&self, command: sql::$command, request: Request<FlightDescriptor>) -> Reply<FlightInfo> {
                    info(&self.metadata(Command::$command(command.clone())).await?.schema(), &command, request)
                }

                async fn $get_data(&self, command: sql::$command, _: Request<Ticket>) -> Reply<Stream<FlightData>> {
                    self.metadata_data(Command::$command(command)).await
                }
            )*
            $($others)*
        }
    };
}

flight_sql_service! {
    CommandGetCatalogs: get_flight_info_catalogs, do_get_catalogs;
    CommandGetDbSchemas: get_flight_info_schemas, do_get_schemas;
    CommandGetTables: get_flight_info_tables, do_get_tables;
    CommandGetTableTypes: get_flight_info_table_types, do_get_table_types;
    CommandGetSqlInfo: get_flight_info_sql_info, do_get_sql_info;
    CommandGetPrimaryKeys: get_flight_info_primary_keys, do_get_primary_keys;
    CommandGetExportedKeys: get_flight_info_exported_keys, do_get_exported_keys;
    CommandGetImportedKeys: get_flight_info_imported_keys, do_get_imported_keys;
    CommandGetCrossReference: get_flight_info_cross_reference, do_get_cross_reference;
    CommandGetXdbcTypeInfo: get_flight_info_xdbc_type_info, do_get_xdbc_type_info;
    {
        type FlightService = Self;

        /// The gate has checked the credentials already.
        async fn do_handshake(&self, _: Request<Streaming<HandshakeRequest>>) -> Reply<Stream<HandshakeResponse>> {
            let mut response = Response::new(stream::iter([Ok(HandshakeResponse::default())]).boxed());
            response.metadata_mut().insert("authorization", self.gate.bearer.clone());
            Ok(response)
        }

        async fn get_flight_info_statement(
            &self,
            command: sql::CommandStatementQuery,
            request: Request<FlightDescriptor>,
        ) -> Reply<FlightInfo> {
            self.query_info(Handle::new(command.query), request).await
        }

        async fn get_flight_info_prepared_statement(
            &self,
            command: sql::CommandPreparedStatementQuery,
            request: Request<FlightDescriptor>,
        ) -> Reply<FlightInfo> {
            self.query_info(Handle::read(command.prepared_statement_handle)?, request).await
        }

        async fn do_get_statement(
            &self,
            ticket: sql::TicketStatementQuery,
            _: Request<Ticket>,
        ) -> Reply<Stream<FlightData>> {
            self.query_data(ticket.statement_handle).await
        }

        async fn do_action_create_prepared_statement(
            &self,
            request: sql::ActionCreatePreparedStatementRequest,
            _: Request<Action>,
        ) -> Result<sql::ActionCreatePreparedStatementResult, Status> {
            let schemas = queries::prepare(&self.queries, request.query.clone()).await?;
            Ok(sql::ActionCreatePreparedStatementResult {
                prepared_statement_handle: Handle::new(request.query).to_bytes(),
                dataset_schema: encoded(&schemas.result)?,
                parameter_schema: encoded(&schemas.parameters)?,
            })
        }

        async fn do_put_prepared_statement_query(
            &self,
            command: sql::CommandPreparedStatementQuery,
            request: Request<PeekableFlightDataStream>,
        ) -> Result<sql::DoPutPreparedStatementResult, Status> {
            let handle = Handle::read(command.prepared_statement_handle)?.bind(request.into_inner()).await?;
            Ok(sql::DoPutPreparedStatementResult { prepared_statement_handle: Some(handle.to_bytes()) })
        }

        async fn do_action_close_prepared_statement(
            &self,
            _: sql::ActionClosePreparedStatementRequest,
            _: Request<Action>,
        ) -> Result<(), Status> {
            Ok(())
        }

        async fn do_put_statement_update(
            &self,
            _: sql::CommandStatementUpdate,
            _: Request<PeekableFlightDataStream>,
        ) -> Result<i64, Status> {
            Err(read_only())
        }

        async fn do_put_prepared_statement_update(
            &self,
            _: sql::CommandPreparedStatementUpdate,
            _: Request<PeekableFlightDataStream>,
        ) -> Result<i64, Status> {
            Err(read_only())
        }

        /// There are no sessions, but JDBC fails unless these are accepted.
        async fn do_action_fallback(&self, request: Request<Action>) -> Reply<Stream<arrow_flight::Result>> {
            const STATUS_CLOSED: &[u8] = &[0x08, 0x01];
            let body = match &*request.get_ref().r#type {
                "SetSessionOptions" | "GetSessionOptions" => &[][..],
                "CloseSession" => STATUS_CLOSED,
                _ => return Err(Status::unimplemented("this action is not supported")),
            };
            Ok(Response::new(stream::iter([Ok(arrow_flight::Result::new(body))]).boxed()))
        }

        async fn register_sql_info(&self, _: i32, _: &sql::SqlInfo) {}
    }
}
