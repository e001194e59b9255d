//! Helpers for the cluster tests.

mod proxy;
mod response_gate;

pub use proxy::*;
pub use response_gate::*;
use serde_json::{Value, json};

use crate::harness::*;

/// A manifest's `jobs` section with the one queue `work`.
pub fn build_work_queue(mut settings: Value) -> Value {
    settings["name"] = json!("work");
    json!({ "queues": [settings] })
}

/// `count` jobs whose bodies count from 0.
pub fn build_numbered_jobs(queue: &str, count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(move |n| json!({ "queue": queue, "body": n }))
}

pub fn build_portal_keys(count: usize) -> Vec<String> {
    (0..count).map(|n| format!("portal-{n}")).collect()
}

pub async fn create_context_in_portals(portals: &[String], jobs: Value) -> TestContext {
    let database = Database::new().await;
    let gateway = Gateway::start_dev(&database).await;
    TestContext::with_deployment(
        database,
        gateway,
        json!({ "manifest": build_manifest(jobs), "portals": portals }),
    )
    .await
}

pub async fn set_concurrency(api: &Api, portal: &str, concurrency: usize) {
    let limits = json!({ "limits": { "concurrency": concurrency } });
    api.put(&format!("{ENVIRONMENT}/portals/{portal}"), limits).await.ok();
}

/// Waits until the gateways that own any shards have that many each, fewest first.
pub async fn wait_for_shard_counts(api: &Api, expected: &[u64]) {
    wait_until(&format!("the shards are shared as {expected:?}"), async || {
        let listed = api.get("/gateways").await.json;
        let shard_counts =
            listed["gateways"].as_array()?.iter().filter_map(|g| g["shards"].as_u64());
        let mut shard_counts: Vec<_> = shard_counts.filter(|share| *share > 0).collect();
        shard_counts.sort();
        (shard_counts == expected).then_some(())
    })
    .await;
}

/// Starts a second gateway, and waits until it has its half of the shards.
pub async fn start_second_gateway(context: &TestContext) -> Gateway {
    let second = Gateway::start_dev(&context.database).await;
    wait_for_shard_counts(&second.api, &[128, 128]).await;
    second
}

/// Enqueues half of the jobs through each gateway, so that one half has to reach the owner.
pub async fn enqueue_on_both(
    context: &TestContext,
    second: &Gateway,
    jobs: impl Iterator<Item = Value>,
) -> Vec<String> {
    let mut jobs: Vec<_> = jobs.collect();
    let rest = jobs.split_off(jobs.len() / 2);
    let mut ids = context.as_app().enqueue_batch(jobs).await;
    ids.extend(second.api.with_token(&context.app_token).enqueue_batch(rest).await);
    ids
}

/// The status of `/healthz` or `/readyz`.
pub async fn get_probe_status(api: &Api, route: &str) -> u16 {
    build_http_client().get(format!("{}{route}", api.url)).send().await.unwrap().status().as_u16()
}

pub async fn wait_for_readiness(api: &Api, status: u16) {
    let has_status = async || (get_probe_status(api, "/readyz").await == status).then_some(());
    wait_until(&format!("/readyz returns {status}"), has_status).await;
}

/// How each of a job's attempts ended.
pub fn list_outcomes(job: &Value) -> Vec<&str> {
    let history = job["history"].as_array().unwrap();
    history.iter().map(|attempt| attempt["outcome"].as_str().unwrap()).collect()
}

pub fn parse_time(value: &Value) -> onegate::model::Timestamp {
    expect_string(value).parse().unwrap()
}
