//! The invariants that must hold under every fault.

use std::{
    collections::HashMap,
    hash::Hash,
    ops::RangeInclusive,
    time::{Duration, Instant},
};

use onegate::model::{AttemptOutcome, JobStatus};
use uuid::Uuid;

use super::{
    app::{Delivery, INSTALLATION_CONCURRENCY, JobName, QUEUE_CONCURRENCY, STARTS_PER_SECOND},
    observations::{Observations, ReportedJob},
};

struct Checker<'a> {
    observations: &'a Observations,
    jobs: HashMap<Uuid, &'a ReportedJob>,
    /// From one lease before each loss of a gateway until one lease after it. Only a request that
    /// arrives within such a window may be interrupted.
    loss_windows: Vec<RangeInclusive<Instant>>,
    violations: Vec<String>,
}

macro_rules! rule {
    ($checker:ident, $is_satisfied:expr, $($message:tt)+) => {
        if !$is_satisfied {
            $checker.violations.push(format!($($message)+));
        }
    };
}

pub fn find_violations(observations: &Observations, lease: Duration) -> Vec<String> {
    let losses = observations.faults.iter().filter(|injected| injected.is_gateway_loss(lease));
    let mut checker = Checker {
        observations,
        jobs: observations.jobs.iter().map(|job| (job.id, job)).collect(),
        loss_windows: losses.map(|loss| loss.started_at - lease..=loss.ended_at + lease).collect(),
        violations: Vec::new(),
    };
    checker.check_accepted_jobs_end();
    checker.check_ended_jobs_are_immutable();
    checker.check_one_job_per_due_time();
    let deliveries = group_by(&observations.deliveries, |delivery| delivery.id);
    for job in &observations.jobs {
        let deliveries = deliveries.get(&job.id).map_or(&[][..], Vec::as_slice);
        checker.check_delivery(job, deliveries);
        checker.check_repeats(job, deliveries);
    }
    // Stricter than "while no gateway is lost": only the lost gateway's own requests are exempt.
    let uninterrupted = observations.deliveries.iter().filter(|d| !checker.was_interrupted(d));
    let uninterrupted: Vec<_> = uninterrupted.filter(|d| d.job_name != JobName::Minutely).collect();
    for tenant_deliveries in group_by(uninterrupted, |delivery| delivery.portal).values() {
        checker.check_limits(tenant_deliveries);
        checker.check_order(tenant_deliveries);
    }
    checker.violations
}

fn group_by<'a, T, K: Hash + Eq>(
    items: impl IntoIterator<Item = &'a T>,
    key: impl Fn(&T) -> K,
) -> HashMap<K, Vec<&'a T>> {
    let mut groups: HashMap<K, Vec<&T>> = HashMap::new();
    items.into_iter().for_each(|item| groups.entry(key(item)).or_default().push(item));
    groups
}

fn filter_by_queue<'a>(deliveries: &[&'a Delivery], job_name: JobName) -> Vec<&'a Delivery> {
    deliveries.iter().copied().filter(|delivery| delivery.job_name == job_name).collect()
}

fn get_max_in_flight(deliveries: &[&Delivery]) -> usize {
    let spans = deliveries.iter().filter_map(|d| Some([(d.arrived_at, 1), (d.responded_at?, -1)]));
    let mut changes: Vec<(Instant, isize)> = spans.flatten().collect();
    changes.sort_unstable();
    let levels = changes.into_iter().scan(0, |level, (_, change)| {
        *level += change;
        Some(*level)
    });
    levels.max().unwrap_or(0) as usize
}

impl Checker<'_> {
    /// How each attempt ended, by its number.
    fn get_history(&self, job: Uuid) -> Vec<(usize, AttemptOutcome)> {
        match self.observations.histories.get(&job) {
            Some(history) => history.iter().map(|a| (a.attempt as usize, a.outcome)).collect(),
            None => vec![(1, AttemptOutcome::Done)],
        }
    }

    fn was_interrupted(&self, delivery: &Delivery) -> bool {
        self.get_history(delivery.id).contains(&(delivery.attempt, AttemptOutcome::Interrupted))
    }

    fn is_in_loss_window(&self, at: Instant) -> bool {
        self.loss_windows.iter().any(|window| window.contains(&at))
    }

    fn check_accepted_jobs_end(&mut self) {
        let Observations { acknowledgements, jobs, deliveries, .. } = self.observations;
        for id in
            acknowledgements.accepted.iter().chain(deliveries.iter().map(|delivery| &delivery.id))
        {
            rule!(self, self.jobs.contains_key(id), "lost: {id}");
        }
        for job in jobs {
            rule!(self, job.status.has_ended(), "stranded: {job:?}");
        }
    }

    fn check_ended_jobs_are_immutable(&mut self) {
        let Observations { acknowledgements, jobs, samples, .. } = self.observations;
        rule!(self, self.jobs.len() == jobs.len(), "a job is listed twice");
        for seen in samples {
            let now = self.jobs.get(&seen.id).copied();
            rule!(self, now == Some(seen), "changed after its end: {seen:?} became {now:?}");
        }
        for id in &acknowledgements.cancelled {
            let status = self.jobs.get(id).map(|job| job.status);
            rule!(self, status == Some(JobStatus::Cancelled), "cancelled, but {status:?}: {id}");
        }
    }

    fn check_one_job_per_due_time(&mut self) {
        let runs = self.observations.jobs.iter().filter(|job| job.job_name == JobName::Minutely);
        let schedules = group_by(runs, |job| job.portal_id);
        rule!(self, !schedules.is_empty(), "no schedule ever ran");
        for mut runs in schedules.into_values() {
            runs.sort_by_key(|run| run.scheduled_time);
            for pair in runs.windows(2) {
                let gap = pair[1].scheduled_time.since(pair[0].scheduled_time).as_secs();
                rule!(self, gap > 0, "two jobs for one due time: {pair:?}");
                let was_skipped = pair[0].status == JobStatus::Skipped;
                let is_allowed = was_skipped && !self.loss_windows.is_empty();
                rule!(
                    self,
                    is_allowed || (gap <= 60 && !was_skipped),
                    "a missed due time: {pair:?}"
                );
            }
        }
        for run in self.observations.deliveries.iter().filter(|d| d.job_name == JobName::Minutely) {
            rule!(self, run.started_at >= run.scheduled_time, "early: {run:?}");
        }
    }

    fn check_delivery(&mut self, job: &ReportedJob, deliveries: &[&Delivery]) {
        let is_satisfied = match (job.status, job.job_name) {
            (JobStatus::Done, _) => deliveries.iter().any(|delivery| {
                delivery.attempt == job.attempts
                    && delivery.responded_at.is_some()
                    && !delivery.should_fail()
            }),
            // Cancelled while it waited after an interruption, if at all.
            (JobStatus::Cancelled | JobStatus::Skipped, _) => {
                deliveries.iter().all(|delivery| self.was_interrupted(delivery))
            }
            (JobStatus::Failed, JobName::Once) => !self.loss_windows.is_empty(),
            // The app never fails a job permanently. Other statuses are reported as stranded.
            (status, _) => status != JobStatus::Failed,
        };
        rule!(self, is_satisfied, "not delivered as reported: {job:?} {deliveries:?}");
    }

    fn check_repeats(&mut self, job: &ReportedJob, deliveries: &[&Delivery]) {
        rule!(self, job.job_name != JobName::Once || deliveries.len() <= 1, "sent twice: {job:?}");
        let history = self.get_history(job.id);
        let in_sequence = history.iter().zip(1..).all(|((number, _), index)| *number == index);
        rule!(self, in_sequence, "an attempt has two outcomes: {job:?} {history:?}");
        let interrupted =
            history.iter().any(|(_, outcome)| *outcome == AttemptOutcome::Interrupted);
        rule!(
            self,
            !interrupted || !self.loss_windows.is_empty(),
            "interrupted by nothing: {job:?}"
        );

        for (index, delivery) in deliveries.iter().enumerate() {
            let is_only = deliveries[..index].iter().all(|other| other.attempt != delivery.attempt);
            let has_cause = match history.iter().find(|(number, _)| *number == delivery.attempt) {
                Some((_, AttemptOutcome::Done)) => delivery.attempt == job.attempts,
                Some((_, AttemptOutcome::Error)) if delivery.should_fail() => true,
                Some(_) => self.is_in_loss_window(delivery.arrived_at),
                None => !job.status.has_ended(),
            };
            rule!(self, is_only && has_cause, "repeated without cause: {delivery:?} {history:?}");
        }
    }

    fn check_limits(&mut self, tenant_deliveries: &[&Delivery]) {
        let max_in_flight = get_max_in_flight(tenant_deliveries);
        rule!(
            self,
            max_in_flight <= INSTALLATION_CONCURRENCY,
            "{max_in_flight} in flight for one installation"
        );
        let max_in_flight =
            get_max_in_flight(&filter_by_queue(tenant_deliveries, JobName::Limited));
        rule!(self, max_in_flight <= QUEUE_CONCURRENCY, "{max_in_flight} in flight for one queue");

        let mut starts: Vec<_> = filter_by_queue(tenant_deliveries, JobName::Throttled)
            .iter()
            .map(|d| d.started_at)
            .collect();
        starts.sort();
        // A tolerance of two: the clock may jump between a start and its timestamp, and a handover is not exact.
        for starts in starts.windows(STARTS_PER_SECOND as usize + 3) {
            let span = starts[starts.len() - 1].since(starts[0]);
            rule!(self, span >= Duration::from_secs(1), "over the rate limit: {starts:?}");
        }
    }

    fn check_order(&mut self, tenant_deliveries: &[&Delivery]) {
        let body = |delivery: &Delivery| delivery.body.unwrap_or_default();
        for key_deliveries in
            group_by(filter_by_queue(tenant_deliveries, JobName::Ordered), |d| body(d).order_key)
                .values()
        {
            for pair in key_deliveries.windows(2) {
                let [earlier, later] = [pair[0], pair[1]].map(|d| (body(d).index, d.attempt));
                let is_sequential = pair[0]
                    .responded_at
                    .is_none_or(|responded_at| responded_at <= pair[1].arrived_at);
                rule!(self, earlier < later && is_sequential, "out of order: {pair:?}");
            }
        }
    }
}
