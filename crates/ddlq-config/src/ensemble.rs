//! Where a server's config says that its ZooKeeper or Keeper is.

use std::path::PathBuf;

use ddlq_protocol::HostId;

use crate::element::{Element, PORT};
use crate::error::option_names::{ADDRESS, TLS};
use crate::error::{ConfigError, Result};

#[derive(Clone)]
pub enum Ensemble {
    Section(Section),
    /// Only the server's own Keeper is described. None of that holds for another address.
    Embedded(Section),
    /// The config has none. Holds what to say if it is needed.
    Missing(ConfigError),
    /// Its content cannot be known, for this reason.
    Unreadable(ConfigError),
}

impl Default for Ensemble {
    fn default() -> Self {
        Self::Missing(ConfigError::new(format!("no source given; use {ADDRESS} HOST:PORT")))
    }
}

/// Each part is read by itself, since an option may stand in for a faulty one, and the others still count.
#[derive(Clone)]
pub struct Section {
    pub hosts: Result<String>,
    pub root: Result<String>,
    pub identity: Result<Option<String>>,
    pub tls: Result<Option<TlsSettings>>,
    /// The warning to give if the section has a `<password>`, which ddlq cannot send.
    pub handshake_password: Option<String>,
}

#[derive(Clone, Default)]
pub struct TlsSettings {
    pub ca: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// The setting by which ClickHouse takes any certificate, if there is one.
    pub unverified_by: Option<&'static str>,
}

impl Ensemble {
    pub fn read(root: &Element) -> Self {
        for name in ["zookeeper", "keeper", "keeper_server"] {
            let section = match root.child(name) {
                Ok(Some(section)) => section,
                Ok(None) => continue,
                Err(problem) => return Self::Unreadable(problem),
            };
            if name != "keeper_server" {
                return Self::Section(client_section(root, section));
            }
            if !matches!(section.flag("use_cluster"), Ok(Some(false))) {
                return Self::Embedded(embedded_keeper(root, section));
            }
        }
        Self::Missing(ConfigError::new(format!(
            "config {} has no <zookeeper> section; give the server's main config, or add {ADDRESS}",
            root.file
        )))
    }
}

fn client_section(root: &Element, section: &Element) -> Section {
    let is_empty = |element: &Element| element.readable().is_ok() && element.text.is_empty();
    let password = section.children.iter().find(|child| child.name == "password" && !is_empty(child));
    let unsupported = "ddlq cannot send Keeper's handshake password, so a Keeper that demands it will refuse the \
                       connection; read a snapshot exported from system.zookeeper instead";
    Section {
        hosts: nodes(section),
        root: section.string("root").map(Option::unwrap_or_default),
        identity: section.string("identity"),
        tls: are_nodes_secure(section).and_then(|is_secure| tls(root, is_secure)),
        handshake_password: password.map(|element| element.error(unsupported).to_string()),
    }
}

fn nodes(section: &Element) -> Result<String> {
    let mut hosts = Vec::new();
    for node in section.all("node")? {
        hosts.push(node.host(2181)?.to_string());
    }
    if hosts.is_empty() {
        return Err(section.error(format!("has no <node>; add one, or give {ADDRESS}")));
    }
    Ok(hosts.join(","))
}

fn are_nodes_secure(section: &Element) -> Result<bool> {
    let mut flags = Vec::new();
    for node in section.children.iter().filter(|child| child.name.starts_with("node")) {
        flags.push(node.flag("secure")?.unwrap_or(false));
    }
    if flags.contains(&true) && flags.contains(&false) {
        return Err(section.error(
format!("mixes secure and plain nodes; only those that {ADDRESS} names can be used, and with TLS only if {TLS} is given")
        ));
    }
    Ok(flags.contains(&true))
}

/// A server that runs Keeper itself, and has no section for the client, connects to the members of that Keeper.
fn embedded_keeper(root: &Element, section: &Element) -> Section {
    let is_secure = section.children.iter().any(|child| child.name == "tcp_port_secure");
    Section {
        hosts: raft_members(section, if is_secure { "tcp_port_secure" } else { "tcp_port" }),
        root: Ok(String::new()),
        identity: Ok(None),
        tls: tls(root, is_secure),
        handshake_password: None,
    }
}

fn raft_members(section: &Element, port_name: &str) -> Result<String> {
    let lacks = |what: &str| section.error(format!("has no <{what}>; add one, or give {ADDRESS}"));
    let port = section.value(port_name, PORT)?.ok_or_else(|| lacks(port_name))?;
    let mut hosts = Vec::new();
    for server in section.child("raft_configuration")?.ok_or_else(|| lacks("raft_configuration"))?.all("server")? {
        let name = server.string("hostname")?.ok_or_else(|| server.error("has no <hostname>; add one"))?;
        hosts.push(HostId::new(name, port).to_string());
    }
    if hosts.is_empty() {
        return Err(lacks("server"));
    }
    Ok(hosts.join(","))
}

fn tls(root: &Element, is_secure: bool) -> Result<Option<TlsSettings>> {
    if !is_secure {
        return Ok(None);
    }
    let client = root.child("openSSL")?.map(|section| section.child("client")).transpose()?.flatten();
    let Some(client) = client else { return Ok(Some(TlsSettings::default())) };
    let handler = client.child("invalidCertificateHandler")?.map(|handler| handler.string("name")).transpose()?;
    let unverified_by = if client.string("verificationMode")?.is_some_and(|mode| mode.eq_ignore_ascii_case("none")) {
        Some("verificationMode none")
    } else if handler.flatten().as_deref() == Some("AcceptCertificateHandler") {
        Some("AcceptCertificateHandler")
    } else {
        None
    };
    Ok(Some(TlsSettings {
        ca: client.string("caConfig")?.map(PathBuf::from),
        certificate: client.string("certificateFile")?.map(PathBuf::from),
        key: client.string("privateKeyFile")?.map(PathBuf::from),
        unverified_by,
    }))
}
