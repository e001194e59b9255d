//! Cancelling a job through the API.

use futures_util::future::join_all;
use serde_json::json;

use super::support::*;

#[tokio::test]
async fn only_a_pending_job_is_cancelled_and_it_is_then_never_sent() {
    let context = TestContext::new(build_work_queue(json!({ "retryDelaySeconds": HOUR }))).await;
    let app = context.as_app();
    let waiting = enqueue_for_later(&app).await;
    context.app.respond_with_status(500);
    let retrying = expect_string(&run_job(&context, json!(null)).await["id"]);
    let release = context.app.block_responses();
    let running = app.enqueue("work", json!({})).await;
    context.app.wait_for_requests(2).await;

    for (id, cancelled) in
        [(&waiting, true), (&waiting, false), (&retrying, true), (&running, false)]
    {
        assert_eq!(cancel_job(&app, id).await, cancelled);
    }
    release.cancel();
    context.advance_clock(DAY).await;
    assert!(!cancel_job(&app, &running).await);
    assert_eq!(list_delivered_ids(&context), [retrying.clone(), running.clone()]);
    for (id, status, attempts) in
        [(waiting, "cancelled", 0), (retrying, "cancelled", 1), (running, "done", 1)]
    {
        assert_fields(&app.get_job(&id).await, json!({ "status": status, "attempts": attempts }));
    }
    for unknown in [&uuid::Uuid::nil().to_string(), "not-an-id"] {
        app.post(&format!("/jobs/{unknown}/cancel"), json!({})).await.expect(404);
    }
}

/// Enqueues jobs and cancels each at once, until either side has won 20 times. The delay adapts to
/// the last result, so they race at any machine speed. Returns whether each job was cancelled.
async fn race_cancels_against_claims(app: &Api) -> Vec<(String, bool)> {
    let (mut results, mut wins, mut delay) = (Vec::new(), [0, 0], 0.005);
    while wins.iter().any(|count| *count < 20) {
        let id = app.enqueue("work", json!({ "delaySeconds": delay })).await;
        let cancelled = cancel_job(app, &id).await;
        delay *= if cancelled { 0.75 } else { 1.33 };
        wins[usize::from(cancelled)] += 1;
        results.push((id, cancelled));
    }
    results
}

#[tokio::test]
async fn in_a_race_with_delivery_each_job_is_cancelled_or_delivered_and_never_both() {
    let context = TestContext::with_queue().await;
    let app = context.as_app();
    let results = join_all([&app; 6].map(race_cancels_against_claims)).await.concat();
    context.advance_clock(HOUR).await;

    let those = |cancelled: bool| {
        let jobs = results.iter().filter(|(_, result)| *result == cancelled);
        sort_ids(jobs.map(|(id, _)| id.clone()))
    };
    assert_eq!(sort_ids(list_delivered_ids(&context)), those(false));
    assert_eq!(sort_ids(collect_ids(&app.list_jobs("status=done").await)), those(false));
    assert_eq!(sort_ids(collect_ids(&app.list_jobs("status=cancelled").await)), those(true));
}
