//! Limits on enqueueing and on wrong tokens.

use serde_json::{Value, json};

use super::support::*;
use crate::harness::*;

/// Only the portal `default` has the limits; its neighbour `acme` has the usual ones.
async fn create_limited_context(limits: Value) -> TestContext {
    let context = TestContext::with_queue().await;
    context.admin().put(INSTALLATION, json!({ "limits": limits })).await.expect(200);
    context.admin().put(&format!("{ENVIRONMENT}/portals/acme"), json!({})).await.expect(201);
    context
}

async fn submit_batch(context: &TestContext, portal: &str, count: usize) -> ApiResponse {
    let jobs = vec![json!({ "queue": "work", "delaySeconds": 600 }); count];
    context.as_app().in_portal(portal).post("/jobs/batch", json!({ "jobs": jobs })).await
}

#[track_caller]
fn assert_over_limit(response: ApiResponse, cause: &str) {
    assert_eq!(response.json["code"], "ONE-OUT-E-016", "{}", response.text);
    assert_eq!(response.headers["retry-after"], "1");
    assert_problem(response, 429, cause);
}

#[tokio::test]
async fn the_enqueue_rate_rejects_one_installation_and_stores_nothing_of_a_rejected_call() {
    let context = create_limited_context(json!({ "enqueuePerSecond": 5 })).await;
    assert_over_limit(submit_batch(&context, "default", 6).await, "split it");
    let mut accepted = 0;
    let rejection = wait_until("the rate is exceeded", async || {
        let response = submit_batch(&context, "default", 5).await;
        accepted += 5 * usize::from(response.status == 202);
        (response.status != 202).then_some(response)
    });
    assert_over_limit(rejection.await, "limits.enqueuePerSecond (5)");
    assert_eq!(context.admin().list_jobs("portal=default").await.len(), accepted.max(5));
    submit_batch(&context, "acme", 100).await.expect(202);
    wait_until("the rate allows more", async || {
        (submit_batch(&context, "default", 1).await.status == 202).then_some(())
    })
    .await;
}

#[tokio::test]
async fn max_pending_rejects_until_the_backlog_has_shrunk_even_after_a_restart() {
    let mut context = create_limited_context(json!({ "maxPending": 3 })).await;
    assert_over_limit(submit_batch(&context, "default", 4).await, "limits.maxPending (3)");
    submit_batch(&context, "default", 3).await.expect(202);
    assert_over_limit(submit_batch(&context, "default", 1).await, "limits.maxPending (3)");
    submit_batch(&context, "acme", 4).await.expect(202);

    context.restart().await;
    assert_over_limit(submit_batch(&context, "default", 1).await, "limits.maxPending (3)");
    context.advance_clock(601).await;
    wait_until("the backlog is below maxPending", async || {
        (submit_batch(&context, "default", 3).await.status == 202).then_some(())
    })
    .await;
}

#[tokio::test]
async fn wrong_tokens_get_429_after_thirty_while_a_good_one_still_passes() {
    let gateway = Gateway::start_serve(&Database::new().await).await;
    let invalid_client = gateway.api.with_token("a-guess");
    for _ in 0..30 {
        assert_problem(invalid_client.get("/apps").await, 401, "ONE-OUT-E-010");
    }
    let limited =
        async || Some(invalid_client.get("/apps").await).filter(|response| response.status != 401);
    let response = wait_until("the client is rate limited", limited).await;
    assert!(response.headers.contains_key("retry-after"));
    assert_problem(response, 429, "too-many-failed-sign-ins");
    gateway.api.get("/apps").await.expect(200);
}
