//! The cursor of a job listing, in which live jobs precede ended ones.

use std::{fmt, str::FromStr, time::Duration};

use super::queries::JobRow;
use crate::{
    control::{ControlError, ControlResult},
    model::{JobId, Position, Timestamp},
};

#[derive(Clone, Copy)]
pub enum Cursor {
    Live(Position),
    Ended(Position),
}

impl Cursor {
    pub fn from_last_row(job: &JobRow) -> Self {
        job.finished_at.map_or(Self::Live((job.run_at, job.id)), |time| Self::Ended((time, job.id)))
    }
}

impl Default for Cursor {
    fn default() -> Self {
        Self::Live((Timestamp::EPOCH, JobId::default()))
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (prefix, (time, id)) = match self {
            Self::Live(key) => ("live", key),
            Self::Ended(key) => ("ended", key),
        };
        write!(f, "{prefix}.{}.{id}", time.0.timestamp_micros())
    }
}

impl FromStr for Cursor {
    type Err = ControlError;

    fn from_str(text: &str) -> ControlResult<Self> {
        let parse = || {
            let (prefix, rest) = text.split_once('.')?;
            let (micros, id) = rest.split_once('.')?;
            let time = Timestamp::EPOCH + Duration::from_micros(micros.parse().ok()?);
            let key = (time, JobId(id.parse().ok()?));
            match prefix {
                "live" => Some(Self::Live(key)),
                "ended" => Some(Self::Ended(key)),
                _ => None,
            }
        };
        parse()
            .ok_or_else(|| ControlError::invalid("cursor", "is not a nextCursor of this listing"))
    }
}
