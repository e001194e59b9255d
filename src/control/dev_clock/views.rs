//! The JSON types of the development clock.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    control::{ControlError, ControlResult},
    model::Timestamp,
};

const MAX_ADVANCE: Duration = Duration::from_hours(100 * 365 * 24);

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ClockMode {
    /// Every schedule, delay and retry that becomes due runs, in order.
    #[default]
    Run,
    /// As if the gateway had been down.
    Jump,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ClockInput {
    pub to: Option<Timestamp>,
    pub advance_seconds: Option<f64>,
    #[serde(default)]
    pub mode: ClockMode,
}

impl ClockInput {
    pub(super) fn resolve_target(&self, now: Timestamp) -> ControlResult<Timestamp> {
        let (path, target) = match (self.to, self.advance_seconds) {
            (Some(to), None) => ("to", Some(to)),
            (None, Some(seconds)) => (
                "advanceSeconds",
                Duration::try_from_secs_f64(seconds).ok().map(|duration| now + duration),
            ),
            _ => return Err(ControlError::invalid("", "give either to or advanceSeconds")),
        };
        let target = target.filter(|target| (now..=now + MAX_ADVANCE).contains(target));
        target.ok_or_else(|| {
            ControlError::invalid(
                path,
                format!("the clock shows {now}, and moves only forward, by 100 years at most"),
            )
        })
    }
}
