//! From a host id to its server's HTTP address.
//!
//! Anyone who can write to ZooKeeper can put a name into an entry. So a name goes into a URL only if it is a plain host
//! name, and a password goes only to hosts that the user or the config has named.

use std::fmt;

use ddlq_protocol::{HostId, Outcome, Topology, codes};
use ddlq_queue::HostQueries;
use futures::FutureExt;
use futures::future::BoxFuture;
use reqwest::Url;

use super::ClickHouseEngine;
use super::http::{ClickHouseConfig, Failure, Server};
use crate::Unavailable;

/// The addresses of a cluster's servers, and one login for all. Its `Debug` output leaves out the login.
#[derive(Clone)]
pub struct HostUrls {
    template: Option<String>,
    pinned: Vec<(HostId, String)>,
    configured_hosts: Vec<HostId>,
    login: ClickHouseConfig,
}

impl fmt::Debug for HostUrls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostUrls")
            .field("template", &self.template)
            .field("pinned", &self.pinned)
            .finish_non_exhaustive()
    }
}

impl HostUrls {
    /// Each of `addresses` is `HOST:PORT=URL`, or a template in which `{host}` and `{port}` stand for a host id's parts.
    /// The URL in `login` is not used. With a password, the template applies only to the hosts of `topology`.
    pub fn new(addresses: &[String], login: ClickHouseConfig, topology: &Topology) -> Result<Self, Unavailable> {
        let replicas = topology.clusters.values().flat_map(|cluster| cluster.replicas());
        let configured_hosts = replicas.map(|replica| replica.host.clone()).collect();
        let mut urls = Self { template: None, pinned: Vec::new(), configured_hosts, login };
        for address in addresses {
            match address.split_once('=').filter(|(host, _)| !host.contains("://")) {
                Some((host, url)) => {
                    let host = host.parse().map_err(|_| malformed())?;
                    urls.check(url)?;
                    urls.pinned.push((host, url.into()));
                }
                None if urls.template.is_some() => {
                    return Err(Unavailable(
                        "there is more than one template for the hosts' URLs; give the others as HOST:PORT=URL".into(),
                    ));
                }
                None => {
                    urls.check(&fill_in(address, &HostId::new("host", 1)))?;
                    urls.template = Some(address.clone());
                }
            }
        }
        Ok(urls)
    }

    /// The addresses are repeated in advice, so they must hold no secret.
    fn check(&self, url: &str) -> Result<(), Unavailable> {
        let parsed =
            Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(malformed)?;
        if !parsed.username().is_empty() || parsed.password().is_some() || parsed.query().is_some() {
            return Err(Unavailable(
                "a host's URL must have no login and no parameters; give the user and password by themselves".into(),
            ));
        }
        self.server_at(url.into()).map(drop)
    }

    fn server_at(&self, url: String) -> Result<Server, Unavailable> {
        Server::new(ClickHouseConfig { url, ..self.login.clone() })
    }

    /// An engine on the server at the address of `host`. The error says why it has none.
    pub(crate) fn engine(&self, host: &HostId) -> Result<ClickHouseEngine, Unavailable> {
        let url = self.url_of(host).map_err(|why| Unavailable(why.into()))?;
        Ok(ClickHouseEngine { server: self.server_at(url)? })
    }

    fn pinned_url(&self, host: &HostId) -> Option<&String> {
        self.pinned.iter().find(|(pinned, _)| pinned.is_same_as(host)).map(|(_, url)| url)
    }

    fn url_of(&self, host: &HostId) -> Result<String, &'static str> {
        if let Some(url) = self.pinned_url(host) {
            return Ok(url.clone());
        }
        let template = self.template.as_ref().ok_or("no URL was given for it")?;
        if self.login.password.is_some() && !self.configured_hosts.iter().any(|listed| listed.is_same_as(host)) {
            return Err("the password is sent only to hosts that the config lists, or that are given as HOST:PORT=URL");
        }
        let is_plain = host.name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter));
        if !is_plain && ipv6_address(&host.name).is_none() {
            return Err("its name is not a host name");
        }
        Ok(fill_in(template, host))
    }
}

fn malformed() -> Unavailable {
    Unavailable(
        "a host's URL is not valid; write it as 'http://{host}:8123' or as ch-1:9000=http://10.0.0.1:8123".into(),
    )
}

fn ipv6_address(name: &str) -> Option<std::net::Ipv6Addr> {
    name.trim_matches(['[', ']']).parse().ok()
}

fn fill_in(template: &str, host: &HostId) -> String {
    let name = ipv6_address(&host.name).map_or_else(|| host.name.clone(), |address| format!("[{address}]"));
    template.replace("{port}", &host.port.to_string()).replace("{host}", &name)
}

impl HostQueries for HostUrls {
    fn query<'a>(&'a self, host: &'a HostId, sql: &'a str) -> BoxFuture<'a, Result<String, String>> {
        let answer = async move {
            let server = self.server_at(self.url_of(host)?).map_err(|error| error.0)?;
            match server.select(sql).await {
                Ok(rows) => Ok(rows),
                // Older servers answer a KILL that finds nothing with no rows.
                Err(Failure::Answered(Outcome { code: codes::NOTHING_TO_KILL, .. })) => Ok(String::new()),
                Err(
                    Failure::Answered(Outcome { message: why, .. }) | Failure::NotSent(why) | Failure::Unanswered(why),
                ) => Err(why),
            }
        };
        answer.boxed()
    }

    fn is_pinned(&self, host: &HostId) -> bool {
        self.pinned_url(host).is_some()
    }
}

#[cfg(test)]
mod tests {
    use ddlq_protocol::Cluster;

    use super::*;

    fn urls(addresses: &[&str], password: Option<&str>) -> Result<HostUrls, Unavailable> {
        let mut topology = Topology::default();
        topology.clusters.insert("main".into(), Cluster::of([vec![HostId::new("listed", 9000)]]));
        let addresses: Vec<_> = addresses.iter().map(|address| (*address).to_owned()).collect();
        HostUrls::new(
            &addresses,
            ClickHouseConfig { password: password.map(String::from), ..Default::default() },
            &topology,
        )
    }

    #[test]
    fn a_password_goes_only_to_hosts_that_the_user_has_named() {
        let urls = urls(&["http://{host}:8123", "pinned:9000=http://10.0.0.1:1"], Some("secret")).unwrap();
        let url_of = |name| urls.url_of(&HostId::new(name, 9000)).ok();
        assert_eq!(url_of("listed").unwrap(), "http://listed:8123");
        assert_eq!(url_of("pinned").unwrap(), "http://10.0.0.1:1");
        assert_eq!(url_of("stranger"), None);
        assert!(!format!("{urls:?}").contains("secret"));
    }

    #[test]
    fn only_a_plain_name_goes_into_the_template() {
        let urls = urls(&["http://{host}.example:8123"], None).unwrap();
        for name in ["other/", "other#", "user@other", "other?", "a b"] {
            assert!(urls.url_of(&HostId::new(name, 9000)).is_err(), "{name}");
        }
        assert_eq!(fill_in("http://{host}:1{port}", &HostId::new("::1", 9000)), "http://[::1]:19000");
    }

    #[test]
    fn a_faulty_address_is_refused_without_being_quoted() {
        for addresses in [
            &["ch-1:8123"][..],
            &["ch-1=http://a"],
            &["http://u:hunter2@{host}"],
            &["http://a?password=hunter2"],
            &["http://a", "http://b"],
        ] {
            assert!(!urls(addresses, None).unwrap_err().0.contains("hunter2"), "{addresses:?}");
        }
    }
}
