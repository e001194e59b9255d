//! The interval of a periodic read whose cost grows with the data.

use std::time::Duration;

/// One slow read may be a stall or a reconnect, so it postpones the next by at most this.
const MAX_UNCONFIRMED_INTERVAL: Duration = Duration::from_secs(8);

/// A multiple of the read's duration, so that the read takes a fixed small part of the time.
pub struct AdaptiveInterval {
    multiple: u32,
    min: Duration,
    max: Duration,
    previous_duration: Duration,
}

impl AdaptiveInterval {
    pub const fn new(multiple: u32, min: Duration, max: Duration) -> Self {
        Self { multiple, min, max, previous_duration: Duration::ZERO }
    }

    pub fn compute_next(&mut self, duration: Duration) -> Duration {
        let previous = std::mem::replace(&mut self.previous_duration, duration);
        let confirmed = (previous * self.multiple).max(MAX_UNCONFIRMED_INTERVAL);
        (duration * self.multiple).min(confirmed).clamp(self.min, self.max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_second_slow_read_gives_a_long_interval() {
        let mut interval =
            AdaptiveInterval::new(200, Duration::from_secs(1), Duration::from_mins(1));
        let seconds = [1, 25, 250, 250, 900, 1]
            .map(|millis| interval.compute_next(Duration::from_millis(millis)).as_secs());
        assert_eq!(seconds, [1, 5, 8, 50, 50, 1]);
    }
}
