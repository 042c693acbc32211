//! Keeping one query within its memory, and stopping it when no one waits for it any more.
//!
//! DataFusion counts the memory of sorts, joins and groups. It does not count what expressions build, what windows keep or
//! what passes between operators, and it cannot be stopped inside one of its loops. So a query with a [`Budget`] gets
//! guards, each of which counts what it sees and fails once the query is abandoned:
//!
//! - `guard` stands around each function call. `costs` and `patterns` say beforehand what a call can take.
//! - `meters` stand around the other expressions that can grow, and `matching` makes a function of `LIKE`.
//! - `checkpoint` stands between any two operators, and `windows` around each costly window function.
//!
//! `expressions` and `operators` put these into a plan, and `session` has DataFusion call those two. `nesting`
//! refuses what no guard could stop.

mod checkpoint;
mod costs;
mod expressions;
mod guard;
mod matching;
mod meters;
pub(crate) mod nesting;
mod operators;
mod patterns;
mod session;
pub(crate) mod sizes;
mod windows;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch};
use datafusion::common::{Result, exec_err};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};
use parking_lot::Mutex;

pub(crate) use costs::UNBOUNDED;
pub use costs::is_unbounded_function;
pub(crate) use session::guarded_state;

/// What a query may use without asking the pool, so that small queries run however full that is.
const ALLOWANCE_BYTES: usize = 16 << 20;

/// One query's claim on memory and on time. Clones share it. See [`ClickHouseSql::within`](crate::ClickHouseSql::within).
#[derive(Clone)]
pub struct Budget(Arc<Account>);

struct Account {
    is_abandoned: AtomicBool,
    memory: Mutex<Memory>,
}

struct Memory {
    /// For all that is past the allowance.
    reservation: MemoryReservation,
    held_bytes: usize,
    arrays: Vec<TrackedArray>,
}

/// It counts for as long as the array lives.
struct TrackedArray {
    array: Weak<dyn Array>,
    bytes: usize,
}

/// Memory that counts against a budget until this is dropped.
#[derive(Debug)]
pub struct Hold {
    budget: Budget,
    bytes: usize,
}

impl Budget {
    /// A budget that draws on `pool`, which should be that of the query's session.
    pub fn new(pool: &Arc<dyn MemoryPool>) -> Self {
        let reservation = MemoryConsumer::new("expressions and batches").register(pool);
        let memory = Mutex::new(Memory { reservation, held_bytes: 0, arrays: Vec::new() });
        Self(Arc::new(Account { is_abandoned: AtomicBool::new(false), memory }))
    }

    /// Makes the query fail at its next guard.
    pub fn abandon(&self) {
        self.0.is_abandoned.store(true, Ordering::Relaxed);
    }

    /// Fails if the query has been abandoned.
    pub fn check(&self) -> Result<()> {
        if self.0.is_abandoned.load(Ordering::Relaxed) { exec_err!("the query was abandoned") } else { Ok(()) }
    }

    /// Room in which to turn `batch` into another form.
    pub fn hold_for_converting(&self, batch: &RecordBatch) -> Result<Hold> {
        self.hold(sizes::of_batch(batch).saturating_mul(costs::LINEAR_GROWTH))
    }

    /// While this is held, all that the query has counts in the pool, even what it may otherwise use without asking.
    pub fn hold_allowance(&self) -> Result<Hold> {
        self.hold(ALLOWANCE_BYTES)
    }

    pub(crate) fn hold(&self, bytes: usize) -> Result<Hold> {
        let mut hold = self.empty_hold();
        hold.resize(bytes)?;
        Ok(hold)
    }

    pub(crate) fn empty_hold(&self) -> Hold {
        Hold { budget: self.clone(), bytes: 0 }
    }

    /// Fails if the pool could not now give this much to an operator that asks it directly.
    fn check_pool_has(&self, bytes: usize) -> Result<()> {
        self.0.memory.lock().reservation.new_empty().try_grow(bytes)
    }

    /// Counts `bytes` until the last copy of `array` is dropped.
    fn track(&self, array: &ArrayRef, bytes: usize) -> Result<()> {
        let mut memory = self.0.memory.lock();
        let array = Arc::downgrade(array);
        if !memory.arrays.iter().any(|tracked| tracked.array.ptr_eq(&array)) {
            memory.arrays.push(TrackedArray { array, bytes });
        }
        memory.reserve(0)
    }
}

impl Memory {
    /// Brings the reservation up to date, with room for `more_bytes`.
    fn reserve(&mut self, more_bytes: usize) -> Result<()> {
        self.arrays.retain(|tracked| tracked.array.strong_count() > 0);
        let sizes = self.arrays.iter().map(|tracked| tracked.bytes).chain([self.held_bytes, more_bytes]);
        // A pool's own sums must not overflow.
        let total = sizes.fold(0, usize::saturating_add).min(usize::MAX >> 8);
        self.reservation.try_resize(total.saturating_sub(ALLOWANCE_BYTES))
    }
}

impl Hold {
    pub(crate) fn resize(&mut self, bytes: usize) -> Result<()> {
        self.budget.check()?;
        let mut memory = self.budget.0.memory.lock();
        memory.held_bytes -= std::mem::take(&mut self.bytes);
        memory.reserve(bytes)?;
        memory.held_bytes += bytes;
        self.bytes = bytes;
        Ok(())
    }

    pub(crate) fn grow(&mut self, bytes: usize) -> Result<()> {
        self.resize(self.bytes.saturating_add(bytes))
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut memory = self.budget.0.memory.lock();
        memory.held_bytes -= self.bytes;
        // It is giving memory back, so a refusal changes nothing.
        let _ = memory.reserve(0);
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Budget")
    }
}

/// DataFusion compares and hashes functions, and the guards hold a budget.
impl PartialEq for Budget {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Budget {}

impl Hash for Budget {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}
