//! Opening a connection and finding out what the server can do.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_rustls::TlsConnector;
use zookeeper_client as zk;

use super::client_task::{self, ClientTask};
use super::config::{ZooKeeperConfig, install_tls_provider, system_root_certificates};
use super::faults::describe;
use super::unverified_tls;
use crate::{Result, StoreError};

/// How long one server has to answer before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(300);

/// A client, and a watcher taken before its first request, so that not even a loss during the probes goes unseen.
#[derive(Debug)]
pub(super) struct Connection {
    pub(super) client: zk::Client,
    pub(super) states: zk::StateWatcher,
    pub(super) task: ClientTask,
}

enum Transport {
    Plain,
    Tls(Box<zk::TlsOptions>),
    UnverifiedTls(TlsConnector),
}

/// What a server supports.
#[derive(Clone, Debug, Default)]
pub(super) struct Features {
    pub(super) multi_read: bool,
    pub(super) create_in_multi: bool,
    /// Set only on Keeper.
    pub(super) keeper_sentinel: Option<Sentinel>,
}

/// A node that never changes. Read last in a multi-read, it shows that the whole reply was decoded rightly.
#[derive(Clone, Debug)]
pub(super) struct Sentinel {
    pub(super) path: &'static str,
    pub(super) data: Vec<u8>,
    pub(super) czxid: i64,
}

pub(super) async fn connect(config: &ZooKeeperConfig) -> Result<(Connection, Features)> {
    let transport = transport(config)?;
    let deadline = Instant::now() + config.connect_timeout;
    let mut hosts: Vec<_> = config.hosts.iter().collect();
    fastrand::shuffle(&mut hosts);
    let mut attempts = FuturesUnordered::new();
    let mut causes = Vec::new();
    while !(hosts.is_empty() && attempts.is_empty()) {
        if let Some(host) = hosts.pop() {
            let attempt = timeout_at(deadline, connect_to(host, config, &transport));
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
    transport: &Transport,
) -> Result<(Connection, Features), String> {
    let connection = open(host, config, transport).await?;
    if let Some(features) = keeper_features(&connection.client).await.map_err(|error| describe(&error))? {
        return Ok((connection, features));
    }
    // ZooKeeper does not tell its version. One that is too old for a multi-read hangs up on it.
    let mut probe = connection.client.new_multi_reader();
    probe.add_get_data("/").map_err(|error| error.to_string())?;
    if probe.commit().await.is_ok() {
        return Ok((connection, Features { multi_read: true, create_in_multi: true, keeper_sentinel: None }));
    }
    drop(connection);
    Ok((open(host, config, transport).await?, Features::default()))
}

async fn open(host: &str, config: &ZooKeeperConfig, transport: &Transport) -> Result<Connection, String> {
    // Version 3.4 keeps the client from sending Create2, which older Keepers hang up on.
    let mut connector = zk::Client::connector()
        .with_session_timeout(config.session_timeout)
        .with_server_version(3, 4, 0)
        .with_fail_eagerly();
    if let Some(identity) = &config.identity {
        connector = connector.with_auth("digest", identity.as_bytes());
    }
    let (result, likely_cause) = match transport {
        Transport::Plain => (client_task::start(connector.connect(host)).await, "it expects TLS, "),
        Transport::Tls(options) => {
            let connecting = connector.with_tls(zk::TlsOptions::clone(options)).secure_connect(host);
            (client_task::start(connecting).await, "it has no TLS, a certificate is not trusted, ")
        }
        Transport::UnverifiedTls(tls) => {
            let (address, accept) = unverified_tls::relay(host, tls).await.map_err(|error| error.to_string())?;
            let address = address.to_string();
            let (result, accepted) = tokio::join!(client_task::start(connector.connect(&address)), accept);
            accepted.map_err(|error| error.to_string())?;
            (result, "it wants a client certificate, ")
        }
    };
    match result {
        Ok((client, task)) => Ok(Connection { states: client.state_watcher(), client, task }),
        Err(zk::Error::AuthFailed) => Err("the user and password were refused".into()),
        // The client drops the cause, so look again.
        Err(_) => Err(match TcpStream::connect(host).await {
            Err(error) => error.to_string(),
            Ok(_) => format!(
                "the port is open but gave no session: {likely_cause}it has no quorum, it is not ZooKeeper, or it is \
                 a Keeper that demands a handshake password, which ddlq cannot send"
            ),
        }),
    }
}

/// `None` if the server is not Keeper.
async fn keeper_features(client: &zk::Client) -> Result<Option<Features>, zk::Error> {
    const MULTI_READ_FLAG: usize = 1;
    const CREATE_WITH_STATS_FLAG: usize = 8;
    let (flags, api_version) =
        tokio::join!(read_sentinel(client, "/keeper/feature_flags"), read_sentinel(client, "/keeper/api_version"));
    if let Some(flags) = flags? {
        let has = |flag: usize| flags.data.get(flag / 8).is_some_and(|byte| byte & (0x80 >> (flag % 8)) != 0);
        return Ok(Some(Features {
            multi_read: has(MULTI_READ_FLAG),
            create_in_multi: has(CREATE_WITH_STATS_FLAG),
            keeper_sentinel: Some(flags),
        }));
    }
    // A Keeper from before the flags has only a version number.
    let Some(api_version) = api_version? else { return Ok(None) };
    let number: u32 = String::from_utf8_lossy(&api_version.data).parse().unwrap_or(0);
    Ok(Some(Features { multi_read: number >= 2, create_in_multi: false, keeper_sentinel: Some(api_version) }))
}

async fn read_sentinel(client: &zk::Client, path: &'static str) -> Result<Option<Sentinel>, zk::Error> {
    match client.get_data(path).await {
        Ok((data, stat)) => Ok(Some(Sentinel { path, data, czxid: stat.czxid })),
        Err(zk::Error::NoNode | zk::Error::NoAuth) => Ok(None),
        Err(error) => Err(error),
    }
}

fn transport(config: &ZooKeeperConfig) -> Result<Transport> {
    let Some(tls) = &config.tls else { return Ok(Transport::Plain) };
    install_tls_provider();
    let unusable = |what: &str, error: &dyn std::error::Error| {
        StoreError::Unreachable(format!("the ZooKeeper {what} cannot be used ({error}); give it as PEM"))
    };
    if config.accepts_any_certificate {
        let connector = unverified_tls::connector(tls).map_err(|error| unusable("client certificate", &*error))?;
        return Ok(Transport::UnverifiedTls(connector));
    }
    let ca = tls.ca.clone().unwrap_or_else(system_root_certificates);
    let mut options = zk::TlsOptions::new().with_pem_ca(&ca).map_err(|error| unusable("CA certificate", &error))?;
    if let Some((certificate, key)) = &tls.identity {
        options =
            options.with_pem_identity(certificate, key).map_err(|error| unusable("client certificate", &error))?;
    }
    Ok(Transport::Tls(Box::new(options)))
}
