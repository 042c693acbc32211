//! The stages of reading entries.

use std::collections::BTreeSet;
use std::sync::Arc;

use ddlq_store::{Expect, Node, StoreError};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use super::cache::{Cache, CachedEntry, Check};
use super::host::RecentHostLists;
use super::progress::{DirectoryStats, Listings};
use crate::{EntryState, HostProgress, Mark, Queue, Result, Submission};

const FIRST_BATCH: usize = 32;
const LARGEST_BATCH: usize = 250;

/// Splits entry names into the batches to read. They start small, so that a reader who stops early has asked little.
pub fn batches(names: Vec<String>) -> impl Iterator<Item = Vec<String>> {
    let mut names = names.into_iter();
    let mut size = FIRST_BATCH;
    std::iter::from_fn(move || {
        let batch: Vec<_> = names.by_ref().take(size).collect();
        size = LARGEST_BATCH.min(size * 4);
        if batch.is_empty() { None } else { Some(batch) }
    })
}

/// An entry whose submission has been read, and whose progress may not have been.
#[derive(Debug)]
pub struct Located {
    /// What was queued.
    pub submission: Arc<Submission>,
    /// Its state, if the cache has it and it still holds.
    cached_state: Option<Arc<EntryState>>,
    stats: Option<DirectoryStats>,
    read_at: Instant,
}

impl Located {
    fn needs_listing(&self) -> bool {
        self.cached_state.is_none()
    }

    /// Takes the state that another query has cached meanwhile.
    fn look_again_in(&mut self, cache: &Cache) {
        if let Some(stats) = &self.stats
            && let Some(cached) = cache.get(&self.submission.name)
            && cached.is_unchanged(stats)
        {
            self.cached_state = Some(cached.state);
        }
    }
}

impl Queue {
    /// Reads what these entries queued, in order. One that is gone is left out.
    pub async fn submissions(&self, names: &[String]) -> Result<Vec<Located>> {
        // Stats come first, so that a change during the later reads shows as a change next time.
        let stats = match &self.cache {
            Some(cache) => {
                let check = Check { client: Arc::as_ptr(self.store()).addr(), entries: names.to_vec() };
                cache.checks.get(check, self.directory_stats(names)).await?
            }
            None => vec![None; names.len()].into(),
        };
        let mut located: Vec<_> = names.iter().zip(&*stats).map(|(name, stats)| self.cached(name, (*stats)?)).collect();

        let unread: Vec<_> = (0..names.len()).filter(|&index| located[index].is_none()).collect();
        let paths: Vec<_> = unread.iter().map(|&index| self.paths.entry(&names[index])).collect();
        let read_at = Instant::now();
        let nodes = self.reader().get_many(&paths, Expect::Present).await?;
        let mut recent_hosts = RecentHostLists::default();
        for (index, node) in unread.into_iter().zip(nodes) {
            if !is_absent(&node) {
                let submission = Arc::new(Submission::new(&names[index], node, self.secrets(), &mut recent_hosts));
                located[index] = Some(Located { submission, cached_state: None, stats: stats[index], read_at });
            }
        }
        Ok(located.into_iter().flatten().collect())
    }

    fn cached(&self, name: &str, stats: DirectoryStats) -> Option<Located> {
        let cached = self.cache.as_ref()?.get(name).filter(|cached| cached.is_same_entry(&stats))?;
        Some(Located {
            submission: Arc::clone(&cached.state.submission),
            stats: Some(stats),
            read_at: cached.read_at,
            cached_state: cached.is_unchanged(&stats).then_some(cached.state),
        })
    }

    /// Reads which hosts are active on these entries and which have finished, but not the marks' content.
    pub async fn progress(&self, mut entries: Vec<Located>) -> Result<Vec<Arc<EntryState>>> {
        let _turn = match &self.cache {
            Some(cache) if entries.iter().any(Located::needs_listing) => {
                let turn = cache.listing.lock().await;
                for entry in entries.iter_mut().filter(|entry| entry.needs_listing()) {
                    entry.look_again_in(cache);
                }
                Some(turn)
            }
            _ => None,
        };
        let mut listings = self.list_directories(&entries).await?;
        self.find_removals(&entries, &mut listings).await?;
        Ok(entries.into_iter().zip(listings).map(|(entry, listings)| self.state(entry, listings)).collect())
    }

    fn state(&self, entry: Located, listings: Listings) -> Arc<EntryState> {
        if let Some(state) = entry.cached_state {
            return state;
        }
        let cleaning =
            self.store().recording().and_then(|history| history.cleaning(&self.paths.entry(&entry.submission.name)));
        let state = Arc::new(EntryState::new(entry.submission, Listings { stats: entry.stats, cleaning, ..listings }));
        if let Some(cache) = &self.cache {
            cache.keep(CachedEntry { state: Arc::clone(&state), read_at: entry.read_at });
        }
        state
    }

    /// One item for each entry. It is empty for an entry that needs no listing.
    async fn list_directories(&self, entries: &[Located]) -> Result<Vec<Listings>> {
        let mut listings: Vec<_> = entries.iter().map(|_| Listings::default()).collect();
        // One missing node slows a whole batch on Keeper, so entries that lack a directory are asked about separately.
        for (has_directories, expect) in [(true, Expect::Present), (false, Expect::MaybeMissing)] {
            let is_due = |entry: &Located| entry.needs_listing() && entry.submission.has_directories == has_directories;
            let due: Vec<_> = (0..entries.len()).filter(|&index| is_due(&entries[index])).collect();
            let paths = self.directories(due.iter().map(|&index| &entries[index].submission.name));
            let mut answers = self.reader().list_many(&paths, expect).await?.into_iter();
            for index in due {
                let Listings { active, finished, fault, .. } = &mut listings[index];
                for (ids, answer) in [active, finished].into_iter().zip(answers.by_ref()) {
                    match answer {
                        Ok(children) => *ids = Some(children),
                        Err(StoreError::NoNode(_)) => {}
                        Err(error) => *fault = Some(error.to_string()),
                    }
                }
            }
        }
        Ok(listings)
    }

    /// Reads the marks of those of `hosts` that have finished, unless they are loaded.
    pub async fn load_marks(&self, hosts: Vec<(&EntryState, &HostProgress)>) -> Result<()> {
        let is_due = |(_, host): &(_, &HostProgress)| host.has_unread_mark();
        let _turn = match &self.cache {
            Some(cache) if hosts.iter().any(is_due) => Some(cache.loading_marks.lock().await),
            _ => None,
        };
        let due: Vec<_> = hosts.into_iter().filter(is_due).collect();
        let paths: Vec<_> = due.iter().map(|(entry, host)| self.paths.of(entry.name()).mark(&host.host.id)).collect();
        for ((entry, host), node) in due.iter().zip(self.reader().get_many(&paths, Expect::Present).await?) {
            // The next read may succeed, and nothing in the directories would show it.
            if node.is_err()
                && let Some(cache) = &self.cache
            {
                cache.forget(entry.name());
            }
            host.mark.get_or_init(|| Mark::new(node, self.secrets()));
        }
        if let Some(cache) = &self.cache {
            let has_message = |host: &HostProgress| host.mark().is_some_and(|mark| !mark.outcome.message.is_empty());
            let grown: BTreeSet<_> =
                due.iter().filter(|(_, host)| has_message(host)).map(|(entry, _)| entry.name()).collect();
            for name in grown {
                cache.weigh_again(name);
            }
        }
        Ok(())
    }

    /// Reads all marks of `entries`.
    pub async fn load_all_marks(&self, entries: &[Arc<EntryState>]) -> Result<()> {
        let due = entries.iter().filter(|entry| entry.hosts.iter().any(HostProgress::has_unread_mark));
        let hosts = due.flat_map(|entry| entry.hosts.iter().map(move |host| (&**entry, host)));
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
            self.load_all_marks(&entries).await?;
            Ok(entries)
        };
        stream::iter(batches(names)).map(read).buffered(2).try_concat().await
    }

    /// `active` comes before `finished`, or a host that moves from one to the other could be missed in both.
    fn directories<'a>(&self, names: impl Iterator<Item = &'a String>) -> Vec<String> {
        names.flat_map(|name| [self.paths.of(name).active(), self.paths.of(name).finished()]).collect()
    }

    async fn directory_stats(&self, names: &[String]) -> Result<Arc<[Option<DirectoryStats>]>> {
        let nodes = self.reader().get_many(&self.directories(names.iter()), Expect::Present).await?;
        let stats = |pair: &[Result<Node, _>]| match pair {
            [Ok(active), Ok(finished)] => Some(DirectoryStats { active: active.stat, finished: finished.stat }),
            _ => None,
        };
        Ok(nodes.chunks_exact(2).map(stats).collect())
    }

    /// A directory is missing from an entry that is being removed, but also from one that was only just queued. So
    /// such entries are read again.
    async fn find_removals(&self, entries: &[Located], listings: &mut [Listings]) -> Result<()> {
        let mut doubtful = Vec::new();
        let mut paths = Vec::new();
        for (entry, found) in entries.iter().zip(listings) {
            let lacks_directory = found.fault.is_none() && (found.active.is_none() || found.finished.is_none());
            if entry.needs_listing() && lacks_directory {
                let of_entry = self.paths.of(&entry.submission.name);
                // The entry is read first for its `cversion`: read after `active`, a worker's second create could pass
                // for a removal. It is read last too, since a cleaner deletes it together with `finished`.
                paths.extend([of_entry.node(), of_entry.finished(), of_entry.active(), of_entry.node()]);
                doubtful.push(found);
            }
        }
        let nodes = self.reader().get_many(&paths, Expect::MaybeMissing).await?;
        for (found, [entry_before, finished, active, entry_after]) in doubtful.into_iter().zip(nodes.as_chunks().0) {
            // Fewer than two changes to its children mean that it never had an `active`: a ddlq worker is between its
            // two creates.
            let is_being_set_up =
                entry_before.as_ref().is_ok_and(|node| node.stat.cversion < 2 && node.stat.czxid != 0);
            let has_lost_active = !is_absent(finished) && is_absent(active) && !is_being_set_up;
            found.is_being_removed = is_absent(entry_after) || has_lost_active;
            if !is_absent(active) {
                found.active.get_or_insert_default();
            }
            if !is_absent(finished) {
                found.finished.get_or_insert_default();
            }
        }
        Ok(())
    }
}

fn is_absent(node: &Result<Node, StoreError>) -> bool {
    matches!(node, Err(StoreError::NoNode(_)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_start_small() {
        let sizes: Vec<_> = batches(vec![String::new(); 700]).map(|batch| batch.len()).collect();
        assert_eq!(sizes, [32, 128, 250, 250, 40]);
    }
}
