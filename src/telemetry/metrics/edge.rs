//! The edge's traffic. No label comes from a request, since anyone can send one.

use std::time::Duration;

use http::StatusCode;
use prometheus_client::{
    metrics::{counter::Counter, family::Family, histogram::Histogram},
    registry::Registry,
};

use super::register;

const BUCKETS: [f64; 12] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1., 2.5, 10., 60.];
const CLASSES: [&str; 5] = ["1xx", "2xx", "3xx", "4xx", "5xx"];

#[derive(Clone, Copy)]
pub enum Responder {
    App,
    Gateway,
}

pub struct EdgeMetrics {
    /// Indexed by responder, then by status class.
    responses: [[Counter; 5]; 2],
    durations: Histogram,
}

impl EdgeMetrics {
    pub(super) fn new(registry: &mut Registry) -> Self {
        let responses: Family<[(&str, &str); 2], Counter> = register(
            registry,
            "edge_requests",
            "Requests that the edge responded to",
            Family::default(),
        );
        Self {
            responses: ["app", "gateway"].map(|responder| {
                CLASSES.map(|class| {
                    responses.get_or_create_owned(&[("answered_by", responder), ("status", class)])
                })
            }),
            durations: register(
                registry,
                "edge_answer_seconds",
                "Time from a request's head to its response's head",
                Histogram::new(BUCKETS),
            ),
        }
    }

    pub fn record_response(&self, responder: Responder, status: StatusCode, duration: Duration) {
        // An app may respond with any status up to 999.
        let class = usize::from(status.as_u16() / 100).clamp(1, CLASSES.len()) - 1;
        self.responses[responder as usize][class].inc();
        self.durations.observe(duration.as_secs_f64());
    }
}
