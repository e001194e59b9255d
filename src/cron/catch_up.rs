//! Decides which of a schedule's overdue times run.

use std::time::Duration;

use super::Recurrence;
use crate::model::{CatchUp, Timestamp};

/// How late a time may still run under [`CatchUp::Skip`]: enough that a restart loses nothing.
const GRACE_PERIOD: Duration = Duration::from_mins(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Firing {
    /// The due time that runs.
    pub run: Option<Timestamp>,
    pub missed: Option<Missed>,
    /// The first due time after now.
    pub next: Option<Timestamp>,
}

/// A contiguous range of due times that do not run, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Missed {
    pub first: Timestamp,
    pub last: Timestamp,
}

impl Recurrence {
    /// Decides about the due times in `due..=now`, where `due` is the stored next time.
    pub fn catch_up(&self, policy: CatchUp, due: Timestamp, now: Timestamp) -> Firing {
        let following = self.next_after(due);
        let second = following.filter(|time| *time <= now);
        let newest = second.map_or(due, |second| self.find_last_between(second, now));
        let next = if second.is_some() { self.next_after(now) } else { following };
        let (run, missed) = match policy {
            CatchUp::Once => (Some(due), second.map(|first| Missed { first, last: newest })),
            CatchUp::Skip if now.since(newest) > GRACE_PERIOD => {
                (None, Some(Missed { first: due, last: newest }))
            }
            CatchUp::Skip => {
                let last =
                    second.map(|_| self.find_last_between(due, newest - Duration::from_secs(1)));
                (Some(newest), last.map(|last| Missed { first: due, last }))
            }
        };
        Firing { run, missed, next }
    }

    /// The last due time in `known..=end`, given that `known` is one.
    ///
    /// Looks back from `end` in exponentially growing steps and then bisects, so the cost is logarithmic in
    /// the outage. Searching only forwards, it cannot disagree with `next_after` about a clock change.
    fn find_last_between(&self, mut known: Timestamp, mut end: Timestamp) -> Timestamp {
        let first_in = |after, end| self.next_after(after).filter(|time| *time <= end);
        let mut step = Duration::from_secs(60);
        while let Some(later) = first_in(known, end) {
            known = later;
            let probe = end - step.min(end.since(known) / 2);
            match first_in(probe, end) {
                Some(later) => known = later,
                None => end = probe,
            }
            step = step.saturating_mul(8);
        }
        known
    }
}
