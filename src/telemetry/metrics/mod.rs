//! What this process has counted, for Prometheus. `docs/monitoring.md` explains each metric.
//!
//! Like the log, there is one set for the process, so that it need not be passed to each component.
//! Counting allocates nothing: every series is looked up once and then kept.

mod database;
mod edge;
mod job_types;
mod jobs;
mod state;

use std::sync::LazyLock;

pub use database::{DatabaseMetrics, StatementMetrics};
pub use edge::{EdgeMetrics, Responder};
pub use jobs::JobMetrics;
pub use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
use prometheus_client::{encoding::prometheus_text, registry::Registry};
pub use state::{Backlogs, GatewayState};

const PREFIX: &str = "onegate";

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub struct Metrics {
    pub jobs: JobMetrics,
    pub database: DatabaseMetrics,
    pub edge: EdgeMetrics,
    /// The metrics whose labels name tenants' apps and jobs.
    job_registry: Registry,
    gateway_registry: Registry,
}

impl Metrics {
    fn new() -> Self {
        let [mut job_registry, mut gateway_registry] = [PREFIX; 2].map(Registry::with_prefix);
        Self {
            jobs: JobMetrics::new(&mut job_registry),
            database: DatabaseMetrics::new(&mut gateway_registry),
            edge: EdgeMetrics::new(&mut gateway_registry),
            job_registry,
            gateway_registry,
        }
    }

    /// Without `backlogs`, everything about jobs is left out.
    pub fn to_text(&self, state: GatewayState, backlogs: Option<Backlogs>) -> String {
        let mut gauges = Registry::with_prefix(PREFIX);
        state.register(&mut gauges);
        let job_registry = backlogs.map(|backlogs| {
            backlogs.register(&mut gauges, &self.jobs);
            &self.job_registry
        });
        let mut page = String::new();
        for registry in [&gauges, &self.gateway_registry].into_iter().chain(job_registry) {
            // Writing to a string cannot fail.
            _ = prometheus_text::encode(&mut page, registry);
        }
        page
    }
}

/// Registers a metric, and returns a handle on it.
fn register<M: prometheus_client::registry::Metric + Clone>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    metric: M,
) -> M {
    registry.register(name, help, metric.clone());
    metric
}
