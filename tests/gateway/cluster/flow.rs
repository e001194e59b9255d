//! Concurrency, rate limits, priority and order keys, with jobs that arrive on two gateways.

use std::time::Duration;

use serde_json::{Value, json};

use super::support::*;
use crate::harness::*;

#[tokio::test]
async fn a_queue_has_exactly_its_concurrency_in_flight() {
    let context = TestContext::new(build_work_queue(json!({ "concurrency": 3 }))).await;
    let (second, gate) = (start_second_gateway(&context).await, ResponseGate::start(&context.app));
    enqueue_on_both(&context, &second, build_numbered_jobs("work", 20)).await;
    gate.release_all(20, 3).await;
}

#[tokio::test]
async fn an_installations_queues_share_exactly_its_concurrency() {
    let context =
        TestContext::new(json!({ "queues": [{ "name": "one" }, { "name": "two" }] })).await;
    set_concurrency(context.admin(), "default", 4).await;
    let (second, gate) = (start_second_gateway(&context).await, ResponseGate::start(&context.app));
    enqueue_on_both(
        &context,
        &second,
        build_numbered_jobs("one", 10).chain(build_numbered_jobs("two", 10)),
    )
    .await;
    gate.release_all(20, 4).await;
}

#[tokio::test]
async fn a_rate_limit_spaces_starts_evenly_also_across_a_handover() {
    let hourly = json!({ "rateLimit": { "count": 2, "perSeconds": 3600 } });
    let mut context = TestContext::new(build_work_queue(hourly)).await;
    let mut second = start_second_gateway(&context).await;
    enqueue_on_both(&context, &second, build_numbered_jobs("work", 6)).await;
    context.app.wait_for_requests(1).await;
    // Whichever owned the installation, it ends up with a gateway that has seen no start.
    second.stop().await;
    context.restart().await;

    context.advance_clock(3 * 1800 + 900).await;
    let starts: Vec<_> =
        context.app.requests().iter().map(|r| parse_time(&r.json["startedAt"])).collect();
    assert_eq!(starts.len(), 4);
    for pair in starts.windows(2) {
        let gap = pair[1].since(pair[0]);
        assert!((1740..1860).contains(&gap.as_secs()), "{gap:?} between two starts");
    }
}

#[tokio::test]
async fn a_higher_priority_goes_first_and_equal_priorities_alternate() {
    let queues = json!([
        { "name": "low", "priority": -1 }, { "name": "one" }, { "name": "two" },
        { "name": "high", "priority": 5 },
    ]);
    let context = TestContext::new(json!({ "queues": queues })).await;
    context.jump_clock_to("2039-12-31T00:00:00Z").await;
    set_concurrency(context.admin(), "default", 1).await;
    let second = start_second_gateway(&context).await;
    // Slow responses, so that no job is prefetched.
    context.app.handle_with(async |_| {
        tokio::time::sleep(Duration::from_millis(50)).await;
        build_response(200, &[], "")
    });
    let jobs =
        ["low", "one", "two", "high"].into_iter().flat_map(|queue| build_numbered_jobs(queue, 3));
    let later = |mut job: Value| {
        job["runAt"] = json!("2040-01-01T00:00:00Z");
        job
    };
    enqueue_on_both(&context, &second, jobs.map(later)).await;
    context.wait_until_idle().await;
    context.advance_clock_to("2040-01-01T00:00:01Z").await;

    let order: Vec<_> = context
        .app
        .wait_for_requests(12)
        .await
        .iter()
        .map(|r| expect_string(&r.json["name"]))
        .collect();
    assert_eq!(order[..3], ["high"; 3]);
    assert!(order[3..9].chunks(2).all(|pair| pair[0] != pair[1]), "{order:?}");
    assert_eq!(order[9..], ["low"; 3]);
}

fn build_ordered_jobs(key: &str, count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(move |n| json!({ "queue": "work", "body": n, "orderKey": key }))
}

fn list_bodies(requests: &[ReceivedRequest]) -> Value {
    requests.iter().map(|request| request.json["body"].clone()).collect()
}

#[tokio::test]
async fn jobs_with_one_order_key_run_one_at_a_time_in_enqueue_order() {
    let context = TestContext::with_queue().await;
    let (second, gate) = (start_second_gateway(&context).await, ResponseGate::start(&context.app));
    enqueue_on_both(&context, &second, build_ordered_jobs("key", 12)).await;
    assert_eq!(list_bodies(&gate.release_all(12, 1).await), Value::from_iter(0..12));
}

#[tokio::test]
async fn a_retry_blocks_only_its_order_key_and_a_final_failure_or_a_cancel_unblocks_it() {
    let context =
        TestContext::new(build_work_queue(json!({ "maxRetries": 1, "retryDelaySeconds": 600 })))
            .await;
    let second = start_second_gateway(&context).await;
    context.app.respond_with(|request| match request.json["body"].as_u64() {
        Some(0) => build_response(503, &[("retry-after", "3000")], ""),
        Some(1) => build_response(500, &[], ""),
        _ => build_response(200, &[], ""),
    });
    let ids = enqueue_on_both(&context, &second, build_ordered_jobs("key", 4)).await;
    context.wait_until_idle().await;
    context.as_app().enqueue("work", json!({ "body": "other", "orderKey": "other" })).await;
    context.advance_clock(2000).await;
    assert_eq!(list_bodies(&context.app.requests()), json!([0, "other"]));

    context.advance_clock(1300).await;
    assert_eq!(list_bodies(&context.app.requests()), json!([0, "other", 0, 1]));
    let cancelled = second.api.post(&format!("/jobs/{}/cancel", ids[1]), json!({})).await.ok();
    assert_eq!(cancelled["cancelled"], true);
    context.wait_until_idle().await;
    assert_eq!(list_bodies(&context.app.requests()), json!([0, "other", 0, 1, 2, 3]));
}
