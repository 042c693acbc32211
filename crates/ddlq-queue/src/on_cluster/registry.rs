//! The registry, in which workers announce themselves. Nothing else reads it.
//!
//! Anyone may make a host's node there, as every initiator does. Only the host's own worker sets that node's data and
//! puts an ephemeral marker under it. Servers from before late 2024 do neither.

use std::time::Duration;

use ddlq_protocol::Timestamp;
use ddlq_store::{Expect, Stat, StoreError};

use super::queue::Queue;

/// How long ClickHouse's cleaner keeps the node of a host that has no marker.
const LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// What the registry says of one host.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Registration {
    /// It has a node, with this stat. The marker is that node's only child.
    Present(Stat),
    /// It has no node.
    Absent,
    /// Its node cannot be read, so it is neither online nor offline.
    Unreadable(StoreError),
}

impl Registration {
    /// Whether it is seen to have a marker.
    pub fn is_online(&self) -> bool {
        self.stat().is_some_and(|stat| stat.num_children > 0)
    }

    /// Whether it is seen to have no marker. A server that does not use the registry never has one.
    pub fn is_offline(&self) -> bool {
        !self.is_online() && !matches!(self, Self::Unreadable(_))
    }

    /// Whether its worker is seen to have announced itself, now or earlier.
    pub fn has_announced(&self) -> bool {
        let has_had_marker = |stat: &Stat| stat.num_children > 0 || stat.cversion > 0;
        let was_set = |stat: &Stat| stat.version > 0 || stat.mtime != stat.ctime;
        self.stat().is_some_and(|stat| has_had_marker(stat) || was_set(stat))
    }

    /// When its node was made.
    pub fn created_at(&self) -> Option<Timestamp> {
        self.stat().map(Stat::created_at)
    }

    /// When its worker last announced itself, if it is online.
    pub fn online_since(&self) -> Option<Timestamp> {
        self.stat().filter(|_| self.is_online()).map(Stat::modified_at)
    }

    /// Whether a cleaner may remove its node at `now`.
    pub fn is_expired(&self, now: Timestamp) -> bool {
        self.is_offline() && self.stat().is_some_and(|stat| stat.modified_at() + LIFETIME < now)
    }

    fn stat(&self) -> Option<&Stat> {
        match self {
            Self::Present(stat) => Some(stat),
            Self::Absent | Self::Unreadable(_) => None,
        }
    }
}

impl Queue {
    /// The escaped ids in the registry, in order. Installations with queues of their own may share it.
    pub async fn registered_ids(&self) -> Result<Vec<String>, StoreError> {
        Ok(self.reader().list(self.paths.replicas()).await?.unwrap_or_default())
    }

    /// One item for each of these escaped ids.
    pub async fn registrations(&self, ids: &[String], expect: Expect) -> Result<Vec<Registration>, StoreError> {
        let paths: Vec<_> = ids.iter().map(|id| self.paths.registration(id)).collect();
        let nodes = self.reader().get_many(&paths, expect).await?;
        let registrations = nodes.into_iter().map(|node| match node {
            Ok(node) => Registration::Present(node.stat),
            Err(StoreError::NoNode(_)) => Registration::Absent,
            Err(error) => Registration::Unreadable(error),
        });
        Ok(registrations.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Scene;

    #[tokio::test]
    async fn only_a_worker_announces_its_host() {
        let scene = Scene::in_memory().await;
        scene.online(&["live", "died"]).await;
        scene.session.delete(&scene.paths.liveness_marker("died:9000")).await.unwrap();
        scene.session.create_path(&scene.paths.registration("listed:9000")).await.unwrap();
        let ids = ["live", "died", "listed", "unknown"].map(Scene::id);
        let found = scene.queue().registrations(&ids, Expect::MaybeMissing).await.unwrap();
        let each = |test: fn(&Registration) -> bool| found.iter().map(test).collect::<Vec<_>>();
        assert_eq!(each(Registration::is_offline), [false, true, true, true]);
        assert_eq!(each(Registration::has_announced), [true, true, false, false]);
        assert_eq!(each(|host| host.is_expired(Timestamp::from_millis(i64::MAX))), [false, true, true, false]);
    }

    #[test]
    fn what_cannot_be_read_is_unknown() {
        let hidden = Registration::Unreadable(StoreError::Denied("/r/a:9000".into()));
        assert!(!hidden.is_online() && !hidden.is_offline() && !hidden.has_announced());
    }
}
