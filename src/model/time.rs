//! Instants, and how they are written and read in JSON.

use std::{fmt, ops, str::FromStr, time::Duration};

use chrono::{DateTime, Datelike, SubsecRound, TimeDelta, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A UTC instant: serialized as RFC 3339, parsed from RFC 3339 or epoch milliseconds.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, sqlx::Type, utoipa::ToSchema,
)]
#[sqlx(transparent)]
#[schema(value_type = String, format = DateTime)]
pub struct Timestamp(pub DateTime<Utc>);

#[derive(Debug, thiserror::Error)]
#[error(
    "expected an RFC 3339 time with an offset, such as 2027-01-04T09:00:00Z, or epoch \
     milliseconds, between the years 1 and 9999"
)]
pub struct TimestampError;

impl Timestamp {
    pub const EPOCH: Self = Self(DateTime::UNIX_EPOCH);

    /// This machine's time. Only what an app checks against its own clock uses it.
    pub fn real_now() -> Self {
        Self(Utc::now())
    }

    pub fn from_millis(millis: i64) -> Result<Self, TimestampError> {
        Self::check_range(DateTime::from_timestamp_millis(millis).ok_or(TimestampError)?)
    }

    fn check_range(time: DateTime<Utc>) -> Result<Self, TimestampError> {
        (1..=9999).contains(&time.year()).then_some(Self(time)).ok_or(TimestampError)
    }

    pub fn seconds(self) -> i64 {
        self.0.timestamp()
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        (self.0 - earlier.0).to_std().unwrap_or_default()
    }
}

impl ops::Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        let sum = TimeDelta::from_std(duration)
            .ok()
            .and_then(|duration| self.0.checked_add_signed(duration));
        Self(sum.unwrap_or(DateTime::<Utc>::MAX_UTC))
    }
}

impl ops::Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        let rest = TimeDelta::from_std(duration)
            .ok()
            .and_then(|duration| self.0.checked_sub_signed(duration));
        Self(rest.unwrap_or(DateTime::<Utc>::MIN_UTC))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Every job writes four, and jiff does so in a third of chrono's time.
        let millis = self.0.timestamp_millis();
        let digits = if millis % 1000 == 0 { 0 } else { 3 };
        match jiff::Timestamp::from_millisecond(millis) {
            Ok(time) => write!(f, "{time:.digits$}"),
            Err(_) => write!(f, "{:?}", self.0.trunc_subsecs(3)),
        }
    }
}

impl FromStr for Timestamp {
    type Err = TimestampError;

    fn from_str(text: &str) -> Result<Self, TimestampError> {
        match text.parse() {
            Ok(millis) => Self::from_millis(millis),
            Err(_) => Self::check_range(
                DateTime::parse_from_rfc3339(text).or(Err(TimestampError))?.to_utc(),
            ),
        }
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::try_from(&serde_json::Value::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl TryFrom<&serde_json::Value> for Timestamp {
    type Error = TimestampError;

    fn try_from(value: &serde_json::Value) -> Result<Self, TimestampError> {
        match value.as_str() {
            Some(text) => text.parse(),
            // Rounded up, so that a fraction never makes a job early.
            None => Self::from_millis(value.as_f64().ok_or(TimestampError)?.ceil() as i64),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn offsets_and_epoch_milliseconds_name_the_same_instant() {
        for input in [json!("2027-01-04T09:00:00.250+03:00"), json!(1_799_042_400_250_i64)] {
            let time: Timestamp = serde_json::from_value(input).unwrap();
            assert_eq!(json!(time), json!("2027-01-04T06:00:00.250Z"));
        }
    }

    #[test]
    fn a_time_without_an_offset_or_out_of_range_is_rejected() {
        for input in [json!("2027-01-04T09:00:00"), json!(1e18), json!(-1e15), json!(true)] {
            assert!(Timestamp::try_from(&input).is_err(), "{input}");
        }
    }
}
