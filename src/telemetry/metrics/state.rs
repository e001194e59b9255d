//! Gauges, which are rebuilt for each scrape from what the gateway knows at that moment.

use std::{
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use foldhash::HashMap;
use prometheus_client::{
    metrics::{
        family::Family,
        gauge::{ConstGauge, Gauge},
        info::Info,
    },
    registry::Registry,
};

use super::{JobMetrics, job_types::Labels, register};
use crate::model::{Backlog, Installation, JobTypeId, QueueRef, TenantQueue, Timestamp};

pub struct GatewayState {
    pub ready: bool,
    pub shards: usize,
    pub database_up: bool,
    pub zone_data: String,
    pub oldest_transaction: Option<Duration>,
    pub backlog_age: Option<Duration>,
}

impl GatewayState {
    pub(super) fn register(self, registry: &mut Registry) {
        let mut gauge = |name: &str, help: &str, value: Option<f64>| {
            if let Some(value) = value {
                registry.register(name, help, ConstGauge::new(value));
            }
        };
        gauge("ready", "Whether /readyz responds with 200", Some(self.ready.into()));
        gauge("shards_owned", "This gateway's shards, of 256", Some(self.shards as f64));
        gauge("database_up", "Whether the database responds", Some(self.database_up.into()));
        gauge(
            "database_oldest_transaction_seconds",
            "Age of the oldest transaction or snapshot that blocks vacuum",
            self.oldest_transaction.map(|age| age.as_secs_f64()),
        );
        gauge(
            "survey_age_seconds",
            "Age of the figures for pending and running jobs",
            self.backlog_age.map(|age| age.as_secs_f64()),
        );
        let build = [("version", env!("CARGO_PKG_VERSION").into()), ("zone_data", self.zone_data)];
        registry.register("build", "The program and its time zone rules", Info::new(build));
    }
}

/// The live jobs of the whole cluster, summed over each job type's installations.
pub struct Backlogs {
    at: Timestamp,
    by_type: HashMap<JobTypeId, BacklogTotal>,
}

struct BacklogTotal {
    any_queue: QueueRef,
    backlog: Backlog,
    open_circuit_count: i64,
}

impl Backlogs {
    /// `at` is when the jobs were counted.
    pub fn new(at: Timestamp) -> Self {
        Self { at, by_type: HashMap::default() }
    }

    /// Gives the queue's job type its series, even if it has no job.
    pub fn declare(&mut self, installation: &Arc<Installation>, queue: &TenantQueue) {
        self.get_or_insert_total(installation, queue);
    }

    fn get_or_insert_total(
        &mut self,
        installation: &Arc<Installation>,
        queue: &TenantQueue,
    ) -> &mut BacklogTotal {
        self.by_type.entry(queue.type_id).or_insert_with(|| BacklogTotal {
            any_queue: QueueRef::new(installation, queue),
            backlog: Backlog::default(),
            open_circuit_count: 0,
        })
    }

    pub fn add(&mut self, queue: QueueRef, mut backlog: Backlog, is_circuit_open: bool) {
        // A job that someone has paused is not overdue.
        backlog.oldest_due.take_if(|_| queue.paused || !queue.installation.is_delivering());
        let sum = self.get_or_insert_total(&queue.installation, &queue.queue);
        sum.backlog.add(backlog);
        sum.open_circuit_count += i64::from(is_circuit_open);
    }

    pub(super) fn register(self, registry: &mut Registry, jobs: &JobMetrics) {
        let mut gauge = |name, help| {
            register(registry, name, help, Family::<Labels, Gauge<f64, AtomicU64>>::default())
        };
        let pending = gauge("jobs_pending", "Jobs that wait, whether due or not");
        let running = gauge("jobs_running", "Jobs that a gateway has claimed");
        let oldest = gauge("oldest_due_job_seconds", "How long the oldest due job has waited");
        let open_circuits =
            gauge("queues_held", "Installations in which the queue's circuit is open");
        for sum in self.by_type.into_values() {
            // Several job types may share the labels.
            let labels = jobs.labels(&sum.any_queue);
            pending.get_or_create(&labels).inc_by(sum.backlog.pending as f64);
            running.get_or_create(&labels).inc_by(sum.backlog.running as f64);
            open_circuits.get_or_create(&labels).inc_by(sum.open_circuit_count as f64);
            let waited = self.at.since(sum.backlog.oldest_due.unwrap_or(self.at));
            let oldest = oldest.get_or_create(&labels);
            oldest.set(oldest.get().max(waited.as_secs_f64()));
        }
    }
}
