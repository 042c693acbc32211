//! The open connections of the whole process, what each holds, and which to close when they hold too much.
//!
//! There is one table, since the ports of a process share its memory and its files.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

const BUDGET_BYTES: usize = 128 << 20;
/// The buffers of a connection, and of each of its open requests.
const CONNECTION_BYTES: usize = 256 << 10;
const REQUEST_BYTES: usize = 64 << 10;
/// No ordinary client holds this much.
const HEAVY_BYTES: usize = 32 << 20;

/// An honest client has shown its token by then.
const TIME_TO_SHOW_TOKEN: Duration = Duration::from_secs(2);
const TIME_FOR_FIRST_REQUEST: Duration = Duration::from_secs(10);
/// For how long fewer connections are kept, after the process has run out of files.
const SHORTAGE: Duration = Duration::from_secs(60);

static TABLE: Mutex<Table> = Mutex::new(Table::new());

struct Table {
    /// By id, and so from the oldest.
    entries: BTreeMap<u64, Entry>,
    last_id: u64,
    shortage: Option<Shortage>,
}

struct Shortage {
    since: Instant,
    max_connections: usize,
}

struct Entry {
    opened: Instant,
    /// When its last request ended.
    idle_since: Option<Instant>,
    is_admitted: bool,
    /// By id. Each has the time since which it has waited for the client, if it does.
    requests: BTreeMap<u64, Option<Instant>>,
    bytes: usize,
    evicted: CancellationToken,
}

impl Table {
    const fn new() -> Self {
        Self { entries: BTreeMap::new(), last_id: 0, shortage: None }
    }

    fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn open(&mut self, evicted: CancellationToken) -> u64 {
        let id = self.new_id();
        let requests = BTreeMap::new();
        let entry = Entry {
            opened: Instant::now(),
            idle_since: None,
            is_admitted: false,
            requests,
            bytes: CONNECTION_BYTES,
            evicted,
        };
        self.entries.insert(id, entry);
        self.make_room();
        id
    }

    fn make_room(&mut self) {
        self.shortage.take_if(|shortage| shortage.since.elapsed() > SHORTAGE);
        let max_connections = self.shortage.as_ref().map_or(usize::MAX, |shortage| shortage.max_connections);
        while self.entries.len() > max_connections
            || self.entries.values().map(|entry| entry.bytes).sum::<usize>() > BUDGET_BYTES
        {
            let Some(entry) = self.least_missed().and_then(|id| self.entries.remove(&id)) else { return };
            entry.evicted.cancel();
        }
    }

    fn least_missed(&self) -> Option<u64> {
        let all = || self.entries.iter();
        let strangers = || all().filter(|(_, entry)| !entry.is_admitted);
        // A flood of new connections must push out its own, and not the clients that have the token.
        let stranger_bytes: usize = strangers().map(|(_, entry)| entry.bytes).sum();
        let is_flood = stranger_bytes > BUDGET_BYTES / 2 || strangers().count() * 2 > self.entries.len();
        let suspect = || strangers().find(|(_, entry)| is_flood || entry.opened.elapsed() > TIME_TO_SHOW_TOKEN);
        let heaviest = || all().filter(|(_, entry)| entry.bytes > HEAVY_BYTES).max_by_key(|(_, entry)| entry.bytes);
        let longest_idle = || all().filter(|(_, entry)| entry.is_idle()).min_by_key(|(_, entry)| entry.idle_since);
        let (id, _) = suspect().or_else(heaviest).or_else(longest_idle).or_else(|| all().next())?;
        Some(*id)
    }
}

impl Entry {
    fn is_idle(&self) -> bool {
        self.requests.is_empty() && self.idle_since.is_some()
    }

    fn is_overdue(&self, patience: Duration, is_draining: bool) -> bool {
        if self.requests.is_empty() && self.idle_since.is_none() {
            return is_draining || self.opened.elapsed() > TIME_FOR_FIRST_REQUEST;
        }
        self.requests.values().flatten().any(|waiting_since| waiting_since.elapsed() > patience)
    }
}

/// Closes a quarter of the connections, so that new clients and the store's own connections find a file.
pub(super) fn give_back_files() {
    let mut table = TABLE.lock();
    if table.shortage.is_none() {
        tracing::warn!("out of file descriptors, so some connections are closed; raise the limit with ulimit -n");
    }
    table.shortage = Some(Shortage { since: Instant::now(), max_connections: (table.entries.len() * 3 / 4).max(4) });
    table.make_room();
}

/// A place in the table, until this is dropped.
pub(super) struct Connection {
    peer: Peer,
    evicted: CancellationToken,
}

impl Connection {
    pub(super) fn open() -> Self {
        let evicted = CancellationToken::new();
        Self { peer: Peer { id: TABLE.lock().open(evicted.clone()) }, evicted }
    }

    pub(super) fn peer(&self) -> Peer {
        self.peer.clone()
    }

    /// Waits until its room is needed, or its client has kept it waiting for too long.
    pub(super) async fn must_close(&self, patience: Duration, draining: &CancellationToken) {
        while self.evicted.run_until_cancelled(tokio::time::sleep(Duration::from_millis(500))).await.is_some() {
            if self.peer.with_entry(|entry| entry.is_overdue(patience, draining.is_cancelled())) == Some(true) {
                return;
            }
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        TABLE.lock().entries.remove(&self.peer.id);
    }
}

/// The connection that a request came on.
#[derive(Clone, Debug)]
pub struct Peer {
    id: u64,
}

impl Peer {
    /// Says that it has shown the token. Connections that have not are the first to be closed.
    pub fn admit(&self) {
        self.with_entry(|entry| entry.is_admitted = true);
    }

    pub(super) fn open_request(&self) -> OpenRequest {
        let id = TABLE.lock().new_id();
        self.with_entry(|entry| entry.requests.insert(id, None));
        let request = OpenRequest { peer: self.clone(), id, bytes: Mutex::new(0) };
        request.count(REQUEST_BYTES);
        request
    }

    /// `None` if it has been closed.
    fn with_entry<T>(&self, work: impl FnOnce(&mut Entry) -> T) -> Option<T> {
        TABLE.lock().entries.get_mut(&self.id).map(work)
    }
}

/// A request, from its headers to the last byte of its response.
pub(super) struct OpenRequest {
    peer: Peer,
    id: u64,
    bytes: Mutex<usize>,
}

impl OpenRequest {
    /// Adds to what it holds until it ends.
    pub(super) fn count(&self, bytes: usize) {
        *self.bytes.lock() += bytes;
        self.peer.with_entry(|entry| entry.bytes += bytes);
        TABLE.lock().make_room();
    }

    /// From now on, it is the client that keeps it open.
    pub(super) fn wait_for_client(&self) {
        self.peer.with_entry(|entry| entry.requests.insert(self.id, Some(Instant::now())));
    }

    pub(super) fn stop_waiting(&self) {
        self.peer.with_entry(|entry| entry.requests.insert(self.id, None));
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        let bytes = *self.bytes.get_mut();
        self.peer.with_entry(|entry| {
            entry.bytes -= bytes;
            entry.requests.remove(&self.id);
            entry.idle_since = Some(Instant::now());
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CAPACITY: usize = BUDGET_BYTES / CONNECTION_BYTES;

    fn open(table: &mut Table, change: impl FnOnce(&mut Entry)) -> CancellationToken {
        let evicted = CancellationToken::new();
        let id = table.open(evicted.clone());
        change(table.entries.get_mut(&id).expect("a new connection is always heard"));
        evicted
    }

    fn idle(entry: &mut Entry) {
        entry.is_admitted = true;
        entry.idle_since = Some(Instant::now());
    }

    fn busy(entry: &mut Entry) {
        entry.is_admitted = true;
        entry.requests.insert(0, None);
    }

    #[test]
    fn a_flood_without_the_token_pushes_out_only_itself() {
        let mut table = Table::new();
        let clients: Vec<_> = (0..100).map(|_| open(&mut table, idle)).collect();
        for _ in 0..3 * CAPACITY {
            open(&mut table, |_| {});
        }
        assert_eq!(table.entries.len(), CAPACITY);
        assert!(!clients.iter().any(CancellationToken::is_cancelled));
    }

    #[test]
    fn among_clients_the_heavy_go_first_then_the_idle_and_then_the_oldest() {
        let mut table = Table::new();
        let oldest = open(&mut table, busy);
        let unused = open(&mut table, idle);
        let heavy = open(&mut table, |entry| {
            busy(entry);
            entry.bytes = 2 * HEAVY_BYTES;
        });
        let closed = || [&heavy, &unused, &oldest].map(CancellationToken::is_cancelled);
        let mut states = Vec::new();
        for _ in 0..CAPACITY {
            open(&mut table, busy);
            states.push(closed());
        }
        states.dedup();
        assert_eq!(states, [[false; 3], [true, false, false], [true, true, false], [true; 3]]);
    }
}
