//! A read-only Arrow Flight SQL service for any DataFusion `SessionContext`.
//!
//! It speaks the SQL of `ddlq-sql`, sends only types that Grafana can read, and keeps no state for its clients: a
//! ticket or a prepared statement's handle holds the whole query.

mod auth;
mod handle;
mod metadata;
mod runner;
mod service;
mod types;

use std::net::SocketAddr;
use std::time::Duration;

use arrow_flight::flight_service_server::FlightServiceServer;
use datafusion::prelude::SessionContext;
use tokio::net::TcpListener;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};

use auth::Gate;
use runner::Runner;
use service::Service;

/// What a query may use. Past a limit it fails; a result is never shortened.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// From its arrival to its last row. 30 s by default.
    pub query_timeout: Duration,
    /// Shared by all queries for sorting, joining and grouping. 512 MiB by default.
    pub memory_bytes: usize,
    /// A million by default.
    pub result_rows: usize,
    /// 256 MiB by default.
    pub result_bytes: usize,
    /// 8 by default. 32 times as many may wait for a turn.
    pub concurrent_queries: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            query_timeout: Duration::from_secs(30),
            memory_bytes: 512 << 20,
            result_rows: 1_000_000,
            result_bytes: 256 << 20,
            concurrent_queries: 8,
        }
    }
}

/// How the server behaves. Start from the default and set fields.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// What clients must send, as a Bearer token or as a Basic password.
    pub token: Option<String>,
    /// Allows an address other than loopback without a token.
    pub allow_unauthenticated: bool,
    /// A certificate chain and its key, as PEM.
    pub tls: Option<(String, String)>,
    /// What a query may use.
    pub limits: Limits,
    /// The SQL's zone and clock.
    pub sql: ddlq_sql::Options,
}

/// Why the server cannot run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// The address is not loopback and there is no token.
    #[error("{0} can be reached from other machines, and no token is set")]
    Unprotected(SocketAddr),
    /// An option or the transport is at fault.
    #[error("{0}")]
    Setup(String),
}

/// A server that is ready to listen.
pub struct FlightSqlServer {
    service: Service,
    options: Options,
}

impl FlightSqlServer {
    /// A server for the tables of `context`, those added later included. The context itself is not changed.
    pub fn new(context: &SessionContext, options: Options) -> Result<Self, ServeError> {
        let gate = Gate::new(options.token.clone())?;
        let runner = Runner::new(context, &options).map_err(|error| ServeError::Setup(error.to_string()))?;
        Ok(Self { service: Service { runner, gate }, options })
    }

    /// Serves until `shutdown`, and then until the calls in progress are done.
    pub async fn serve(self, listener: TcpListener, shutdown: impl Future<Output = ()>) -> Result<(), ServeError> {
        let Self { service, options } = self;
        let address = listener.local_addr().map_err(|error| ServeError::Setup(error.to_string()))?;
        if !address.ip().is_loopback() && options.token.is_none() && !options.allow_unauthenticated {
            return Err(ServeError::Unprotected(address));
        }
        let mut server = Server::builder().http2_keepalive_interval(Some(Duration::from_secs(60)));
        if let Some((certificate, key)) = &options.tls {
            ddlq_store::install_tls_provider();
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
            tokio::time::sleep(options.limits.query_timeout + Duration::from_secs(1)).await;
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
