//! How to reach an ensemble.

use std::collections::BTreeSet;
use std::fmt;
use std::num::NonZeroU16;
use std::time::Duration;

use pem::{EncodeConfig, LineEnding, Pem};

use crate::{Result, StoreError, path};

/// The ACL of the nodes that a store creates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acl {
    /// Anyone may do anything.
    Open,
    /// Only the creator's identity may, which is what ClickHouse does when it has one.
    Creator,
}

/// TLS material, as PEM text.
#[derive(Clone, Default)]
pub struct Tls {
    /// The authorities to trust. `None` means the system's.
    pub ca: Option<String>,
    /// A client certificate and its key.
    pub identity: Option<(String, String)>,
}

/// The settings of a [`ZooKeeperStore`](super::ZooKeeperStore). Its `Debug` output holds no secrets.
#[derive(Clone)]
#[non_exhaustive]
pub struct ZooKeeperConfig {
    /// `host:port` of each server.
    pub hosts: Vec<String>,
    /// The node that all paths are relative to. `/` means none.
    pub chroot: String,
    /// `user:password`, for digest authentication.
    pub identity: Option<String>,
    /// Encrypts the connection when set.
    pub tls: Option<Tls>,
    /// With `tls`, takes any certificate from the server, so that anyone on the way can pose as it. Off by default.
    pub accepts_any_certificate: bool,
    /// `None` follows ClickHouse: [`Acl::Creator`] with an identity, else [`Acl::Open`].
    pub acl: Option<Acl>,
    /// How long opening a session may take. 5 s by default.
    pub connect_timeout: Duration,
    /// How long one request may take before the session is given up. 10 s by default.
    pub request_timeout: Duration,
    /// How long the server keeps the ephemeral nodes of a silent client. 30 s by default.
    pub session_timeout: Duration,
    /// The most requests on the wire at once. A multi-read counts as up to 16. 64 by default.
    pub max_in_flight: usize,
}

impl ZooKeeperConfig {
    /// Reads `HOST[:PORT][,…][/chroot]`. The port defaults to 2181, and an IPv6 address needs brackets.
    pub fn parse(address: &str) -> Result<Self> {
        let (hosts, chroot) = address.trim().split_once('/').unwrap_or((address.trim(), ""));
        // The text is not echoed, since people put `user:password@` in it.
        let hosts = hosts.split(',').map(|host| with_port(host.trim())).collect::<Option<_>>().ok_or_else(|| {
            let help = "write HOST:PORT[,HOST:PORT…][/chroot], with no scheme or user and with IPv6 in brackets";
            StoreError::Unreachable(format!("the ZooKeeper address is not valid; {help}"))
        })?;
        Ok(Self {
            hosts,
            chroot: path::normalize(chroot),
            identity: None,
            tls: None,
            accepts_any_certificate: false,
            acl: None,
            connect_timeout: Duration::from_secs(5),
            request_timeout: Duration::from_secs(10),
            session_timeout: Duration::from_secs(30),
            max_in_flight: 64,
        })
    }

    /// Whether one connection can serve both, since they differ at most in their chroot and in the order of their hosts.
    pub(super) fn connects_like(&self, other: &Self) -> bool {
        let hosts = |config: &Self| config.hosts.iter().cloned().collect::<BTreeSet<_>>();
        let tls = |config: &Self| config.tls.clone().map(|tls| (tls.ca, tls.identity, config.accepts_any_certificate));
        let limits = |config: &Self| (config.connect_timeout, config.request_timeout, config.max_in_flight);
        hosts(self) == hosts(other)
            && self.identity == other.identity
            && tls(self) == tls(other)
            && limits(self) == limits(other)
    }

    pub(super) fn address(&self) -> String {
        self.hosts.join(",") + self.chroot.trim_end_matches('/')
    }
}

/// `HOST` or `HOST:PORT` as `HOST:PORT`, if it is valid.
fn with_port(host: &str) -> Option<String> {
    let (name, port) = match host.rsplit_once(':') {
        Some((name, port)) if !host.ends_with(']') => (name, port.parse::<NonZeroU16>().ok()?.get()),
        _ => (host, 2181),
    };
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-._".contains(c));
    let is_ipv6 = name.starts_with('[') && name.ends_with(']');
    (is_name || is_ipv6).then(|| format!("{name}:{port}"))
}

impl fmt::Debug for ZooKeeperConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ZooKeeperConfig").field("address", &self.address()).finish_non_exhaustive()
    }
}

/// Picks rustls's crypto provider unless the program has. Two get linked in, and then rustls panics rather than choose.
pub fn install_tls_provider() {
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
}

/// The certificate authorities that the system trusts, as PEM text.
pub fn system_root_certificates() -> String {
    let certificates = rustls_native_certs::load_native_certs().certs;
    let blocks: Vec<_> = certificates.iter().map(|der| Pem::new("CERTIFICATE", der.to_vec())).collect();
    pem::encode_many_config(&blocks, EncodeConfig::new().set_line_ending(LineEnding::LF))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_get_the_default_port_and_a_bad_one_is_not_echoed() {
        assert_eq!(ZooKeeperConfig::parse(" a, [::1],b:1/x//y/").unwrap().address(), "a:2181,[::1]:2181,b:1/x/y");
        for bad in ["", "a:0", "a:b", "::1", "me:hunter2@a:2181"] {
            assert!(!ZooKeeperConfig::parse(bad).unwrap_err().to_string().contains("hunter2"));
        }
    }
}
