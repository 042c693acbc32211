//! Who may ask.

use std::net::SocketAddr;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use subtle::ConstantTimeEq;

use crate::error::ServeError;
use crate::options::Options;

/// The secret that clients must send, if there is one. Cloning is cheap.
#[derive(Clone)]
pub struct Token {
    secret: Option<Arc<str>>,
    allows_unauthenticated: bool,
}

impl Token {
    /// The token of `options`. It must fit in an HTTP header.
    pub fn new(options: &Options) -> Result<Self, ServeError> {
        let secret = options.token.as_deref().map(str::trim);
        let fits_header = |secret: &str| secret.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t'));
        if secret.is_some_and(|secret| secret.is_empty() || !fits_header(secret)) {
            return Err(ServeError::Setup("the token must be one line of printable ASCII, and not empty".into()));
        }
        Ok(Self { secret: secret.map(Arc::from), allows_unauthenticated: options.allow_unauthenticated })
    }

    /// Refuses to listen beyond loopback without a token, unless the options allow that.
    pub fn check_listening_address(&self, address: SocketAddr) -> Result<(), ServeError> {
        if address.ip().is_loopback() || self.secret.is_some() || self.allows_unauthenticated {
            Ok(())
        } else {
            Err(ServeError::Unprotected(address))
        }
    }

    /// Whether a request with these `Authorization` headers may pass. One of them must hold the token, as a Bearer
    /// token or as a Basic password.
    pub fn admits<'a>(&self, headers: impl IntoIterator<Item = &'a str>) -> bool {
        self.is_absent() || headers.into_iter().filter_map(offered_secret).any(|offer| self.is(&offer))
    }

    pub(crate) fn is_absent(&self) -> bool {
        self.secret.is_none()
    }

    pub(crate) fn is(&self, offer: &[u8]) -> bool {
        self.secret.as_ref().is_some_and(|secret| offer.ct_eq(secret.as_bytes()).into())
    }

    /// An `Authorization` header that it admits, to hand to a client that has been admitted.
    pub fn bearer_header(&self) -> String {
        format!("Bearer {}", self.secret.as_deref().unwrap_or("anonymous"))
    }
}

fn offered_secret(header: &str) -> Option<Vec<u8>> {
    let (scheme, value) = header.trim().split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(value.trim().into());
    }
    if !scheme.eq_ignore_ascii_case("basic") {
        return None;
    }
    // Go leaves the padding out, and C++ sends it.
    let user_and_password = STANDARD_NO_PAD.decode(value.trim().trim_end_matches('=')).ok()?;
    user_and_password.splitn(2, |&byte| byte == b':').nth(1).map(Vec::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_taken_as_bearer_or_as_password() {
        let options = Options { token: Some("s3:cret\n".into()), ..Options::default() };
        let token = Token::new(&options).unwrap();
        assert!(token.admits(["bearer s3:cret"]) && token.admits(["Bearer no", "Basic dTpzMzpjcmV0"]));
        assert!(!token.admits([]) && !token.admits(["Bearer s3"]) && !token.admits(["Digest s3:cret"]));
    }

    #[test]
    fn without_a_token_only_loopback_is_served() {
        let open = Token::new(&Options::default()).unwrap();
        assert!(open.admits([]) && open.check_listening_address("[::1]:1".parse().unwrap()).is_ok());
        assert!(matches!(open.check_listening_address("0.0.0.0:1".parse().unwrap()), Err(ServeError::Unprotected(_))));
    }
}
