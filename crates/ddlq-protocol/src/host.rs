//! Host ids: the name and native port of a server, as the cluster's configuration spells them.

use std::fmt;
use std::str::FromStr;

use crate::escape::{escape_file_name, unescape_file_name};

/// A server's name and port. It displays unescaped, as in shard names; [`HostId::encode`] gives the znode form.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct HostId {
    /// The name or address, never resolved or case-folded.
    pub name: String,
    /// The native protocol's port.
    pub port: u16,
}

/// Text that does not end in `:port`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a host id; write HOST:PORT, such as ch-1:9000")]
pub struct HostIdError(String);

impl HostId {
    /// The id of the server configured as `name` and `port`.
    pub fn new(name: impl Into<String>, port: u16) -> Self {
        Self { name: name.into(), port }
    }

    /// Reads the escaped form found in znodes.
    pub fn decode(id: &str) -> Result<Self, HostIdError> {
        let (name, port) = split(id)?;
        Ok(Self::new(unescape_file_name(name), port))
    }

    pub(crate) fn check(id: &str) -> Result<(), HostIdError> {
        split(id).map(drop)
    }

    /// The escaped form found in znodes.
    pub fn encode(&self) -> String {
        format!("{}:{}", escape_file_name(&self.name), self.port)
    }

    /// Whether both are the same but for the brackets around an IPv6 address, which people add and omit freely.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.port == other.port && self.name.trim_matches(['[', ']']) == other.name.trim_matches(['[', ']'])
    }
}

fn split(id: &str) -> Result<(&str, u16), HostIdError> {
    id.rsplit_once(':')
        .filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()))
        .and_then(|(name, port)| Some((name, port.parse().ok()?)))
        .ok_or_else(|| HostIdError(id.chars().take(100).collect()))
}

/// Reads `HOST:PORT` as a person types it, with no unescaping.
impl FromStr for HostId {
    type Err = HostIdError;

    fn from_str(text: &str) -> Result<Self, HostIdError> {
        match split(text)? {
            ("", _) => Err(HostIdError(text.to_owned())),
            (name, port) => Ok(Self::new(name, port)),
        }
    }
}

impl fmt::Display for HostId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.name.contains(':') && !self.name.starts_with('[') {
            write!(f, "[{}]:{}", self.name, self.port)
        } else {
            write!(f, "{}:{}", self.name, self.port)
        }
    }
}
