//! The report of a deploy: how two manifests differ, and what follows from the new one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::{
    cron::Recurrence,
    model::{JobKind, Manifest, ScheduleSpec, Timestamp},
};

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    pub added: Vec<ChangedJob>,
    pub changed: Vec<ChangedJob>,
    pub removed: Vec<ChangedJob>,
    /// Pending jobs that failed because their queue or schedule was removed.
    pub failed_jobs: i64,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ChangedJob {
    pub kind: JobKind,
    pub name: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub fields: Vec<ChangedField>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ChangedField {
    pub field: String,
    pub from: Value,
    pub to: Value,
}

impl Changes {
    pub fn from_manifests(old: &Manifest, new: &Manifest) -> Self {
        let mut changes = Self::default();
        let mut old = serialize_specs(old);
        for ((kind, name), fields) in serialize_specs(new) {
            let Some(before) = old.remove(&(kind, name)) else {
                changes.added.push(ChangedJob { kind, name: name.into(), fields: Vec::new() });
                continue;
            };
            let differing = fields
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(field, to)| before[field] != **to);
            let fields: Vec<_> = differing
                .map(|(field, to)| ChangedField {
                    field: field.clone(),
                    from: before[field].clone(),
                    to: to.clone(),
                })
                .collect();
            if !fields.is_empty() {
                changes.changed.push(ChangedJob { kind, name: name.into(), fields });
            }
        }
        changes.removed = old
            .into_keys()
            .map(|(kind, name)| ChangedJob { kind, name: name.into(), fields: Vec::new() })
            .collect();
        changes
    }
}

fn serialize_specs(manifest: &Manifest) -> BTreeMap<(JobKind, &str), Value> {
    let schedules = manifest
        .schedules
        .iter()
        .map(|spec| ((JobKind::Schedule, spec.name.as_str()), json!(spec)));
    schedules
        .chain(
            manifest.queues.iter().map(|spec| ((JobKind::Queue, spec.name.as_str()), json!(spec))),
        )
        .collect()
}

/// A schedule's next time as the manifest has it. An admin may have overridden it in a portal.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NextRun {
    pub name: String,
    pub cron: String,
    pub in_words: String,
    pub time_zone: String,
    pub next_run_at: Option<Timestamp>,
}

impl NextRun {
    pub fn from_spec(spec: &ScheduleSpec, now: Timestamp) -> Option<Self> {
        let recurrence = Recurrence::new(&spec.cron, &spec.time_zone, spec.dst_gap).ok()?;
        Some(Self {
            name: spec.name.clone(),
            cron: spec.cron.clone(),
            in_words: recurrence.describe(),
            time_zone: spec.time_zone.clone(),
            next_run_at: recurrence.next_after(now),
        })
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct UnapprovedService {
    pub name: String,
    /// How many installations have yet to approve it.
    pub installations: i64,
}
