//! The token check, made on every Flight call.

use ddlq_serve::{Options, Peer, ServeError, Token};
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::{Request, Status};

#[derive(Clone)]
pub(crate) struct Gate {
    pub(crate) token: Token,
    /// The header that a handshake answers with. It is the token itself, so it outlives a restart.
    pub(crate) bearer: AsciiMetadataValue,
}

impl Gate {
    pub(crate) fn new(options: &Options) -> Result<Self, ServeError> {
        let token = Token::new(options)?;
        let mut bearer = AsciiMetadataValue::try_from(token.bearer_header())
            .map_err(|error| ServeError::Setup(error.to_string()))?;
        bearer.set_sensitive(true);
        Ok(Self { token, bearer })
    }
}

impl Interceptor for Gate {
    fn call(&mut self, request: Request<()>) -> Result<Request<()>, Status> {
        // After a handshake, some clients send both their password and the token.
        let headers = request.metadata().get_all("authorization");
        if self.token.admits(headers.iter().filter_map(|header| header.to_str().ok())) {
            if let Some(peer) = request.extensions().get::<Peer>() {
                peer.admit();
            }
            return Ok(request);
        }
        Err(Status::unauthenticated(
            "the token is missing or wrong; send the server's token as a Bearer token or as the password",
        ))
    }
}
