//! When a schedule is due. This is the only module that knows about time zones.

mod catch_up;
mod expression;
mod recurrence;
#[cfg(test)]
mod scan_tests;
#[cfg(test)]
mod tests;
mod zone;

pub use catch_up::{Firing, Missed};
pub use expression::{MAX_CRON_BYTES, check_expression};
pub use recurrence::Recurrence;
pub use zone::{canonicalize_zone, zone_data_version};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CronError {
    #[error("{0}")]
    Expression(String),
    #[error("{0}")]
    TimeZone(String),
}

impl CronError {
    /// The field of a schedule that is invalid.
    pub fn field(&self) -> &'static str {
        match self {
            Self::Expression(_) => "cron",
            Self::TimeZone(_) => "timeZone",
        }
    }
}
