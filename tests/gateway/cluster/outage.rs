//! Gateways that lose their database.

use std::time::Duration;

use serde_json::{Value, json};

use super::support::*;
use crate::harness::*;

/// The context's own `database` does not go through the proxy.
async fn create_proxied_context(database: Database, jobs: Value) -> (TestContext, Proxy) {
    let proxy = Proxy::start_for(&database).await;
    let gateway = Gateway::start_dev(&proxy.database).await;
    (
        TestContext::with_deployment(
            database,
            gateway,
            json!({ "manifest": build_manifest(jobs) }),
        )
        .await,
        proxy,
    )
}

async fn assert_rejects_jobs(context: &TestContext) {
    let response = context.as_app().post("/queues/work/jobs", json!({})).await;
    assert!(response.headers.contains_key("retry-after"));
    assert_eq!(response.expect(503)["code"], "ONE-OUT-E-017");
}

#[tokio::test]
async fn an_outage_longer_than_the_lease_rejects_jobs_and_interrupts_nothing() {
    // Longer than `SHORT_LEASE`: the first gateway must reconnect within one lease of the second.
    let database = Database { lease: Some(Duration::from_secs(5)), ..Database::new().await };
    let (context, proxy) = create_proxied_context(database, build_work_queue(json!({}))).await;
    context.admin().put(INSTALLATION, json!({ "hosts": ["crm.test"] })).await.ok();
    let ends_meanwhile = context.app.block_responses();
    let first = context.as_app().enqueue("work", json!({})).await;
    context.app.wait_for_requests(1).await;
    let ends_afterwards = context.app.block_responses();
    let second = context.as_app().enqueue("work", json!({})).await;
    context.app.wait_for_requests(2).await;
    context.app.respond_with_status(200);
    let other_proxy = Proxy::start_for(&context.database).await;
    let other = Gateway::start_serve(&other_proxy.database).await;

    proxy.set_state(LinkState::Cut);
    other_proxy.set_state(LinkState::Cut);
    wait_for_readiness(context.admin(), 503).await;
    assert_eq!(get_probe_status(context.admin(), "/healthz").await, 200);
    assert_rejects_jobs(&context).await;
    let visit =
        build_http_client().get(&context.gateway.edge_url).header("host", "crm.test").send().await;
    assert_eq!(visit.unwrap().status(), 200);
    ends_meanwhile.cancel();
    let leases = "SELECT count(*) FROM onegate.nodes WHERE lease_until > clock_timestamp()";
    wait_until("both leases have expired", async || {
        tokio::time::sleep(Duration::from_millis(200)).await;
        (context.database.query_count(leases).await == 0).then_some(())
    })
    .await;

    // The first to reconnect takes every shard, but must not mark the other dead.
    other_proxy.set_state(LinkState::Open);
    wait_for_shard_counts(&other.api, &[256]).await;
    let accepted = other.api.with_token(&context.app_token).enqueue("work", json!({})).await;
    other.api.wait_for_job_status(&accepted, "done").await;
    proxy.set_state(LinkState::Open);
    wait_for_readiness(context.admin(), 200).await;
    ends_afterwards.cancel();
    for id in [first, second] {
        assert_eq!(list_outcomes(&other.api.wait_for_job_status(&id, "done").await), ["done"]);
    }
    wait_for_shard_counts(context.admin(), &[128, 128]).await;
    assert_eq!(context.admin().list_jobs("name=work").await.len(), 3);
}

#[tokio::test]
async fn a_link_that_stalls_gives_503_and_not_a_hang() {
    let (context, proxy) =
        create_proxied_context(Database::new().await, build_work_queue(json!({}))).await;
    proxy.set_state(LinkState::Stalled);
    wait_for_readiness(context.admin(), 503).await;
    assert_rejects_jobs(&context).await;

    proxy.set_state(LinkState::Open);
    wait_for_readiness(context.admin(), 200).await;
    let id = context.as_app().enqueue("work", json!({})).await;
    context.admin().wait_for_job_status(&id, "done").await;
}

#[tokio::test]
async fn a_commit_whose_reply_is_lost_neither_loses_nor_repeats_its_job() {
    let (context, proxy) = create_proxied_context(
        Database::new().await,
        build_work_queue(json!({ "delivery": "at-most-once" })),
    )
    .await;
    // The first calls prepare the statements, so that the replies lost below are those of commits.
    context.as_app().enqueue("work", json!({ "orderKey": "warm" })).await;
    context.wait_until_idle().await;

    // A job with an order key has to be claimed; one without is inserted as claimed.
    for (function, order_key, status) in [
        ("enqueue_batch", None, 503),
        ("claim_jobs", Some("key"), 202),
        ("complete_batch", None, 202),
    ] {
        let job = json!({ "body": function, "idempotencyKey": function, "orderKey": order_key });
        let lost = proxy.drop_reply_of(function, LinkState::Cut);
        context.as_app().post("/queues/work/jobs", job.clone()).await.expect(status);
        with_timeout(lost).await;
        proxy.set_state(LinkState::Open);

        let retried = wait_until("the job is accepted", async || {
            let response = context.as_app().post("/queues/work/jobs", job.clone()).await;
            (response.status == 202).then_some(response.json)
        })
        .await;
        assert_eq!(retried["duplicate"], true, "{function}");
        let id = expect_string(&retried["id"]);
        assert_eq!(
            list_outcomes(&context.admin().wait_for_job_status(&id, "done").await),
            ["done"],
            "{function}"
        );
    }
    assert_eq!(context.app.requests().len(), 4);
}

#[tokio::test]
async fn a_wake_up_whose_transaction_id_was_used_before_a_crash_is_still_found() {
    let context = TestContext::with_queue().await;
    context.admin().patch(ENVIRONMENT, json!({ "paused": true })).await.ok();
    // After a crash or a failover Postgres may reuse transaction ids that a gateway has already passed.
    context.database.execute("ALTER TABLE onegate.wakeups ALTER written_in SET DEFAULT '3'").await;
    let id = context.as_app().enqueue("work", json!({ "orderKey": "key" })).await;
    context.admin().patch(ENVIRONMENT, json!({ "paused": false })).await.ok();
    context.admin().wait_for_job_status(&id, "done").await;
}
