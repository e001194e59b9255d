//! How long the database takes over the statements of the gateway's loops.

use std::time::Duration;

use prometheus_client::{
    metrics::{counter::Counter, family::Family, histogram::Histogram},
    registry::Registry,
};

use super::register;

const BUCKETS: [f64; 12] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1., 2.5, 10.];

type ByTask<M> = Family<[(&'static str, &'static str); 1], M>;

pub struct DatabaseMetrics {
    durations: ByTask<Histogram>,
    errors: ByTask<Counter>,
}

/// The series of one task.
pub struct StatementMetrics {
    durations: Histogram,
    errors: Counter,
}

impl DatabaseMetrics {
    pub(super) fn new(registry: &mut Registry) -> Self {
        Self {
            durations: register(
                registry,
                "database_statement_seconds",
                "Duration of a statement, with its commit",
                ByTask::new_with_constructor(|| Histogram::new(BUCKETS)),
            ),
            errors: register(
                registry,
                "database_errors",
                "Statements that failed, or found no connection",
                ByTask::default(),
            ),
        }
    }

    pub fn for_task(&self, task: &'static str) -> StatementMetrics {
        let labels = [("task", task)];
        StatementMetrics {
            durations: self.durations.get_or_create_owned(&labels),
            errors: self.errors.get_or_create_owned(&labels),
        }
    }
}

impl StatementMetrics {
    pub fn record_statement(&self, duration: Duration, failed: bool) {
        self.durations.observe(duration.as_secs_f64());
        if failed {
            self.errors.inc();
        }
    }
}
