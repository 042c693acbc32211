//! Accepting connections, so that idle, slow or silent clients can neither use up memory nor shut others out.

mod bodies;
mod connections;

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::Request;
pub use connections::Peer;
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::error::ServeError;
use crate::options::Options;
use crate::result::Reservation;
use bodies::{CHUNK_BYTES, RequestBody, ResponseBody};
use connections::Connection;

/// For a request's first line and headers. The line alone may have 64 KiB.
const MAX_HEAD_BYTES: usize = 128 << 10;
/// In HTTP/1, from the end of one response to the end of the next request's headers.
const TIME_FOR_NEXT_HEAD: Duration = Duration::from_secs(120);
const MAX_REQUESTS_PER_CONNECTION: u32 = 300;
/// What a client may send before it is read.
const WINDOW_BYTES: u32 = 128 << 10;
/// `EMFILE` and `ENFILE`.
const OUT_OF_FILES: [i32; 2] = [24, 23];

/// The version of HTTP that a port speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// HTTP/1.0 and HTTP/1.1.
    Http1,
    /// HTTP/2, as gRPC needs.
    Http2,
}

/// Serves a router on a port. All transports of a process share one budget for their connections. When that is used up, the
/// connection that is least likely to be missed is closed, so a new client is always heard.
///
/// Each request has a [`Peer`] among its extensions. A response may have an `Arc<`[`Reservation`]`>` among its own, which is
/// then kept until its last byte has been sent.
#[derive(Clone)]
pub struct Transport {
    protocol: Protocol,
    tls: Option<TlsAcceptor>,
    /// How long a client may pause in the middle of a request or of its response.
    patience: Duration,
}

impl Transport {
    /// Of `options`, TLS and the query timeout count.
    pub fn new(protocol: Protocol, options: &Options) -> Result<Self, ServeError> {
        let mut tls = None;
        if let Some((certificate, key)) = &options.tls {
            let unusable = "the TLS certificate or key cannot be used; give a matching pair as PEM";
            tls = Some(acceptor(protocol, certificate, key).ok_or_else(|| ServeError::Setup(unusable.into()))?);
        }
        Ok(Self { protocol, tls, patience: options.limits.query_timeout })
    }

    /// Serves until `shutdown`, and then until the requests in progress are done or their time is up.
    pub async fn serve(self, listener: TcpListener, router: Router, shutdown: impl Future<Output = ()>) {
        let draining = CancellationToken::new();
        let mut tasks = JoinSet::new();
        let mut shutdown = pin!(shutdown);
        loop {
            tokio::select! {
                () = &mut shutdown => break,
                Some(_) = tasks.join_next() => {}
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) => {
                        tasks.spawn(self.clone().serve_connection(stream, Connection::open(), router.clone(), draining.clone()));
                        // Lets a connection that was closed for this one give back its file.
                        tokio::task::yield_now().await;
                    }
                    Err(error) => recover_from(&error).await,
                },
            }
        }
        drop(listener);
        draining.cancel();
        let _ = tokio::time::timeout(self.patience + Duration::from_secs(1), tasks.join_all()).await;
    }

    async fn serve_connection(
        self,
        stream: TcpStream,
        connection: Connection,
        router: Router,
        draining: CancellationToken,
    ) {
        let _ = stream.set_nodelay(true);
        let serve = async {
            let Some(tls) = &self.tls else {
                return self.serve_http(stream, connection.peer(), router, &draining).await;
            };
            match draining.run_until_cancelled(tls.accept(stream)).await {
                Some(Ok(stream)) => self.serve_http(stream, connection.peer(), router, &draining).await,
                // The client can be told nothing. One that only hangs up is a probe of the port.
                Some(Err(error)) if error.kind() == io::ErrorKind::InvalidData => {
                    tracing::warn!(
                        "a client failed the TLS handshake ({error}); it must use TLS, and trust the certificate"
                    );
                }
                _ => {}
            }
        };
        tokio::select! {
            () = serve => {}
            () = connection.must_close(self.patience, &draining) => {}
        }
    }

    async fn serve_http<S>(&self, stream: S, peer: Peer, router: Router, draining: &CancellationToken)
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let router = TowerToHyperService::new(router);
        let answer = move |mut request: Request<Incoming>| {
            let open = Arc::new(peer.open_request());
            request.extensions_mut().insert(peer.clone());
            let response = router.call(request.map(|body| Body::new(RequestBody::new(body, Arc::clone(&open)))));
            async move {
                let (mut head, body) = response.await?.into_parts();
                let reservation = head.extensions.remove::<Arc<Reservation>>();
                let body = ResponseBody::new(body, open, reservation);
                Ok::<_, std::convert::Infallible>(axum::http::Response::from_parts(head, body))
            }
        };
        let builder = self.builder();
        let mut serving = pin!(builder.serve_connection(TokioIo::new(stream), service_fn(answer)));
        if draining.run_until_cancelled(&mut serving).await.is_none() {
            serving.as_mut().graceful_shutdown();
            let _ = serving.await;
        }
    }

    fn builder(&self) -> Builder<TokioExecutor> {
        let mut builder = Builder::new(TokioExecutor::new());
        builder.http1().max_buf_size(MAX_HEAD_BYTES).timer(TokioTimer::new()).header_read_timeout(TIME_FOR_NEXT_HEAD);
        builder
            .http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(Duration::from_secs(60))
            .max_concurrent_streams(MAX_REQUESTS_PER_CONNECTION)
            .initial_connection_window_size(WINDOW_BYTES)
            .initial_stream_window_size(WINDOW_BYTES)
            .max_send_buf_size(CHUNK_BYTES);
        match self.protocol {
            Protocol::Http1 => builder.http1_only(),
            Protocol::Http2 => builder.http2_only(),
        }
    }
}

fn acceptor(protocol: Protocol, certificate: &str, key: &str) -> Option<TlsAcceptor> {
    let chain = CertificateDer::pem_slice_iter(certificate.as_bytes()).collect::<Result<_, _>>().ok()?;
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).ok()?;
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().ok()?;
    let mut config = builder.with_no_client_auth().with_single_cert(chain, key).ok()?;
    config.alpn_protocols = match protocol {
        Protocol::Http1 => vec![b"http/1.1".into(), b"http/1.0".into()],
        Protocol::Http2 => vec![b"h2".into()],
    };
    Some(Arc::new(config).into())
}

async fn recover_from(error: &io::Error) {
    if error.raw_os_error().is_some_and(|code| OUT_OF_FILES.contains(&code)) {
        connections::give_back_files();
    }
    // The same fault would come again at once.
    tokio::time::sleep(Duration::from_millis(20)).await;
}
