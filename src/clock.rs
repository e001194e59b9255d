//! The one clock: the database's, plus the offset that `onegate dev` can move.
//!
//! A node only estimates it, and always from below, so that nothing happens early.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::model::Timestamp;

#[derive(Clone)]
pub struct Clock {
    state: Arc<Mutex<State>>,
    moved: Arc<Notify>,
}

struct State {
    database_time: Timestamp,
    read_at: Instant,
    offset: Duration,
}

/// What the database said the time was, at some moment between `sent_at` and `received_at`.
#[derive(Clone, Copy)]
pub struct Reading {
    pub time: Timestamp,
    pub offset: Duration,
    pub sent_at: Instant,
    pub received_at: Instant,
}

impl State {
    fn database_time_at(&self, instant: Instant) -> Timestamp {
        self.database_time + instant.saturating_duration_since(self.read_at)
    }
}

impl Clock {
    pub fn new(first: Reading) -> Self {
        let state =
            State { database_time: first.time, read_at: first.received_at, offset: first.offset };
        Self { state: Arc::new(Mutex::new(state)), moved: Arc::default() }
    }

    pub fn now(&self) -> Timestamp {
        let state = self.state.lock();
        state.database_time_at(Instant::now()) + state.offset
    }

    /// The database's time without the offset, for signatures and expiry.
    pub fn real_now(&self) -> Timestamp {
        self.state.lock().database_time_at(Instant::now())
    }

    pub fn offset(&self) -> Duration {
        self.state.lock().offset
    }

    /// Returns when the clock shows `time`, whether it ticked or was moved there.
    pub async fn sleep_until(&self, time: Timestamp) {
        loop {
            let moved = self.moved.notified();
            match time.since(self.now()) {
                Duration::ZERO => return,
                // In steps, because the estimate of the database's time may be corrected meanwhile.
                wait => _ = tokio::time::timeout(wait.min(Duration::from_secs(1)), moved).await,
            }
        }
    }

    pub fn observe(&self, reading: Reading) {
        let mut state = self.state.lock();
        let estimate = state.database_time_at(reading.received_at);
        let latest_possible = reading.time + (reading.received_at - reading.sent_at);
        // A slow reply says nothing new, and taking it would set the clock back.
        if estimate < reading.time || estimate > latest_possible {
            state.database_time = reading.time;
            state.read_at = reading.received_at;
        }
        if reading.offset > state.offset {
            state.offset = reading.offset;
            self.moved.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    fn build_reading(hours: u32, round_trip: Duration) -> Reading {
        let sent_at = Instant::now();
        let time = Timestamp::EPOCH + HOUR * hours;
        Reading { time, offset: Duration::ZERO, sent_at, received_at: sent_at + round_trip }
    }

    fn read_hours(clock: &Clock) -> u64 {
        clock.now().since(Timestamp::EPOCH).as_secs() / 3600
    }

    #[test]
    fn a_slow_reply_does_not_set_the_clock_back() {
        let clock = Clock::new(build_reading(10, Duration::ZERO));
        let (received_at, second) = (Instant::now(), Duration::from_secs(1));
        let time = clock.now() - second;
        clock.observe(Reading {
            time,
            offset: Duration::ZERO,
            sent_at: received_at - second * 2,
            received_at,
        });
        assert_eq!(read_hours(&clock), 10);
    }

    #[test]
    fn an_estimate_that_is_provably_ahead_is_corrected() {
        let clock = Clock::new(build_reading(10, Duration::ZERO));
        clock.observe(build_reading(9, Duration::from_millis(1)));
        assert_eq!(read_hours(&clock), 9);
    }
}
