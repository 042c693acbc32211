//! A number of turns, and the line for them.
//!
//! A query whose ensemble is silent lends its turn to the next in line. The queries on one dead source of a fleet would
//! otherwise hold every turn until they fail.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use ddlq_sql::Budget;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use crate::error::QueryError;

const WAITING_PER_RUNNING: usize = 32;
/// Enough for a dashboard's queries, and for those of the alerts.
const LENDERS_PER_RUNNING: usize = 4;
const LEND_AFTER: Duration = Duration::from_millis(400);

#[derive(Clone, Debug)]
pub(crate) struct Lane {
    /// A permit for each query that runs or waits.
    admitted: Arc<Semaphore>,
    running: Arc<Semaphore>,
    lending: Arc<Semaphore>,
}

impl Lane {
    pub(crate) fn new(turns: usize) -> Self {
        Self {
            admitted: Arc::new(Semaphore::new(turns * (1 + WAITING_PER_RUNNING))),
            running: Arc::new(Semaphore::new(turns)),
            lending: Arc::new(Semaphore::new(turns * LENDERS_PER_RUNNING)),
        }
    }

    pub(crate) fn place_in_line(&self) -> Result<OwnedSemaphorePermit, QueryError> {
        Arc::clone(&self.admitted).try_acquire_owned().map_err(|_| QueryError::TooManyWaiting)
    }

    pub(crate) async fn next_turn(&self) -> OwnedSemaphorePermit {
        Arc::clone(&self.running).acquire_owned().await.expect("nothing closes the semaphore")
    }

    /// Does `work`, and only ever in a turn.
    pub(crate) async fn run<T>(
        &self,
        mut turn: OwnedSemaphorePermit,
        budget: &Budget,
        work: impl Future<Output = T>,
    ) -> T {
        let can_go_on = Arc::new(CanGoOn::default());
        let waker = Waker::from(Arc::clone(&can_go_on));
        let mut work = pin!(work);
        loop {
            if let Poll::Ready(outcome) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
                return outcome;
            }
            // So that whatever runs this can stop it, even if the work is always ready to go on.
            tokio::task::yield_now().await;
            while tokio::time::timeout(LEND_AFTER, can_go_on.0.notified()).await.is_err() {
                // What a query may use without asking goes with the turn.
                if let (Ok(_lender), Ok(_memory)) = (self.lending.try_acquire(), budget.hold_allowance()) {
                    drop(turn);
                    can_go_on.0.notified().await;
                    turn = self.next_turn().await;
                    break;
                }
            }
        }
    }
}

#[derive(Default)]
struct CanGoOn(Notify);

impl Wake for CanGoOn {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}
