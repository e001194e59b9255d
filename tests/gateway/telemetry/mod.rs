//! Metrics, logs and traces.

mod database;
mod logs;
mod metrics;
mod scrape;
mod traces;

use serde_json::json;

use crate::harness::*;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const PARENT_SPAN: &str = "00f067aa0ba902b7";

fn build_traceparent(flags: &str) -> String {
    format!("00-{TRACE}-{PARENT_SPAN}-{flags}")
}

/// The queue `work`, on a gateway with these variables set.
async fn create_context_with_env(variables: &[(&str, &str)], mode: &str) -> TestContext {
    let database = Database::new().await;
    let mut command = build_gateway_command(mode, &database);
    let gateway = Gateway::start(command.envs(variables.iter().copied())).await;
    let manifest = build_manifest(json!({ "queues": [{ "name": "work" }] }));
    TestContext::with_deployment(database, gateway, json!({ "manifest": manifest })).await
}
