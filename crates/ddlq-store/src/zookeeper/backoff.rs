//! Spaces out attempts to connect, whether they fail or give a session that is soon lost.

use std::time::Duration;

use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(super) struct Backoff {
    last_attempt: Option<Instant>,
    pause: Duration,
}

impl Backoff {
    /// Books the next attempt, and returns when it may start.
    pub(super) fn next_attempt(&mut self, now: Instant) -> Instant {
        let start = match self.last_attempt {
            // Whoever booked it has stopped waiting. A new pause on top would starve callers with short deadlines.
            Some(booked) if booked > now => booked,
            Some(last) if now < last + 2 * LONGEST_PAUSE => {
                self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
                // Clients that lost the ensemble together should not all come back together.
                now.max(last + self.pause.mul_f64(0.5 + fastrand::f64() / 2.0))
            }
            _ => {
                self.pause = Duration::ZERO;
                now
            }
        };
        self.last_attempt = Some(start);
        start
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_to_a_limit_and_a_quiet_spell_ends_them() {
        let mut backoff = Backoff::default();
        let first = Instant::now();
        let mut now = first;
        for _ in 0..20 {
            let start = backoff.next_attempt(now);
            assert!(start - now <= LONGEST_PAUSE);
            now = start;
        }
        assert!(now - first > Duration::from_secs(12));

        let booked = backoff.next_attempt(now);
        assert_eq!(backoff.next_attempt(now), booked);

        let later = now + Duration::from_secs(60);
        assert_eq!(backoff.next_attempt(later), later);
    }
}
