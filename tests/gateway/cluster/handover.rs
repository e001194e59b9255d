//! Gateways that join and shut down gracefully.

use futures_util::future::join_all;
use rustix::process::Signal;
use serde_json::json;

use super::support::*;
use crate::harness::*;

#[tokio::test]
async fn shards_are_shared_evenly_as_gateways_join_and_leave() {
    let portals = build_portal_keys(12);
    let context = create_context_in_portals(&portals, build_work_queue(json!({}))).await;
    let each_tenant_is_served = async || {
        for portal in &portals {
            let id = context.as_app().in_portal(portal).enqueue("work", json!({})).await;
            assert_eq!(context.admin().wait_for_job_status(&id, "done").await["attempts"], 1);
        }
    };
    let mut second = start_second_gateway(&context).await;
    let mut third = Gateway::start_serve(&context.database).await;
    wait_for_shard_counts(context.admin(), &[85, 85, 86]).await;
    each_tenant_is_served().await;

    second.stop().await;
    wait_for_shard_counts(context.admin(), &[128, 128]).await;
    third.stop().await;
    wait_for_shard_counts(context.admin(), &[256]).await;
    each_tenant_is_served().await;
    assert_eq!(context.app.requests().len(), 24);
}

#[tokio::test]
async fn a_stopping_gateway_hands_over_at_once_and_its_attempts_count_until_they_end() {
    let queues = json!([{ "name": "work", "concurrency": 3 }, { "name": "free" }]);
    let mut context = TestContext::new(json!({ "queues": queues })).await;
    let gate = ResponseGate::start(&context.app);
    let ids = context.as_app().enqueue_batch(build_numbered_jobs("work", 10)).await;
    gate.expect_arrivals(3).await;

    let second = start_second_gateway(&context).await;
    context.gateway.send_signal(Signal::TERM);
    wait_for_shard_counts(&second.api, &[256]).await;
    assert_eq!(get_probe_status(context.admin(), "/readyz").await, 503);
    assert_eq!(get_probe_status(context.admin(), "/healthz").await, 200);
    assert_eq!(get_probe_status(&second.api, "/readyz").await, 200);
    // Running handlers may still enqueue through it, and the new owner sends that.
    let follow_up = context.as_app().enqueue("free", json!({})).await;
    second.api.wait_for_job_status(&follow_up, "done").await;

    gate.release_all(10, 3).await;
    assert!(context.gateway.wait_for_exit().await.success());
    for id in ids {
        assert_eq!(list_outcomes(&second.api.wait_for_job_status(&id, "done").await), ["done"]);
    }
}

#[tokio::test]
async fn a_second_signal_ends_the_grace_period() {
    let mut context = TestContext::with_queue().await;
    let _gate = context.app.block_responses();
    let id = context.as_app().enqueue("work", json!({})).await;
    context.app.wait_for_requests(1).await;
    context.gateway.send_signal(Signal::TERM);
    wait_for_readiness(context.admin(), 503).await;

    context.app.respond_with_status(200);
    context.restart().await;
    assert_eq!(
        list_outcomes(&context.admin().wait_for_job_status(&id, "done").await),
        ["interrupted", "done"]
    );
}

#[tokio::test]
async fn a_job_that_outlasts_the_grace_period_five_times_fails_and_spends_no_retry_before() {
    let mut context = TestContext::new(build_work_queue(json!({ "maxRetries": 0 }))).await;
    let _gate = context.app.block_responses();
    let id = context.as_app().enqueue("work", json!({ "delaySeconds": 3600 })).await;
    for attempt in 1..=6 {
        context.gateway.stop().await;
        let mut command = build_gateway_command("dev", &context.database);
        context.gateway = Gateway::start(command.arg("--shutdown-grace-seconds=0")).await;
        if attempt == 1 {
            context
                .admin()
                .post("/dev/clock", json!({ "advanceSeconds": 3600, "mode": "jump" }))
                .await
                .ok();
        }
        context.app.wait_for_requests(attempt.min(5)).await;
    }
    context.wait_until_idle().await;
    let job = context.admin().get_job(&id).await;
    assert_eq!((&job["status"], list_outcomes(&job)), (&json!("failed"), vec!["interrupted"; 5]));
    assert_eq!(context.app.requests().len(), 5);
}

#[tokio::test]
async fn hundreds_of_callers_form_no_queue_on_the_notify_lock() {
    let portals = build_portal_keys(4);
    let context = create_context_in_portals(&portals, build_work_queue(json!({}))).await;
    let _second = start_second_gateway(&context).await;
    let callers = join_all(portals.iter().cycle().take(300).map(async |portal| {
        context.as_app().in_portal(portal).enqueue("work", json!({})).await;
    }));
    // NOTIFY locks "database 0" from just before its commit until after it.
    let waiting_query = "SELECT count(*) FROM pg_locks JOIN pg_stat_activity a USING (pid)
                   WHERE a.datname = current_database() AND locktype = 'object' AND objid = 0";
    let watch = async {
        let mut connection = context.database.connect().await;
        while context.app.requests().len() < 300 {
            let count: i64 =
                sqlx::query_scalar(waiting_query).fetch_one(&mut connection).await.unwrap();
            assert!(count <= 2, "{count} connections of two gateways hold or await the lock");
        }
    };
    with_timeout(async { tokio::join!(callers, watch) }).await;
}
