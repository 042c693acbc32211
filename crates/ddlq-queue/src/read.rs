//! The stages of reading entries.

use std::sync::Arc;

use ddlq_store::{Expect, Node, Stat, StoreError};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use crate::cache::Kept;
use crate::model::Listings;
use crate::{EntryState, HostProgress, Mark, Queue, Result, Status, Submission};

const FIRST_BATCH: usize = 32;
const LARGEST_BATCH: usize = 250;

/// Splits entry names into the batches to read. They start small, so that a reader who stops early has asked little.
pub fn batches(names: Vec<String>) -> impl Iterator<Item = Vec<String>> {
    let mut names = names.into_iter();
    let sizes = std::iter::successors(Some(FIRST_BATCH), |size| Some((size * 4).min(LARGEST_BATCH)));
    sizes.map(move |size| names.by_ref().take(size).collect::<Vec<_>>()).take_while(|batch| !batch.is_empty())
}

/// An entry whose submission has been read, and whose progress may not have been.
#[derive(Debug)]
pub struct Located {
    /// What was queued.
    pub submission: Arc<Submission>,
    /// Its state, if the cache has it and it still holds.
    known: Option<Arc<EntryState>>,
    stats: Option<[Stat; 2]>,
    since: Instant,
}

impl Queue {
    /// Reads what these entries queued, in order. One that is gone is left out.
    pub async fn submissions(&self, names: &[String]) -> Result<Vec<Located>> {
        // Stats come first, so that a change during the later reads shows as a change next time.
        let stats = match &self.cache {
            Some(_) => self.directory_stats(names).await?,
            None => vec![None; names.len()],
        };
        let from_cache = |(name, stats): (&String, &Option<[Stat; 2]>)| {
            let current = stats.as_ref()?;
            let kept = self.cache.as_ref()?.get(name).filter(|kept| kept.is_same_entry(current))?;
            let known = kept.is_unchanged(current).then(|| Arc::clone(&kept.state));
            Some(Located { submission: Arc::clone(&kept.state.submission), known, stats: *stats, since: kept.since })
        };
        let mut located: Vec<_> = names.iter().zip(&stats).map(from_cache).collect();
        let unread: Vec<_> = (0..names.len()).filter(|&at| located[at].is_none()).collect();
        let paths: Vec<_> = unread.iter().map(|&at| self.paths.entry(&names[at])).collect();
        let since = Instant::now();
        let mut recent_hosts = Vec::new();
        for (at, node) in unread.into_iter().zip(self.reader.get_many(&paths, Expect::Present).await?) {
            if !matches!(node, Err(StoreError::NoNode(_))) {
                let submission = Arc::new(Submission::new(&names[at], node, self.secrets, &mut recent_hosts));
                located[at] = Some(Located { submission, known: None, stats: stats[at], since });
            }
        }
        Ok(located.into_iter().flatten().collect())
    }

    /// Reads which hosts are active on these entries and which have finished, but not the marks' content.
    pub async fn progress(&self, mut entries: Vec<Located>) -> Result<Vec<Arc<EntryState>>> {
        let _turn = match &self.cache {
            Some(cache) if entries.iter().any(|entry| entry.known.is_none()) => {
                let turn = cache.listing.lock().await;
                for entry in entries.iter_mut().filter(|entry| entry.known.is_none()) {
                    let holds = |kept: &Kept| entry.stats.is_some_and(|stats| kept.is_unchanged(&stats));
                    entry.known = cache.get(&entry.submission.name).filter(holds).map(|kept| kept.state);
                }
                Some(turn)
            }
            _ => None,
        };
        let mut listings: Vec<Listings> = entries.iter().map(|_| Listings::default()).collect();
        for (has_directories, expect) in [(true, Expect::Present), (false, Expect::MaybeMissing)] {
            let is_due = |entry: &Located| entry.known.is_none() && entry.submission.has_directories == has_directories;
            let due: Vec<_> = (0..entries.len()).filter(|&at| is_due(&entries[at])).collect();
            let paths = self.directories(due.iter().map(|&at| &entries[at].submission.name));
            let mut answers = self.reader.list_many(&paths, expect).await?.into_iter();
            for at in due {
                let Listings { active, finished, fault, .. } = &mut listings[at];
                for (names, answer) in [active, finished].into_iter().zip(answers.by_ref()) {
                    match answer {
                        Ok(children) => *names = Some(children),
                        Err(StoreError::NoNode(_)) => {}
                        Err(error) => *fault = Some(error.to_string()),
                    }
                }
            }
        }
        self.find_removals(&entries, &mut listings).await?;
        let state = |(entry, listings): (Located, Listings)| {
            entry.known.unwrap_or_else(|| {
                let state = Arc::new(EntryState::new(entry.submission, Listings { stats: entry.stats, ..listings }));
                if let Some(cache) = &self.cache {
                    cache.keep(Kept { state: Arc::clone(&state), since: entry.since });
                }
                state
            })
        };
        Ok(entries.into_iter().zip(listings).map(state).collect())
    }

    /// Reads the marks of those of `hosts` that have finished, unless they are loaded.
    pub async fn load_marks(&self, hosts: Vec<(&EntryState, &HostProgress)>) -> Result<()> {
        let is_due = |(_, host): &(_, &HostProgress)| host.status() == Status::Finished && host.mark.get().is_none();
        let _turn = match &self.cache {
            Some(cache) if hosts.iter().any(is_due) => Some(cache.loading_marks.lock().await),
            _ => None,
        };
        let due: Vec<_> = hosts.into_iter().filter(is_due).collect();
        let path =
            |(entry, host): &(&EntryState, &HostProgress)| self.paths.under(entry.name(), &["finished", &host.host.id]);
        let paths: Vec<_> = due.iter().map(path).collect();
        for ((entry, host), node) in due.iter().zip(self.reader.get_many(&paths, Expect::Present).await?) {
            // The next read may succeed, and nothing in the directories would show it.
            if let (Some(cache), Err(_)) = (&self.cache, &node) {
                cache.forget(entry.name());
            }
            host.mark.get_or_init(|| Mark::new(node, self.secrets));
        }
        Ok(())
    }

    /// Reads all marks of `entries`.
    pub async fn load_all_marks(&self, entries: &[Arc<EntryState>]) -> Result<()> {
        let hosts = entries.iter().flat_map(|entry| entry.hosts.iter().map(move |host| (&**entry, host)));
        self.load_marks(hosts.collect()).await
    }

    /// Reads these entries and their progress, in order, but no marks. One that is gone is left out.
    pub async fn states(&self, names: Vec<String>) -> Result<Vec<Arc<EntryState>>> {
        let read = |names: Vec<String>| async move { self.progress(self.submissions(&names).await?).await };
        stream::iter(batches(names)).map(read).buffered(2).try_concat().await
    }

    /// Reads these entries through every stage, in order. One that is gone is left out.
    pub async fn entries(&self, names: Vec<String>) -> Result<Vec<Arc<EntryState>>> {
        let read = |names: Vec<String>| async move {
            let entries = self.progress(self.submissions(&names).await?).await?;
            self.load_all_marks(&entries).await.map(|()| entries)
        };
        stream::iter(batches(names)).map(read).buffered(2).try_concat().await
    }

    /// `active` comes before `finished`, or a host that moves from one to the other could be missed in both.
    fn directories<'a>(&self, names: impl Iterator<Item = &'a String>) -> Vec<String> {
        names.flat_map(|name| ["active", "finished"].map(|directory| self.paths.under(name, &[directory]))).collect()
    }

    async fn directory_stats(&self, names: &[String]) -> Result<Vec<Option<[Stat; 2]>>> {
        let nodes = self.reader.get_many(&self.directories(names.iter()), Expect::Present).await?;
        let both = |pair: &[Result<Node, _>]| Some([pair[0].as_ref().ok()?.stat, pair[1].as_ref().ok()?.stat]);
        Ok(nodes.chunks_exact(2).map(both).collect())
    }

    /// A directory is also missing from an entry that was only just queued, so look again.
    async fn find_removals(&self, entries: &[Located], listings: &mut [Listings]) -> Result<()> {
        let lacks_one =
            |found: &Listings| found.fault.is_none() && (found.active.is_none() || found.finished.is_none());
        let doubtful: Vec<_> =
            (0..entries.len()).filter(|&at| entries[at].known.is_none() && lacks_one(&listings[at])).collect();
        let probes = |&at: &usize| {
            [&[][..], &["finished"], &["active"], &[]].map(|part| self.paths.under(&entries[at].submission.name, part))
        };
        let paths: Vec<_> = doubtful.iter().flat_map(probes).collect();
        let nodes = self.reader.get_many(&paths, Expect::MaybeMissing).await?;
        for (at, nodes) in doubtful.into_iter().zip(nodes.chunks_exact(4)) {
            let [finished, active, entry] = [1, 2, 3].map(|at| !matches!(nodes[at], Err(StoreError::NoNode(_))));
            let found = &mut listings[at];
            // Fewer than two changes to its children mean that it never had an `active`: a ddlq worker is between its
            // two creates. That must be read before `active` is, or the second create could pass for a removal.
            let is_being_set_up = nodes[0].as_ref().is_ok_and(|node| node.stat.cversion < 2 && node.stat.czxid != 0);
            found.is_being_removed = !entry || finished && !active && !is_being_set_up;
            for (names, exists) in [(&mut found.active, active), (&mut found.finished, finished)] {
                if exists {
                    names.get_or_insert_default();
                }
            }
        }
        Ok(())
    }
}
