//! Listening, health checks and shutting down.

use arrow_flight::flight_service_server::FlightServiceServer;
use datafusion::prelude::SessionContext;
use ddlq_serve::{Options, Protocol, QueryService, ServeError, Transport};
use tokio::net::TcpListener;
use tonic::service::Routes;

use crate::auth::Gate;
use crate::service::Service;

/// A server that is ready to listen.
pub struct FlightSqlServer {
    service: Service,
    options: Options,
}

impl FlightSqlServer {
    /// A server for the tables of `context`, those added later included. The context itself is not changed.
    pub fn new(context: &SessionContext, options: Options) -> Result<Self, ServeError> {
        Self::on(QueryService::new(context, &options)?, options)
    }

    /// A server that shares `queries`, and so its limits, with others. Of `options`, the token and TLS count.
    pub fn on(queries: QueryService, options: Options) -> Result<Self, ServeError> {
        Ok(Self { service: Service { queries, gate: Gate::new(&options)? }, options })
    }

    /// Serves until `shutdown`, and then until the calls in progress are done.
    pub async fn serve(self, listener: TcpListener, shutdown: impl Future<Output = ()>) -> Result<(), ServeError> {
        let Self { service, mut options } = self;
        let address = listener.local_addr().map_err(|error| ServeError::Setup(error.to_string()))?;
        service.gate.token.check_listening_address(address)?;
        options.limits = service.queries.limits();
        let transport = Transport::new(Protocol::Http2, &options)?;
        let (health, health_service) = tonic_health::server::health_reporter();
        health.set_serving::<FlightServiceServer<Service>>().await;
        let gate = service.gate.clone();
        let routes = Routes::new(health_service).add_service(FlightServiceServer::with_interceptor(service, gate));
        tracing::info!("Flight SQL on {}://{address}", if options.tls.is_some() { "grpc+tls" } else { "grpc" });
        let drain = async {
            shutdown.await;
            tracing::info!("draining");
            health.set_service_status("", tonic_health::ServingStatus::NotServing).await;
        };
        transport.serve(listener, routes.prepare().into_axum_router(), drain).await;
        Ok(())
    }
}
