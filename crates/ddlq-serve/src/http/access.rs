//! Who may ask over HTTP.

use std::net::IpAddr;

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue};
use ddlq_protocol::codes;

use super::Site;
use super::failure::Failure;
use super::request::Head;
use crate::token::Token;

/// The token is the password of any user.
pub(super) fn check_password(token: &Token, head: &Head) -> Result<(), Failure> {
    let authorization = head.headers.get_all(AUTHORIZATION).iter().filter_map(|value| value.to_str().ok());
    let passwords = [head.header("x-clickhouse-key"), head.parameter("password")];
    if token.admits(authorization) || passwords.iter().flatten().any(|password| token.is(password.as_bytes())) {
        return Ok(());
    }
    let advice = "send the server's token as the password of any user";
    if head.headers.contains_key(AUTHORIZATION) || passwords.iter().any(Option::is_some) {
        Err(Failure::new(
            codes::AUTHENTICATION_FAILED,
            format!("Authentication failed: the password is wrong; {advice}"),
        ))
    } else {
        Err(Failure::new(codes::REQUIRED_PASSWORD, format!("Authentication failed: there is no password; {advice}")))
    }
}

/// Without a token, any page in the user's browser could ask. It would do so either from its own origin, which the browser
/// then states, or under a name of its own that it has pointed at this machine.
pub(super) fn check_is_no_web_page(site: &Site, headers: &HeaderMap) -> Result<(), Failure> {
    if !site.token.is_absent() {
        return Ok(());
    }
    if headers.contains_key(ORIGIN) {
        return Err(Failure::new(
            codes::ACCESS_DENIED,
            "a server without a token answers no web page; use curl or a driver",
        ));
    }
    if site.is_on_loopback && !headers.get_all(HOST).iter().all(names_loopback) {
        let problem = "a server without a token answers only under the names localhost, 127.0.0.1 and [::1]";
        return Err(Failure::new(codes::ACCESS_DENIED, format!("{problem}; use one of those, or give it a token")));
    }
    Ok(())
}

fn names_loopback(host: &HeaderValue) -> bool {
    let Ok(authority) = Authority::try_from(host.as_bytes()) else { return false };
    let name = authority.host();
    name.eq_ignore_ascii_case("localhost")
        || name.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_that_no_one_else_can_own_are_loopback() {
        let is_loopback = |host| names_loopback(&HeaderValue::from_static(host));
        assert!(["localhost", "LocalHost:8123", "127.0.0.1:1", "[::1]:8123"].into_iter().all(is_loopback));
        assert!(!["localhost.example.com", "127.0.0.1.example.com:8123", "10.0.0.1", ""].into_iter().any(is_loopback));
    }
}
