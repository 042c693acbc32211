//! The token check, made on every Flight call.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use subtle::ConstantTimeEq;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::{Request, Status};

use crate::ServeError;

#[derive(Clone)]
pub(crate) struct Gate {
    token: Option<Arc<str>>,
    /// The header that a handshake answers with. It is the token itself, so it outlives a restart.
    pub(crate) bearer: AsciiMetadataValue,
}

impl Gate {
    pub(crate) fn new(token: Option<String>) -> Result<Self, ServeError> {
        let token = token.map(|token| Arc::<str>::from(token.trim()));
        let is_usable = token.as_ref().is_none_or(|token| !token.is_empty() && token.is_ascii());
        let bearer = format!("Bearer {}", token.as_deref().unwrap_or("anonymous"))
            .parse::<AsciiMetadataValue>()
            .ok()
            .filter(|_| is_usable);
        let mut bearer = bearer
            .ok_or_else(|| ServeError::Setup("the token must be one line of printable ASCII, and not empty".into()))?;
        bearer.set_sensitive(true);
        Ok(Self { token, bearer })
    }
}

fn offered_secret(header: &str) -> Option<Vec<u8>> {
    let (scheme, value) = header.trim().split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(value.trim().into());
    }
    // Go leaves the padding out, and C++ sends it.
    let credentials = STANDARD_NO_PAD
        .decode(value.trim().trim_end_matches('='))
        .ok()
        .filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    credentials.splitn(2, |&byte| byte == b':').nth(1).map(Vec::from)
}

impl Interceptor for Gate {
    fn call(&mut self, request: Request<()>) -> Result<Request<()>, Status> {
        let Some(token) = &self.token else { return Ok(request) };
        // After a handshake, some clients send both their password and the token.
        let mut offers = request
            .metadata()
            .get_all("authorization")
            .into_iter()
            .filter_map(|header| offered_secret(header.to_str().ok()?));
        if offers.any(|secret| secret.ct_eq(token.as_bytes()).into()) {
            return Ok(request);
        }
        Err(Status::unauthenticated(
            "the token is missing or wrong; send the server's token as a Bearer token or as the password",
        ))
    }
}
