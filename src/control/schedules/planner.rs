//! Computes each schedule's next time from its definition, its overrides and its installation.

use foldhash::HashMap;

use super::{
    find_spec,
    queries::{self, Overrides, Plan, PlanRow},
};
use crate::{
    control::{ControlError, ControlResult, configuration::ConfigChange},
    engine::schedules::Timing,
    model::{CatchUp, DstGap, InstallationId, Manifest, ScheduleSpec, Timestamp},
};

struct Planner<'a> {
    manifest: &'a Manifest,
    now: Timestamp,
    /// One manifest fans out to many portals, so most schedules share their next time.
    next_time_cache: HashMap<(Timing, Timestamp), Option<Timestamp>>,
}

impl Planner<'_> {
    fn resolve_timing(
        &self,
        name: &str,
        own_spec: Option<&ScheduleSpec>,
        overrides: Option<&Overrides>,
    ) -> Option<Timing> {
        let spec = own_spec.or_else(|| find_spec(self.manifest, name))?;
        let cron = overrides.and_then(|overrides| overrides.cron_override.as_ref());
        let time_zone = overrides.and_then(|overrides| overrides.time_zone_override.as_ref());
        Some(Timing {
            cron: cron.unwrap_or(&spec.cron).clone(),
            time_zone: time_zone.unwrap_or(&spec.time_zone).clone(),
            runs_in_gap: spec.dst_gap == DstGap::Run,
            catches_up: spec.catch_up == CatchUp::Once,
        })
    }

    fn compute_plan(
        &mut self,
        timing: Timing,
        timed_from: Timestamp,
        enabled: bool,
        delivers: bool,
    ) -> Plan {
        let next_time = *self
            .next_time_cache
            .entry((timing.clone(), timed_from))
            .or_insert_with(|| timing.recurrence().ok()?.next_after(timed_from));
        Plan {
            timing,
            suspended: !delivers,
            timed_from,
            next_run_at: next_time.filter(|_| enabled),
        }
    }

    /// Returns `None` if the stored plan is still correct.
    fn revise_plan(&mut self, row: &PlanRow) -> Option<Plan> {
        let old = &row.plan;
        let timing = self
            .resolve_timing(&row.name, row.own_spec.as_deref(), Some(&row.overrides))
            .unwrap_or_else(|| old.timing.clone());
        let has_same_times =
            timing.cron == old.timing.cron && timing.time_zone == old.timing.time_zone;
        // A DST gap in the past must not become a missed time. An overdue time stays due.
        let changes_gaps =
            timing.runs_in_gap != old.timing.runs_in_gap && old.next_run_at > Some(self.now);
        let timed_from = if has_same_times && !changes_gaps {
            old.timed_from
        } else {
            // Never backwards, or a gateway whose clock lags would plan a time that has just fired.
            self.now.max(old.timed_from)
        };
        let plan = self.compute_plan(timing, timed_from, row.overrides.enabled, row.delivers);
        (plan != *old).then_some(plan)
    }
}

/// Call after any write that affects the schedules of `installations`, which share `manifest`.
pub(in crate::control) async fn plan_schedules(
    change: &mut ConfigChange,
    manifest: &Manifest,
    installations: &[InstallationId],
) -> ControlResult<()> {
    let ConfigChange { transaction, changed_ids, now, .. } = change;
    let mut planner = Planner { manifest, now: *now, next_time_cache: HashMap::default() };
    // Only outdated rows are locked, so a lock on any other schedule cannot delay this change.
    // A concurrent firing keeps a correct plan correct.
    let rows = queries::list_plans(transaction, installations).await?;
    let outdated = rows.into_iter().filter(|row| planner.revise_plan(row).is_some());
    let outdated: Vec<_> = outdated.map(|row| row.queue_id).collect();
    let mut plans = Vec::new();
    if !outdated.is_empty() {
        for row in queries::lock_plans(transaction, &outdated).await? {
            plans.extend(planner.revise_plan(&row).map(|plan| (row.queue_id, plan)));
        }
    }
    for new in queries::list_unplanned_schedules(transaction, installations).await? {
        let timing = planner.resolve_timing(&new.name, new.own_spec.as_deref(), None);
        let timing = timing.ok_or(ControlError::NotFound("schedule"))?;
        plans.push((new.id, planner.compute_plan(timing, *now, true, new.delivers)));
    }
    if !plans.is_empty() {
        queries::upsert_plans(transaction, &plans).await?;
    }
    changed_ids.installations.extend(installations);
    Ok(())
}
