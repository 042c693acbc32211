//! Opening a connection and finding out what the server can do.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout_at};
use zookeeper_client as zk;

use super::config::{Tls, ZooKeeperConfig, install_tls_provider, system_root_certificates};
use crate::{Result, StoreError};

/// How long one server has to answer before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(300);

/// A client, and a watcher taken before its first request, so that not even a reconnect during the probes goes unseen.
pub(super) struct Connection {
    pub(super) client: zk::Client,
    pub(super) states: zk::StateWatcher,
}

/// What a server supports.
#[derive(Clone, Debug, Default)]
pub(super) struct Features {
    pub(super) multi_read: bool,
    pub(super) create_in_multi: bool,
    /// On Keeper, a node that never changes: its path, data and czxid.
    pub(super) keeper_sentinel: Option<(&'static str, Vec<u8>, i64)>,
}

pub(super) async fn connect(config: &ZooKeeperConfig) -> Result<(Connection, Features)> {
    let tls = config.tls.as_ref().map(tls_options).transpose()?;
    let deadline = Instant::now() + config.connect_timeout;
    let mut hosts: Vec<_> = config.hosts.iter().collect();
    fastrand::shuffle(&mut hosts);
    let mut attempts = FuturesUnordered::new();
    let mut causes = Vec::new();
    while !(hosts.is_empty() && attempts.is_empty()) {
        if let Some(host) = hosts.pop() {
            let attempt = timeout_at(deadline, connect_to(host, config, tls.clone()));
            let silent = || Err(format!("no answer within {:?}", config.connect_timeout));
            attempts.push(
                async move { attempt.await.unwrap_or_else(|_| silent()).map_err(|why| format!("{host}: {why}")) },
            );
        }
        tokio::select! {
            Some(result) = attempts.next() => match result {
                Ok(connection) => return Ok(connection),
                Err(cause) => causes.push(cause),
            },
            () = sleep(HEAD_START), if !hosts.is_empty() => {}
        }
    }
    causes.sort();
    Err(StoreError::Unreachable(format!(
        "cannot reach ZooKeeper ({}); check the address against <zookeeper> in ClickHouse's config, and that the \
         ensemble is up",
        causes.join("; ")
    )))
}

async fn connect_to(
    host: &str,
    config: &ZooKeeperConfig,
    tls: Option<zk::TlsOptions>,
) -> Result<(Connection, Features), String> {
    let connection = open(host, config, tls.clone()).await?;
    if let Some(features) = keeper_features(&connection.client).await.map_err(|error| error.to_string())? {
        return Ok((connection, features));
    }
    // ZooKeeper does not tell its version. One that is too old for a multi-read hangs up on it.
    let mut probe = connection.client.new_multi_reader();
    probe.add_get_data("/").map_err(|error| error.to_string())?;
    if probe.commit().await.is_ok() {
        return Ok((connection, Features { multi_read: true, create_in_multi: true, keeper_sentinel: None }));
    }
    drop(connection);
    Ok((open(host, config, tls).await?, Features::default()))
}

async fn open(host: &str, config: &ZooKeeperConfig, tls: Option<zk::TlsOptions>) -> Result<Connection, String> {
    // Version 3.4 keeps the client from sending Create2, which older Keepers hang up on.
    let mut connector = zk::Client::connector()
        .with_session_timeout(config.session_timeout)
        .with_server_version(3, 4, 0)
        .with_fail_eagerly();
    if let Some(identity) = &config.identity {
        connector = connector.with_auth("digest", identity.as_bytes());
    }
    let (result, other_side) = match tls {
        Some(tls) => {
            (connector.with_tls(tls).secure_connect(host).await, "it has no TLS, a certificate is not trusted")
        }
        None => (connector.connect(host).await, "it expects TLS"),
    };
    match result {
        Ok(client) => Ok(Connection { states: client.state_watcher(), client }),
        Err(zk::Error::AuthFailed) => Err("the user and password were refused".into()),
        // The client drops the cause, so look again.
        Err(_) => Err(match TcpStream::connect(host).await {
            Err(error) => error.to_string(),
            Ok(_) => {
                format!("the port is open but gave no session: {other_side}, it has no quorum, or it is not ZooKeeper")
            }
        }),
    }
}

async fn keeper_features(client: &zk::Client) -> Result<Option<Features>, zk::Error> {
    const FLAGS: &str = "/keeper/feature_flags";
    const API_VERSION: &str = "/keeper/api_version";
    let (flags, api_version) = tokio::join!(client.get_data(FLAGS), client.get_data(API_VERSION));
    Ok(match (flags, api_version) {
        (Ok((bits, stat)), _) => {
            let flag = |index: usize| bits.get(index / 8).is_some_and(|byte| byte & (0x80 >> (index % 8)) != 0);
            let (multi_read, create_in_multi) = (flag(1), flag(8));
            Some(Features { multi_read, create_in_multi, keeper_sentinel: Some((FLAGS, bits, stat.czxid)) })
        }
        (_, Ok((version, stat))) => Some(Features {
            multi_read: str::from_utf8(&version).is_ok_and(|text| text.parse().is_ok_and(|number: u32| number >= 2)),
            create_in_multi: false,
            keeper_sentinel: Some((API_VERSION, version, stat.czxid)),
        }),
        (Err(zk::Error::NoNode | zk::Error::NoAuth), _) => None,
        (Err(error), _) => return Err(error),
    })
}

fn tls_options(tls: &Tls) -> Result<zk::TlsOptions> {
    install_tls_provider();
    let unusable = |what: &'static str| {
        move |error| StoreError::Unreachable(format!("the ZooKeeper {what} cannot be used ({error}); give it as PEM"))
    };
    let ca = tls.ca.clone().unwrap_or_else(system_root_certificates);
    let options = zk::TlsOptions::new().with_pem_ca(&ca).map_err(unusable("CA certificate"))?;
    match &tls.identity {
        Some((certificate, key)) => options.with_pem_identity(certificate, key).map_err(unusable("client certificate")),
        None => Ok(options),
    }
}
