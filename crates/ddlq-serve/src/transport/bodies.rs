//! Bodies that tell the table of connections what they hold, and when they wait for the client.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;

use super::connections::OpenRequest;
use crate::result::Reservation;

/// A response goes out in pieces of this size, so that a client that reads at all is seen to.
pub(super) const CHUNK_BYTES: usize = 64 << 10;

type NextFrame<E> = Poll<Option<Result<Frame<Bytes>, E>>>;

pub(super) struct RequestBody {
    body: Incoming,
    request: Arc<OpenRequest>,
    is_waiting: bool,
}

impl RequestBody {
    pub(super) fn new(body: Incoming, request: Arc<OpenRequest>) -> Self {
        Self { body, request, is_waiting: false }
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> NextFrame<Self::Error> {
        let next = Pin::new(&mut self.body).poll_frame(context);
        match &next {
            Poll::Pending if self.is_waiting => {}
            Poll::Pending => self.request.wait_for_client(),
            Poll::Ready(frame) => {
                self.request.stop_waiting();
                let data = frame.iter().flatten().find_map(Frame::data_ref);
                // It is kept once as it came, and once decoded.
                self.request.count(2 * data.map_or(0, Bytes::len));
            }
        }
        self.is_waiting = next.is_pending();
        next
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

pub(super) struct ResponseBody {
    body: axum::body::Body,
    /// The rest of the body's last frame.
    unsent: Bytes,
    claims: Claims,
}

/// What is given back when the last byte has left.
#[derive(Clone)]
struct Claims {
    request: Arc<OpenRequest>,
    _reservation: Option<Arc<Reservation>>,
}

/// A piece in the connection's send buffer, where it can outlive its body.
struct Chunk {
    data: Bytes,
    _claims: Claims,
}

impl AsRef<[u8]> for Chunk {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl ResponseBody {
    pub(super) fn new(
        body: axum::body::Body,
        request: Arc<OpenRequest>,
        reservation: Option<Arc<Reservation>>,
    ) -> Self {
        request.wait_for_client();
        Self { body, unsent: Bytes::new(), claims: Claims { request, _reservation: reservation } }
    }
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> NextFrame<Self::Error> {
        if self.unsent.is_empty() {
            // A stream that has nothing to say, such as a watch on the server's health, is not the client's fault.
            self.claims.request.stop_waiting();
            let next = ready!(Pin::new(&mut self.body).poll_frame(context));
            self.claims.request.wait_for_client();
            match next {
                Some(Ok(frame)) if frame.is_data() => self.unsent = frame.into_data().unwrap_or_default(),
                other => return Poll::Ready(other),
            }
        }
        self.claims.request.wait_for_client();
        let length = self.unsent.len().min(CHUNK_BYTES);
        let chunk = Chunk { data: self.unsent.split_to(length), _claims: self.claims.clone() };
        Poll::Ready(Some(Ok(Frame::data(Bytes::from_owner(chunk)))))
    }

    fn is_end_stream(&self) -> bool {
        self.unsent.is_empty() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body
            .size_hint()
            .exact()
            .map_or_else(SizeHint::new, |rest| SizeHint::with_exact(rest + self.unsent.len() as u64))
    }
}
