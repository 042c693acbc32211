//! How to connect to a live ensemble: what the server's config says, unless the caller says otherwise.

use std::path::PathBuf;

use ddlq_store::{Tls, ZooKeeperConfig, path};

use crate::ensemble::{Ensemble, Section, TlsSettings};
use crate::error::option_names::{ACCEPTS_ANY_CERTIFICATE, ADDRESS, CA, CERTIFICATE, KEY};
use crate::error::{ConfigError, Result};
use crate::server_config::ServerConfig;
use crate::text_file;

/// What takes the place of the config's own settings. Start from the default, which overrides nothing.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ConnectionOverrides {
    /// `HOST:PORT[,…][/chroot]`. It stands in for the config's nodes, and for its root only if it has a chroot.
    pub address: Option<String>,
    /// `user:password`, for digest authentication.
    pub identity: Option<String>,
    /// Uses TLS. So do `accepts_any_certificate`, `ca` and `certificate`.
    pub tls: bool,
    /// Takes any certificate, so that anyone on the way can pose as the ensemble.
    pub accepts_any_certificate: bool,
    /// A PEM file of the authorities to trust.
    pub ca: Option<PathBuf>,
    /// A PEM file with a client certificate.
    pub certificate: Option<PathBuf>,
    /// A PEM file with that certificate's key.
    pub key: Option<PathBuf>,
}

impl ServerConfig {
    /// The settings for a [`ZooKeeperStore`](ddlq_store::ZooKeeperStore). `warn` is told what the user should know.
    pub fn connection(&self, overrides: &ConnectionOverrides, mut warn: impl FnMut(&str)) -> Result<ZooKeeperConfig> {
        let has_own_chroot = overrides.address.as_ref().is_some_and(|address| address.contains('/'));
        let (address, section) = match (&overrides.address, &self.ensemble) {
            (Some(address), Ensemble::Section(section)) => (address.clone(), Some(section)),
            (Some(address), Ensemble::Unreadable(problem)) if !has_own_chroot => {
                warn(&format!("{problem}. If it has a <root>, add that to {ADDRESS}, as in HOST:PORT/root"));
                (address.clone(), None)
            }
            (Some(address), _) => (address.clone(), None),
            (None, Ensemble::Section(section) | Ensemble::Embedded(section)) => (section.hosts.clone()?, Some(section)),
            (None, Ensemble::Missing(problem) | Ensemble::Unreadable(problem)) => return Err(problem.clone()),
        };
        let mut config = ZooKeeperConfig::parse(&address).map_err(ConfigError::new)?;
        config.identity = overrides.identity.clone();
        let mut configured_tls = None;
        if let Some(Section { root, identity, tls, handshake_password, .. }) = section {
            if !has_own_chroot {
                let with_hint = |problem| ConfigError::new(format!("{problem}, or give {ADDRESS} HOST:PORT/root"));
                config.chroot = path::normalize(root.as_ref().map_err(with_hint)?);
            }
            if let Some(problem) = handshake_password {
                warn(problem);
            }
            if config.identity.is_none() {
                config.identity = optional_part(identity, overrides, &mut warn)?;
            }
            configured_tls = optional_part(tls, overrides, &mut warn)?;
        }
        set_tls(&mut config, overrides, configured_tls, &mut warn)?;
        Ok(config)
    }
}

/// With another address, a part of the section that cannot be read is left out, with a warning.
fn optional_part<T: Clone>(
    part: &Result<Option<T>>,
    overrides: &ConnectionOverrides,
    warn: &mut impl FnMut(&str),
) -> Result<Option<T>> {
    match part {
        Err(problem) if overrides.address.is_some() => {
            warn(&problem.to_string());
            Ok(None)
        }
        other => other.clone(),
    }
}

fn set_tls(
    config: &mut ZooKeeperConfig,
    overrides: &ConnectionOverrides,
    configured: Option<TlsSettings>,
    warn: &mut impl FnMut(&str),
) -> Result<()> {
    let is_secure = configured.is_some()
        || overrides.tls
        || overrides.accepts_any_certificate
        || overrides.ca.is_some()
        || overrides.certificate.is_some();
    let configured = configured.unwrap_or_default();
    let read_pem = |given: &Option<PathBuf>, configured: &Option<PathBuf>| {
        given.as_ref().or(configured.as_ref()).map(|path| text_file::read(path, "PEM file")).transpose()
    };
    let certificate = read_pem(&overrides.certificate, &configured.certificate)?;
    let key = read_pem(&overrides.key, &configured.key)?;
    if certificate.is_some() != key.is_some() {
        return Err(ConfigError::new(format!(
            "a client certificate and its key go together; give both {CERTIFICATE} and {KEY}"
        )));
    }
    let unverified_because = if overrides.accepts_any_certificate {
        Some(ACCEPTS_ANY_CERTIFICATE.to_owned())
    } else if overrides.ca.is_none() {
        configured.unverified_by.map(|setting| format!("the config's {setting}"))
    } else {
        None
    };
    let mut ca = None;
    if let Some(cause) = &unverified_because {
        warn(&format!("ZooKeeper's certificate is not checked, because of {cause}; {CA} checks it"));
    } else {
        ca = read_pem(&overrides.ca, &configured.ca)?;
    }
    config.accepts_any_certificate = unverified_because.is_some();
    config.tls = is_secure.then_some(Tls { ca, identity: certificate.zip(key) });
    Ok(())
}
