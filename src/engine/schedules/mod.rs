//! Turns the due times of this node's schedules into jobs.
//!
//! A schedule that is running, in its cooldown or suspended is not due, and its next time does not
//! move. Afterwards the catch-up rule treats the delay as it would an outage.

mod queries;

use std::time::{Duration, Instant};

use foldhash::HashMap;
pub use queries::{Timing, run_schedule_if_idle};

use self::queries::{DueSchedule, Firing};
use super::dispatch::Dispatcher;
use crate::{
    cron::{self, CronError, Missed},
    db::{DbResult, DedicatedConnection},
    model::{
        ClaimToken, ClaimedJob, EnvironmentId, JobId, QueueId, QueueRef, Shard, Timestamp, Trigger,
    },
};

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
const BATCH_SIZE: usize = 1000;
/// Bounds the delay when another gateway frees a schedule of this one's.
const MAX_SLEEP: Duration = Duration::from_millis(500);
/// After a batch in which every schedule was locked or had changed.
const CONFLICT_BACKOFF: Duration = Duration::from_millis(20);
const CAPACITY_POLL_INTERVAL: Duration = Duration::from_millis(2);
/// How often, during a burst, the due schedules of other environments go first. Each pass reads past the burst.
const FAIRNESS_PASS_INTERVAL: Duration = Duration::from_millis(750);
const MAX_SKIPPED_ENVIRONMENTS: usize = 4;

pub(super) struct Scheduler {
    dispatcher: Dispatcher,
    connection: DedicatedConnection,
    /// Set while more than a batch is due.
    next_fairness_pass: Option<Instant>,
}

impl Scheduler {
    pub fn new(dispatcher: Dispatcher) -> Self {
        let connection = dispatcher
            .context
            .database
            .dedicate_connection(STATEMENT_TIMEOUT)
            .with_metrics("schedule");
        Self { dispatcher, connection, next_fairness_pass: None }
    }

    pub async fn run(mut self) {
        let context = self.dispatcher.context.clone();
        let mut catalog_changes = context.catalog.subscribe();
        let mut is_due = false;
        loop {
            let wake_at = self.run_once(is_due).await.unwrap_or_else(|error| {
                tracing::debug!(%error, "cannot fire schedules");
                context.clock.now() + MAX_SLEEP
            });
            is_due = tokio::select! {
                biased;
                () = context.clock.sleep_until(wake_at) => true,
                () = context.signals.check_schedules.notified() => false,
                Ok(()) = catalog_changes.changed() => false,
            };
        }
    }

    fn now(&self) -> Timestamp {
        self.dispatcher.context.clock.now()
    }

    /// Fires one batch if `is_due`, and returns when to run again.
    async fn run_once(&mut self, is_due: bool) -> DbResult<Timestamp> {
        let (shards, now) = (self.dispatcher.list_owned_shards(), self.now());
        if is_due {
            let due =
                queries::list_due_schedules(&mut self.connection, &shards, now, BATCH_SIZE, &[])
                    .await?;
            let bursting = self.find_bursting_environment(&due);
            let is_full = due.len() == BATCH_SIZE;
            let has_progressed = due.is_empty() || self.fire_schedules(due, now).await?;
            match bursting {
                Some(environment) => self.serve_other_environments(&shards, environment).await?,
                None => self.next_fairness_pass = None,
            }
            if !has_progressed {
                return Ok(self.now() + CONFLICT_BACKOFF);
            }
            if is_full {
                self.wait_for_capacity().await;
                return Ok(now);
            }
        }
        let latest = now + MAX_SLEEP;
        Ok(queries::find_next_fire_time(&mut self.connection, &shards, latest)
            .await?
            .unwrap_or(latest))
    }

    /// The environment that has the most of a full batch.
    fn find_bursting_environment(&self, due: &[DueSchedule]) -> Option<EnvironmentId> {
        const SAMPLE_STEP: usize = 50;
        if due.len() < BATCH_SIZE {
            return None;
        }
        let (catalog, mut counts) =
            (self.dispatcher.context.catalog.read(), HashMap::<_, u32>::default());
        for queue in due
            .iter()
            .step_by(SAMPLE_STEP)
            .filter_map(|schedule| catalog.get_queue(schedule.queue_id))
        {
            *counts.entry(queue.installation.environment.id).or_default() += 1;
        }
        counts.into_iter().max_by_key(|(_, count)| *count).map(|(environment, _)| environment)
    }

    /// Batches go by due time, so without this one app's burst would delay every later schedule.
    async fn serve_other_environments(
        &mut self,
        shards: &[Shard],
        bursting: EnvironmentId,
    ) -> DbResult<()> {
        let next_pass = || Instant::now() + FAIRNESS_PASS_INTERVAL;
        if *self.next_fairness_pass.get_or_insert_with(next_pass) > Instant::now() {
            return Ok(());
        }
        let (mut skipped, mut bursting) = (Vec::new(), Some(bursting));
        while let Some(environment) = bursting.filter(|_| skipped.len() < MAX_SKIPPED_ENVIRONMENTS)
        {
            skipped.push(environment);
            let now = self.now();
            let due = queries::list_due_schedules(
                &mut self.connection,
                shards,
                now,
                BATCH_SIZE,
                &skipped,
            )
            .await?;
            bursting = self.find_bursting_environment(&due);
            if !due.is_empty() {
                self.fire_schedules(due, now).await?;
            }
        }
        self.next_fairness_pass = Some(next_pass());
        Ok(())
    }

    /// A run that finds no capacity has to be claimed later, which doubles its cost.
    async fn wait_for_capacity(&mut self) {
        let started_at = Instant::now();
        let get_timeout = || {
            self.dispatcher
                .update_state(|state, _| state.get_schedule_capacity_timeout(BATCH_SIZE as u64))
        };
        while started_at.elapsed() < get_timeout() {
            tokio::time::sleep(CAPACITY_POLL_INTERVAL).await;
        }
    }

    /// Returns whether any schedule was advanced.
    async fn fire_schedules(&mut self, due: Vec<DueSchedule>, now: Timestamp) -> DbResult<bool> {
        let Self { dispatcher, connection, .. } = self;
        let (mut firings, mut requested, mut bodies) = (Vec::new(), Vec::new(), Vec::new());
        // One manifest fans out to many portals, so most schedules in a batch get the same decision.
        let mut decisions = HashMap::default();
        for DueSchedule { queue_id, revision, timing, next_run_at, body } in due {
            let Some(queue) = dispatcher.context.catalog.read().get_queue(queue_id) else {
                continue;
            };
            let decision =
                decisions.entry((timing, next_run_at)).or_insert_with_key(|(timing, due)| {
                    Ok(timing.recurrence()?.catch_up(timing.catch_up(), *due, now))
                });
            let firing = build_firing(&queue, revision, next_run_at, decision);
            requested.push((queue, u32::from(firing.job_id.is_some())));
            firings.push(firing);
            bodies.push(body);
        }

        let reservation = dispatcher.reserve(requested);
        for (firing, (_, granted)) in firings.iter_mut().zip(&reservation.granted) {
            firing.claimed = *granted > 0;
        }
        let (node, claim) = (dispatcher.context.id, reservation.claim);
        let run_ids: HashMap<QueueId, i64> = match queries::fire_schedules_if_unchanged(
            connection, node, claim, now, &firings,
        )
        .await
        {
            Ok(fired) => fired.into_iter().collect(),
            Err(error) => {
                dispatcher.cancel_reservation(reservation, &error);
                return Err(error);
            }
        };

        let (mut claimed, mut unclaimed) = (Vec::new(), Vec::new());
        for (firing, body) in firings.iter().zip(bodies) {
            let Some(run_id) = run_ids.get(&firing.queue_id) else { continue };
            match build_run(firing, *run_id, body, claim, now) {
                Some(job) if firing.claimed => claimed.push(job),
                Some(job) => unclaimed.push((job.queue_id, job.run_at)),
                None => {}
            }
        }
        dispatcher.commit_reservation(reservation, claimed, unclaimed);
        Ok(!run_ids.is_empty())
    }
}

fn build_firing(
    queue: &QueueRef,
    revision: i64,
    due: Timestamp,
    decision: &Result<cron::Firing, CronError>,
) -> Firing {
    let (run, next_run_at, skipped) = match decision {
        Ok(cron::Firing { run, missed, next }) => {
            (*run, *next, missed.map(|missed| (missed.first, describe_missed_runs(missed))))
        }
        Err(error) => {
            let reason =
                format!("the schedule has stopped, because it is no longer valid: {error}");
            (None, None, Some((due, reason)))
        }
    };
    let (skipped_from, skipped_reason) = skipped.unzip();
    Firing {
        queue_id: queue.id(),
        type_id: queue.type_id,
        revision,
        next_run_at,
        skipped_id: skipped_from.map(|_| JobId::generate()),
        job_id: run.map(|_| JobId::generate()),
        scheduled_at: run,
        claimed: false,
        skipped_from,
        skipped_reason,
    }
}

fn describe_missed_runs(Missed { first, last }: Missed) -> String {
    let times = if first == last {
        format!("the run at {first} was")
    } else {
        format!("the runs from {first} to {last} were")
    };
    format!(
        "{times} missed: no gateway was up, the schedule was paused, or an earlier run had not ended"
    )
}

/// The job that a firing inserted, if it did.
fn build_run(
    firing: &Firing,
    run_id: i64,
    body: String,
    claim: ClaimToken,
    now: Timestamp,
) -> Option<ClaimedJob> {
    Some(ClaimedJob {
        id: firing.job_id?,
        queue_id: firing.queue_id,
        claim,
        run_at: now,
        scheduled_at: firing.scheduled_at?,
        trigger: Trigger::Schedule,
        run_id: Some(run_id),
        row_hint: None,
        counts: Default::default(),
        origin: Default::default(),
        body,
    })
}
