//! Hosts as the znodes name them.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use ddlq_protocol::{Entry, EntryError, HostId, HostsLine, escape};

/// A host as a znode names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Host {
    /// Its decoded name.
    pub name: String,
    /// `None` if the id is malformed.
    pub port: Option<u16>,
    /// The id exactly as it stands in the znodes.
    pub id: String,
}

impl Host {
    /// Decodes an id, however malformed.
    pub fn from_id(id: &str) -> Self {
        match HostId::decode(id) {
            Ok(HostId { name, port }) => Self { name, port: Some(port), id: id.to_owned() },
            Err(_) => Self { name: escape::unescape_file_name(id), port: None, id: id.to_owned() },
        }
    }

    /// Whether a person who typed `host` means this one, in its plain or its escaped spelling.
    pub fn is(&self, host: &HostId) -> bool {
        self.port.is_some_and(|port| HostId::new(&self.name, port).is_same_as(host)) || self.id == host.to_string()
    }

    /// Whether both may name one server: they have one port, and [`has_name_like`](Self::has_name_like) holds.
    pub(crate) fn may_be(&self, other: &Self) -> bool {
        self.port == other.port && self.has_name_like(other)
    }

    /// Whether one name is the other with a domain added, or is the pod behind that Kubernetes service.
    pub(crate) fn has_name_like(&self, other: &Self) -> bool {
        let is_short_for = |short: &str, full: &str| {
            let mut labels = full.split('.');
            short.split('.').all(|label| labels.next().is_some_and(|other| other.eq_ignore_ascii_case(label)))
        };
        // Pod `X-0.X.…` stands behind service `X`.
        let is_service_of = |service: &str, pod: &str| {
            pod.split_once('.').is_some_and(|(first, domain)| {
                first.strip_suffix("-0") == domain.split('.').next() && is_short_for(service, domain)
            })
        };
        let is_like = |one: &str, other: &str| is_short_for(one, other) || is_service_of(one, other);
        is_like(&self.name, &other.name) || is_like(&other.name, &self.name)
    }

    /// Whether every machine takes its name for itself.
    pub(crate) fn is_loopback(&self) -> bool {
        let address = self.name.trim_matches(['[', ']']).parse::<IpAddr>();
        self.name.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
    }

    /// Its name and port, unless its id is malformed.
    pub fn address(&self) -> Option<HostId> {
        Some(HostId::new(&self.name, self.port?))
    }
}

impl From<&HostId> for Host {
    fn from(host: &HostId) -> Self {
        Self { name: host.name.clone(), port: Some(host.port), id: host.encode() }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) => HostId::new(&self.name, port).fmt(f),
            None => f.write_str(&self.name),
        }
    }
}

/// An entry's hosts without repeats.
#[derive(Debug, Default)]
pub(crate) struct HostList {
    ids_as_written: Vec<String>,
    hosts: Vec<Arc<Host>>,
    /// By id. It is asked for every host of every entry, where the standard hasher is a tenth of the work.
    positions: foldhash::HashMap<String, usize>,
}

impl HostList {
    fn new(ids: Vec<String>) -> Self {
        let mut hosts = Vec::new();
        let mut positions = foldhash::HashMap::default();
        for id in &ids {
            if !positions.contains_key(id) {
                positions.insert(id.clone(), hosts.len());
                hosts.push(Arc::new(Host::from_id(id)));
            }
        }
        Self { ids_as_written: ids, hosts, positions }
    }

    /// For an entry of a Replicated database's log, which lists none itself.
    pub(crate) fn of(hosts: Vec<Arc<Host>>) -> Self {
        let positions = hosts.iter().enumerate().map(|(position, host)| (host.id.clone(), position)).collect();
        Self { ids_as_written: Vec::new(), hosts, positions }
    }

    /// The first host that is listed more than once.
    pub(super) fn repeated(&self) -> Option<&Arc<Host>> {
        let first_repeat = self.ids_as_written.iter().enumerate().find(|(at, id)| self.positions[*id] != *at)?;
        Some(&self.hosts[self.positions[first_repeat.1]])
    }

    pub(crate) fn hosts(&self) -> &[Arc<Host>] {
        &self.hosts
    }

    /// Where in [`hosts`](Self::hosts) the host with this escaped id is.
    pub(super) fn position(&self, id: &str) -> Option<usize> {
        self.positions.get(id).copied()
    }
}

/// The lists of the entries that were just read. Entries for one cluster share one, which saves most of their memory.
#[derive(Default)]
pub(crate) struct RecentHostLists {
    lists: Vec<KnownList>,
    /// The index of the last entry's list, which the next entry most likely has too.
    last_used: usize,
}

struct KnownList {
    hosts: Arc<HostList>,
    /// As it stands in an entry, unless one of its ids is malformed.
    line: Option<HostsLine>,
}

/// An entry whose hosts have been moved to a shared list.
pub(super) struct ParsedEntry {
    pub(super) entry: Entry,
    pub(super) hosts: Arc<HostList>,
    pub(super) fault: Option<EntryError>,
}

impl RecentHostLists {
    pub(super) fn parse(&mut self, data: &[u8]) -> ParsedEntry {
        if let Some(KnownList { line: Some(line), hosts }) = self.lists.get(self.last_used)
            && let Some(entry) = Entry::parse_with_known_hosts(line, data)
        {
            return ParsedEntry { entry, hosts: Arc::clone(hosts), fault: None };
        }
        let (mut entry, fault) = Entry::salvage(data);
        let hosts = self.list_for(std::mem::take(&mut entry.hosts));
        ParsedEntry { entry, hosts, fault }
    }

    fn list_for(&mut self, ids: Vec<String>) -> Arc<HostList> {
        const LISTS_COMPARED: usize = 8;
        let mut newest = (0..self.lists.len()).rev().take(LISTS_COMPARED);
        let known = newest.find(|&index| self.lists[index].hosts.ids_as_written == ids);
        self.last_used = known.unwrap_or_else(|| {
            self.lists.push(KnownList { line: HostsLine::new(&ids), hosts: Arc::new(HostList::new(ids)) });
            self.lists.len() - 1
        });
        Arc::clone(&self.lists[self.last_used].hosts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_domain_or_a_pod_does_not_make_another_host() {
        let may_be = |one, other| Host::from_id(one).may_be(&Host::from_id(other));
        assert!(may_be("ch:9000", "CH.example.com:9000") && may_be("chi-0-1:9000", "chi-0-1-0.chi-0-1.ns.svc:9000"));
        assert!(!may_be("ch:9000", "ch:9001") && !may_be("10.0.0.1:9000", "10.0.0.2:9000"));
        assert!(!may_be("ch.prod:9000", "ch.staging:9000") && !may_be("chi-0:9000", "chi-0-0.example:9000"));
    }
}
