//! Gateways that are lost without notice. These tests wait for a short lease to expire.

use std::collections::HashSet;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::support::*;
use crate::harness::*;

async fn create_context(jobs: Value) -> TestContext {
    TestContext::with_database(Database::new().await.with_short_lease(), jobs).await
}

#[tokio::test]
async fn after_kill_9_and_a_restart_every_accepted_job_is_delivered() {
    let mut context = create_context(build_work_queue(json!({ "timeoutSeconds": 3600 }))).await;
    let _gate = context.app.block_responses();
    let ids = context.as_app().enqueue_batch(build_numbered_jobs("work", 200)).await;
    let interrupted: HashSet<_> =
        context.app.wait_for_requests(64).await.iter().map(ReceivedRequest::job_id).collect();
    context.gateway.kill().await;

    context.app.respond_with_status(200);
    context.gateway = Gateway::start_serve(&context.database).await;
    let delivered = context.app.wait_for_requests(64 + 200).await;
    let again: HashSet<_> = delivered[64..].iter().map(ReceivedRequest::job_id).collect();
    assert_eq!(again, ids.iter().cloned().collect());
    for id in ids {
        let expected = &["interrupted", "done"][usize::from(!interrupted.contains(&id))..];
        assert_eq!(
            list_outcomes(&context.admin().wait_for_job_status(&id, "done").await),
            expected
        );
    }
}

#[tokio::test]
async fn a_survivor_repeats_a_killed_gateways_job_unless_it_is_at_most_once() {
    let queues = json!([
        { "name": "work", "timeoutSeconds": 3600, "maxRetries": 0 },
        { "name": "once", "timeoutSeconds": 3600, "delivery": "at-most-once" },
    ]);
    let mut context = create_context(json!({ "queues": queues })).await;
    let _gate = context.app.block_responses();
    let repeatable = context.as_app().enqueue("work", json!({})).await;
    let once = context.as_app().enqueue("once", json!({})).await;
    context.app.wait_for_requests(2).await;
    let survivor = start_second_gateway(&context).await;
    context.app.respond_with_status(200);
    context.gateway.kill().await;

    let again = &context.app.wait_for_requests(3).await[2];
    assert_eq!((again.job_id(), &again.json["attempt"]), (repeatable.clone(), &json!(2)));
    let repeated = survivor.api.wait_for_job_status(&repeatable, "done").await;
    assert_eq!(list_outcomes(&repeated), ["interrupted", "done"]);
    assert_eq!(
        list_outcomes(&survivor.api.wait_for_job_status(&once, "failed").await),
        ["interrupted"]
    );
    wait_for_shard_counts(&survivor.api, &[256]).await;
    assert_eq!(context.app.requests().len(), 3);
}

#[tokio::test]
async fn what_a_frozen_gateway_reports_after_losing_its_claims_changes_nothing() {
    let mut context = create_context(build_work_queue(json!({}))).await;
    let (fail_first, finish_second) =
        (context.app.block_responses(), context.app.block_responses());
    let gates = (fail_first.clone(), finish_second.clone());
    context.app.handle_with(move |request| {
        let (fail_first, finish_second) = gates.clone();
        async move {
            if request.json["attempt"] == 1 {
                fail_first.cancelled().await;
                return build_response(400, &[], "");
            }
            if request.json["body"] == 1 {
                finish_second.cancelled().await;
            }
            build_response(200, &[], "")
        }
    });
    let ids = context.as_app().enqueue_batch(build_numbered_jobs("work", 2)).await;
    context.app.wait_for_requests(2).await;
    let survivor = start_second_gateway(&context).await;
    context.gateway.send_signal(Signal::STOP);
    context.app.wait_for_requests(4).await;
    let ended = survivor.api.wait_for_job_status(&ids[0], "done").await;

    fail_first.cancel();
    context.gateway.send_signal(Signal::CONT);
    wait_for_shard_counts(&survivor.api, &[128, 128]).await;
    // It exits only once it has tried to record both failures.
    context.gateway.stop().await;
    assert_eq!(survivor.api.get_job(&ids[0]).await, ended);
    assert_eq!(survivor.api.get_job(&ids[1]).await["status"], "running");
    finish_second.cancel();
    assert_eq!(
        list_outcomes(&survivor.api.wait_for_job_status(&ids[1], "done").await),
        ["interrupted", "done"]
    );
}
