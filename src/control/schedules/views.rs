//! The JSON types of schedules.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::queries::ScheduleRow;
use crate::{
    control::json_fields::{deserialize_nullable, to_raw_json},
    model::{CatchUp, Description, DstGap, JobId, JobPolicy, JobStatus, Manifest, Timestamp},
};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ScheduleSource {
    Manifest,
    /// Created by an admin. Deploys do not change it.
    Api,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScheduleView {
    pub name: String,
    pub description: Option<Description>,
    pub source: ScheduleSource,
    pub cron: String,
    pub in_words: String,
    pub time_zone: String,
    /// Whether an admin has replaced the cron or the zone.
    pub overridden: bool,
    pub enabled: bool,
    pub catch_up: CatchUp,
    pub dst_gap: DstGap,
    #[serde(flatten)]
    pub policy: JobPolicy,
    pub queue: Option<String>,
    #[schema(value_type = Value)]
    pub body: Box<RawValue>,
    pub next_run_at: Option<Timestamp>,
    pub running_job: Option<JobId>,
    /// Until then the last run's handler may still be running, so no other starts.
    pub held_until: Option<Timestamp>,
    pub last_run_at: Option<Timestamp>,
    pub last_status: Option<JobStatus>,
    pub consecutive_failures: i32,
    #[serde(skip)]
    pub created: bool,
}

/// Absent fields are unchanged. `null` restores the definition's value.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SchedulePatch {
    #[serde(
        default,
        deserialize_with = "deserialize_nullable",
        skip_serializing_if = "Option::is_none"
    )]
    pub enabled: Option<Option<bool>>,
    #[serde(
        default,
        deserialize_with = "deserialize_nullable",
        skip_serializing_if = "Option::is_none"
    )]
    pub cron: Option<Option<String>>,
    #[serde(
        default,
        deserialize_with = "deserialize_nullable",
        skip_serializing_if = "Option::is_none"
    )]
    pub time_zone: Option<Option<String>>,
}

/// A manifest's fields for a schedule, and optionally a `body` and a `queue` whose handler gets the request.
#[derive(Deserialize, ToSchema)]
#[schema(value_type = Object)]
pub struct OwnScheduleInput(pub(super) BTreeMap<String, Box<RawValue>>);

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RunInput {
    /// Replaces the schedule's body for this run.
    #[schema(value_type = Option<Value>)]
    pub body: Option<Box<RawValue>>,
}

impl ScheduleView {
    /// Returns `None` if `manifest` is older than the row and lacks its definition.
    pub(super) fn new(row: ScheduleRow, manifest: &Manifest, now: Timestamp) -> Option<Self> {
        let (source, spec) = match row.own_spec {
            Some(spec) => (ScheduleSource::Api, spec.0),
            None => (ScheduleSource::Manifest, super::find_spec(manifest, &row.name)?.clone()),
        };
        let recurrence = row.plan.timing.recurrence();
        Some(Self {
            name: row.name,
            description: spec.description,
            source,
            in_words: recurrence.map_or_else(|error| error.to_string(), |valid| valid.describe()),
            cron: row.plan.timing.cron,
            time_zone: row.plan.timing.time_zone,
            overridden: row.overrides.cron_override.is_some()
                || row.overrides.time_zone_override.is_some(),
            enabled: row.overrides.enabled,
            catch_up: spec.catch_up,
            dst_gap: spec.dst_gap,
            policy: spec.policy,
            queue: row.own_queue,
            body: to_raw_json(row.body),
            next_run_at: row.plan.next_run_at,
            running_job: row.running_job,
            held_until: row.cooldown_until.filter(|until| *until > now),
            last_run_at: row.last_run_at,
            last_status: row.last_status,
            consecutive_failures: row.consecutive_failures,
            created: false,
        })
    }
}
