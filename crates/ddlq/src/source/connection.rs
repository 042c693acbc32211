//! From the options and the server's config to a connection's settings.

use anyhow::{Result, bail};
use ddlq_config::{ConnectionOverrides, ServerConfig};
use ddlq_store::ZooKeeperConfig;

use super::arguments::{ConnectionArgs, SourceArgs};
use crate::{output, secrets};

pub fn settings(arguments: &SourceArgs, server: &ServerConfig) -> Result<ZooKeeperConfig> {
    let options = &arguments.connection;
    let mut overrides = ConnectionOverrides::default();
    overrides.address = arguments.zookeeper.clone();
    // In a fleet, the variable with the password is meant for the sources that have a user.
    let has_no_login =
        arguments.name.is_some() && options.zookeeper_user.is_none() && options.zookeeper_password_file.is_none();
    overrides.identity = if has_no_login { None } else { identity(options)? };
    overrides.tls = options.zookeeper_tls;
    overrides.accepts_any_certificate = options.zookeeper_tls_no_verify;
    overrides.ca = options.zookeeper_ca.clone();
    overrides.certificate = options.zookeeper_cert.clone();
    overrides.key = options.zookeeper_key.clone();

    let mut config = server.connection(&overrides, output::warn)?;
    if let Some(timeout) = options.zookeeper_timeout {
        config.connect_timeout = timeout;
        config.request_timeout = timeout;
    }
    config.session_timeout = options.zookeeper_session_timeout.unwrap_or(config.session_timeout);
    config.max_in_flight = options.zookeeper_max_in_flight.map_or(config.max_in_flight, usize::from);
    Ok(config)
}

fn identity(options: &ConnectionArgs) -> Result<Option<String>> {
    let password = secrets::password(options.zookeeper_password_file.as_deref(), "DDLQ_ZOOKEEPER_PASSWORD")?;
    match (&options.zookeeper_user, password) {
        (Some(user), Some(password)) => Ok(Some(format!("{user}:{password}"))),
        (Some(_), None) => {
            bail!("--zookeeper-user needs a password; set DDLQ_ZOOKEEPER_PASSWORD or give --zookeeper-password-file")
        }
        (None, Some(_)) => bail!("a ZooKeeper password is given but no user; add --zookeeper-user"),
        (None, None) => Ok(None),
    }
}
