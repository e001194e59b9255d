//! How many jobs a queue completes in a short window, which is how many are worth prefetching.

use std::time::Duration;

use crate::model::Timestamp;

/// Too short, and a slow commit leaves the slots idle; too long, and jobs sit claimed but unsent.
const WINDOW: Duration = Duration::from_millis(40);
/// Bounds the jobs that one queue buffers.
const MAX_PREFETCH: u32 = 2000;

#[derive(Default)]
pub struct Throughput {
    window_ends: Option<Timestamp>,
    current: u32,
    previous: u32,
}

impl Throughput {
    /// A slow attempt does not count: its slot will not be free again within the window.
    pub fn count_attempt(&mut self, duration: Duration, now: Timestamp) {
        if self.window_ends.is_none_or(|ends| now >= ends) {
            *self = Self {
                window_ends: Some(now + WINDOW),
                current: 0,
                previous: self.current.min(self.get_recent_count(now)),
            };
        }
        self.current += u32::from(duration < WINDOW);
    }

    pub fn get_recent_count(&self, now: Timestamp) -> u32 {
        match self.window_ends {
            Some(ends) if now < ends + WINDOW => self.current.max(self.previous).min(MAX_PREFETCH),
            _ => 0,
        }
    }
}
