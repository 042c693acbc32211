//! How to connect to a live ensemble: what the server's config says, overridden by the options.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use ddlq_store::{Tls, ZooKeeperConfig};

use crate::arguments::ConnectionArgs;
use crate::config::{Ensemble, ServerConfig, TlsSettings};
use crate::{output, text_file};

/// `address` is that of `--zookeeper`. It stands in for the config's nodes, and for its root only if it has a chroot.
pub fn settings(address: Option<&str>, options: &ConnectionArgs, server: &ServerConfig) -> Result<ZooKeeperConfig> {
    let (mut config, configured) = match (address, &server.ensemble) {
        (Some(address), Ensemble::Section(section)) => (ZooKeeperConfig::parse(address)?, Some(section)),
        (None, Ensemble::Section(section) | Ensemble::Embedded(section)) => {
            (ZooKeeperConfig::parse(&known(&section.hosts)?)?, Some(section))
        }
        (None, Ensemble::Missing(problem) | Ensemble::Unreadable(problem)) => bail!("{problem}"),
        (Some(address), Ensemble::Unreadable(problem)) if !address.contains('/') => {
            output::warn(&format!("{problem}. If it has a <root>, add that to --zookeeper, as in HOST:PORT/root"));
            (ZooKeeperConfig::parse(address)?, None)
        }
        (Some(address), _) => (ZooKeeperConfig::parse(address)?, None),
    };
    if let Some(section) = configured {
        if !address.is_some_and(|address| address.contains('/')) {
            let root =
                known(&section.root).map_err(|problem| anyhow!("{problem}, or give --zookeeper HOST:PORT/root"))?;
            config.chroot = ddlq_store::path::normalize(&root);
        }
        if let Some(problem) = &section.handshake_password {
            output::warn(problem);
        }
    }

    let password = text_file::password(options.zookeeper_password_file.as_deref(), "DDLQ_ZOOKEEPER_PASSWORD")?;
    config.identity = match (&options.zookeeper_user, password, configured) {
        (Some(user), Some(password), _) => Some(format!("{user}:{password}")),
        (Some(_), None, _) => {
            bail!("--zookeeper-user needs a password; set DDLQ_ZOOKEEPER_PASSWORD or give --zookeeper-password-file")
        }
        (None, Some(_), _) => bail!("a ZooKeeper password is given but no user; add --zookeeper-user"),
        (None, None, Some(section)) => unless_overridden(&section.identity, address)?,
        (None, None, None) => None,
    };
    let configured_tls = match configured {
        Some(section) => unless_overridden(&section.tls, address)?,
        None => None,
    };
    set_tls(&mut config, options, configured_tls)?;

    if let Some(timeout) = options.zookeeper_timeout {
        config.connect_timeout = timeout;
        config.request_timeout = timeout;
    }
    config.session_timeout = options.zookeeper_session_timeout.unwrap_or(config.session_timeout);
    config.max_in_flight = options.zookeeper_max_in_flight.map_or(config.max_in_flight, usize::from);
    Ok(config)
}

fn known<T: Clone>(value: &Result<T, String>) -> Result<T> {
    value.clone().map_err(|problem| anyhow!(problem))
}

/// With `--zookeeper`, a part of the section that cannot be read is left out, with a warning.
fn unless_overridden<T: Clone>(value: &Result<Option<T>, String>, address: Option<&str>) -> Result<Option<T>> {
    if let (Err(problem), Some(_)) = (value, address) {
        output::warn(problem);
        return Ok(None);
    }
    known(value)
}

fn set_tls(config: &mut ZooKeeperConfig, options: &ConnectionArgs, configured: Option<TlsSettings>) -> Result<()> {
    let is_secure = options.zookeeper_tls
        || options.zookeeper_tls_no_verify
        || options.zookeeper_ca.is_some()
        || options.zookeeper_cert.is_some()
        || configured.is_some();
    let configured = configured.unwrap_or_default();
    let pem = |given: &Option<PathBuf>, configured: &Option<PathBuf>| {
        given.as_ref().or(configured.as_ref()).map(|path| text_file::read(path, "PEM file")).transpose()
    };
    let certificate = pem(&options.zookeeper_cert, &configured.certificate)?;
    let identity = match (certificate, pem(&options.zookeeper_key, &configured.key)?) {
        (Some(certificate), Some(key)) => Some((certificate, key)),
        (None, None) => None,
        _ => bail!("a client certificate and its key go together; give both --zookeeper-cert and --zookeeper-key"),
    };
    let unverified_by = match &configured.unverified_by {
        _ if options.zookeeper_tls_no_verify => Some("--zookeeper-tls-no-verify".to_owned()),
        Some(setting) if options.zookeeper_ca.is_none() => Some(format!("the config's {setting}")),
        _ => None,
    };
    let ca = match &unverified_by {
        Some(cause) => {
            output::warn(&format!(
                "ZooKeeper's certificate is not checked, because of {cause}; --zookeeper-ca checks it"
            ));
            None
        }
        None => pem(&options.zookeeper_ca, &configured.ca)?,
    };
    config.accepts_any_certificate = unverified_by.is_some();
    config.tls = is_secure.then_some(Tls { ca, identity });
    Ok(())
}
