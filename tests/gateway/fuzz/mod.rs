//! Mutated copies of valid inputs, fed to each of onegate's own parsers.
//!
//! `PROPTEST_CASES` lengthens a run, and `PROPTEST_RNG_SEED` gives it other inputs.

mod context;
mod cron;
mod end_to_end;
mod enqueue;
mod manifest;
mod mutate;
mod paths;
mod responses;

use std::sync::Arc;

use onegate::{model::*, protocol::enqueue::EnqueueParser};
use proptest::test_runner::{Config, RngSeed};

use crate::edge::helpers::EdgeSetup;

pub fn build_seeded_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// For an installation with the one queue `work`.
fn build_parser() -> EnqueueParser {
    let rules = Arc::new(QueueRules::with_defaults(JobKind::Queue, "work"));
    let queue =
        TenantQueue { id: QueueId(1), type_id: JobTypeId(1), paused: false, removed: false, rules };
    let installation = EdgeSetup::default().build_installation(([127, 0, 0, 1], 0).into());
    EnqueueParser {
        installation: Arc::new(Installation { queues: vec![queue], ..installation }),
        now: "2027-01-04T09:00:00Z".parse().unwrap(),
    }
}

/// Asserts that `message` is not empty, is short and has no control characters.
#[track_caller]
fn assert_readable(message: &str) {
    assert!((1..1000).contains(&message.chars().count()), "{} bytes", message.len());
    assert!(!message.contains(char::is_control), "{message:?}");
}
