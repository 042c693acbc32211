//! The read-only part of ClickHouse's HTTP interface.
//!
//! A request passes `access`, is read by `request` and answered by `answer`. `failure` is any step's refusal, in
//! ClickHouse's form.

mod access;
mod answer;
mod blocks;
mod encodings;
mod failure;
mod payload;
mod request;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use datafusion::prelude::SessionContext;
use tokio::net::TcpListener;

use crate::error::ServeError;
use crate::notes::header_value;
use crate::options::Options;
use crate::service::QueryService;
use crate::token::Token;
use crate::transport::{Peer, Protocol, Transport};
use failure::Failure;
use request::{Head, Statement};

const OK: &str = "Ok.\n";

/// A server of ClickHouse's HTTP interface that is ready to listen. It only reads.
///
/// ```no_run
/// use datafusion::prelude::SessionContext;
/// use ddlq_serve::{HttpServer, Options};
///
/// # async fn example(context: SessionContext) -> Result<(), Box<dyn std::error::Error>> {
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:8123").await?;
/// HttpServer::new(&context, &Options::default())?.serve(listener, std::future::pending()).await?;
/// # Ok(())
/// # }
/// ```
pub struct HttpServer {
    queries: QueryService,
    token: Token,
    transport: Transport,
    scheme: &'static str,
}

/// What the handlers share.
struct Site {
    queries: QueryService,
    token: Token,
    is_on_loopback: bool,
}

impl HttpServer {
    /// A server for the tables of `context`, those added later included. The context itself is not changed.
    pub fn new(context: &SessionContext, options: &Options) -> Result<Self, ServeError> {
        Self::on(QueryService::new(context, options)?, options)
    }

    /// A server that shares `queries`, and so its limits, with others. Of `options`, the token and TLS count.
    pub fn on(queries: QueryService, options: &Options) -> Result<Self, ServeError> {
        let scheme = if options.tls.is_some() { "https" } else { "http" };
        let transport = Transport::new(Protocol::Http1, &Options { limits: queries.limits(), ..options.clone() })?;
        Ok(Self { queries, token: Token::new(options)?, transport, scheme })
    }

    /// Serves until `shutdown`, and then until the requests in progress are done.
    pub async fn serve(self, listener: TcpListener, shutdown: impl Future<Output = ()>) -> Result<(), ServeError> {
        let Self { queries, token, transport, scheme } = self;
        let address = listener.local_addr().map_err(|error| ServeError::Setup(error.to_string()))?;
        token.check_listening_address(address)?;
        let site = Arc::new(Site { queries, token, is_on_loopback: address.ip().is_loopback() });
        let router = Router::new()
            .route("/", get(query).post(query))
            .route("/query", get(query).post(query))
            .route("/ping", get(OK))
            .fallback((StatusCode::NOT_FOUND, "There is nothing here. Send SQL to /?query=, or use /ping.\n"))
            .layer(from_fn_with_state(Arc::clone(&site), keep_out_web_pages))
            .with_state(site);
        tracing::info!("ClickHouse's HTTP interface on {scheme}://{address}");
        transport.serve(listener, router, shutdown).await;
        Ok(())
    }
}

async fn keep_out_web_pages(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let mut response = match access::check_is_no_web_page(&site, request.headers()) {
        Ok(()) => next.run(request).await,
        Err(failure) => failure.into_response(),
    };
    // A page could otherwise load a result as a script or a style sheet.
    response.headers_mut().insert("x-content-type-options", HeaderValue::from_static("nosniff"));
    response.headers_mut().insert("cross-origin-resource-policy", HeaderValue::from_static("same-origin"));
    response
}

async fn query(State(site): State<Arc<Site>>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    if parts.method != "POST" && parts.uri.query().is_none_or(str::is_empty) {
        return OK.into_response();
    }
    let head = Head::new(&parts);
    if let Err(failure) = access::check_password(&site.token, &head) {
        return failure.into_response();
    }
    if let Some(peer) = parts.extensions.get::<Peer>() {
        peer.admit();
    }
    let attempt = async { answer::answer(&site.queries, Statement::read(&head, body).await?).await };
    let mut response = attempt.await.unwrap_or_else(|failure: Failure| {
        tracing::warn!("query failed: {}: {:?}", failure.code, failure.message);
        if head.wants_blocks() { failure.into_response_in_blocks() } else { failure.into_response() }
    });
    let query_id = head.option("query_id", "x-clickhouse-query-id").unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    let headers = response.headers_mut();
    headers.insert("x-clickhouse-query-id", header_value(&query_id));
    headers.insert("x-clickhouse-server-display-name", HeaderValue::from_static("ddlq"));
    headers.insert("x-clickhouse-timezone", header_value(site.queries.sql().options().timezone.name()));
    response
}
