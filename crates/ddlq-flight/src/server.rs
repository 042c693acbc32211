//! Listening, TLS, health checks and shutting down.

use std::time::Duration;

use arrow_flight::flight_service_server::FlightServiceServer;
use datafusion::prelude::SessionContext;
use ddlq_serve::{Options, QueryService, ServeError};
use tokio::net::TcpListener;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};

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
        let Self { service, options } = self;
        let address = listener.local_addr().map_err(|error| ServeError::Setup(error.to_string()))?;
        service.gate.token.check_listening_address(address)?;
        let query_timeout = service.queries.limits().query_timeout;
        let mut server = Server::builder().http2_keepalive_interval(Some(Duration::from_secs(60)));
        if let Some((certificate, key)) = &options.tls {
            // With two providers linked, rustls must be told which to use. This fails if it has been told already.
            let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
            let unusable =
                |_| ServeError::Setup("the TLS certificate or key cannot be used; give a matching pair as PEM".into());
            server = server
                .tls_config(ServerTlsConfig::new().identity(Identity::from_pem(certificate, key)))
                .map_err(unusable)?;
        }
        let (health, health_service) = tonic_health::server::health_reporter();
        health.set_serving::<FlightServiceServer<Service>>().await;
        let gate = service.gate.clone();
        let router =
            server.add_service(health_service).add_service(FlightServiceServer::with_interceptor(service, gate));
        tracing::info!("Flight SQL on {}://{address}", if options.tls.is_some() { "grpc+tls" } else { "grpc" });
        let draining = tokio_util::sync::CancellationToken::new();
        let drain = async {
            shutdown.await;
            tracing::info!("draining");
            health.set_service_status("", tonic_health::ServingStatus::NotServing).await;
            draining.cancel();
            // A client that never reads its result must not hold the process.
            tokio::time::sleep(query_timeout + Duration::from_secs(1)).await;
        };
        let connections = TcpIncoming::from(listener).with_nodelay(Some(true));
        tokio::select! {
            result = router.serve_with_incoming_shutdown(connections, draining.cancelled()) => {
                result.map_err(|error| ServeError::Setup(format!("the server failed: {error}")))
            }
            () = drain => Ok(()),
        }
    }
}
