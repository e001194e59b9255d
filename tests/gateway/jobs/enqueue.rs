//! Accepting and rejecting jobs, singly and in batches.

use std::time::Duration;

use futures_util::future::join_all;
use http::Method;
use onegate::model::Timestamp;
use serde_json::json;

use super::support::*;

/// `path` is that of the one entry in `errors`, or empty if there is none.
#[track_caller]
fn assert_rejected(response: ApiResponse, status: u16, code: &str, path: &str) {
    assert_eq!(response.headers["content-type"], "application/problem+json", "{}", response.text);
    assert_eq!(response.headers.contains_key("retry-after"), matches!(status, 429 | 503));
    let problem = response.expect(status);
    assert_eq!(problem["code"], format!("ONE-OUT-E-{code}"), "{problem}");
    assert_eq!(problem["errors"][0]["path"].as_str().unwrap_or_default(), path, "{problem}");
    assert!(!expect_string(&problem["detail"]).is_empty());
}

#[tokio::test]
async fn a_bad_job_gets_its_code_and_path_alone_or_in_a_batch_and_nothing_is_stored() {
    let context = TestContext::with_queue().await;
    let app = context.as_app();
    for (mut item, status, code, path) in [
        (json!({ "delay": 5 }), 400, "013", "delay"),
        (json!({ "idempotencyKey": 5 }), 400, "013", "idempotencyKey"),
        (json!({ "idempotencyKey": "" }), 400, "013", "idempotencyKey"),
        (json!({ "debounceKey": "é".repeat(128) }), 400, "013", "debounceKey"),
        (json!({ "orderKey": "a\0" }), 400, "013", "orderKey"),
        (json!({ "body": "x".repeat(64 * 1024 - 1) }), 413, "014", "body"),
        (json!({ "body": "x".repeat(80 * 1024) }), 413, "014", "body"),
        (json!({ "delaySeconds": -1 }), 400, "015", "delaySeconds"),
        (json!({ "delaySeconds": 86_400.5 }), 400, "015", "delaySeconds"),
        (json!({ "delaySeconds": "5" }), 400, "015", "delaySeconds"),
        (json!({ "delaySeconds": 1, "runAt": 1 }), 400, "015", "runAt"),
        (json!({ "runAt": "2030-01-01T00:00:00" }), 400, "015", "runAt"),
        (json!({ "runAt": "9999-01-01T00:00:00Z" }), 400, "015", "runAt"),
        (json!({ "runAt": 1e300 }), 400, "015", "runAt"),
    ] {
        assert_rejected(app.post(ENQUEUE, item.clone()).await, status, code, path);
        item["queue"] = json!("work");
        let batch = json!({ "jobs": [{ "queue": "work" }, item, { "queue": "work" }] });
        let response = app.post("/jobs/batch", batch).await;
        assert_rejected(response, status, code, &format!("jobs[1].{path}"));
    }
    let good = json!({ "queue": "work" });
    for (jobs, status, code, path) in [
        (json!([good, { "queue": "other" }]), 404, "012", "jobs[1].queue"),
        (json!([good, {}]), 400, "013", "jobs[1].queue"),
        (json!([good, ["work"]]), 400, "013", "jobs[1]"),
        (good.clone(), 400, "013", "jobs"),
        (json!(vec![&good; 1001]), 413, "014", "jobs"),
    ] {
        assert_rejected(app.post("/jobs/batch", json!({ "jobs": jobs })).await, status, code, path);
    }
    for bytes in [&b"{\"body\":"[..], b"[]", b"{} {}", b"{\"body\":\"\xff\"}", b"{\"body\":\"\0\"}"]
    {
        assert_rejected(app.send(Method::POST, ENQUEUE, bytes).await, 400, "013", "");
    }
    assert_rejected(app.post("/queues/other/jobs", json!({})).await, 404, "012", "queue");
    assert!(context.admin().list_jobs("").await.is_empty());
}

#[tokio::test]
async fn a_caller_that_may_not_enqueue_gets_its_code_and_nothing_is_stored() {
    let context = TestContext::with_queue().await;
    let app = context.as_app();
    let rejected = async |api: &Api, status, code| {
        assert_rejected(api.post(ENQUEUE, json!({})).await, status, code, "");
    };
    rejected(&app.with_token("og_wrong"), 401, "010").await;
    rejected(context.admin(), 401, "010").await;
    rejected(&app.in_portal("elsewhere"), 404, "012").await;
    let acting =
        create_user_client(&context, json!({ "sub": "u1", "act": { "sub": "support" } })).await;
    rejected(&acting, 403, "011").await;

    context.admin().put(INSTALLATION, json!({ "limits": { "maxPending": 1 } })).await.ok();
    let two = json!({ "jobs": [{ "queue": "work" }, { "queue": "work" }] });
    assert_rejected(app.post("/jobs/batch", two).await, 429, "016", "");
    context.admin().put(INSTALLATION, json!({ "active": false })).await.ok();
    rejected(&app, 403, "011").await;
    let acme = json!({ "install": [{ "app": "crm", "env": "live" }] });
    context.admin().put("/portals/acme", acme).await.ok();
    rejected(&app, 400, "013").await;
    assert!(context.admin().list_jobs("").await.is_empty());
}

#[tokio::test]
async fn an_enqueue_that_the_database_cannot_take_is_a_503_and_is_not_stored() {
    let context = TestContext::with_queue().await;
    let mut blocker = context.database.connect().await;
    let lock = "BEGIN; LOCK TABLE onegate.idempotency_keys";
    sqlx::raw_sql(lock).execute(&mut blocker).await.unwrap();
    let response = context.as_app().post(ENQUEUE, json!({ "idempotencyKey": "k" })).await;
    assert_rejected(response, 503, "017", "");
    drop(blocker);
    context.wait_until_idle().await;
    assert!(context.admin().list_jobs("").await.is_empty());
}

#[tokio::test]
async fn a_full_batch_returns_its_ids_in_order_and_each_job_is_delivered_once() {
    let context = TestContext::with_queue().await;
    assert!(context.as_app().enqueue_batch([]).await.is_empty());
    let items = (0..1000).map(|index| json!({ "queue": "work", "body": index }));
    let ids = context.as_app().enqueue_batch(items).await;
    context.wait_until_idle().await;

    assert_eq!(sort_ids(list_delivered_ids(&context)), sort_ids(ids.clone()));
    for request in context.app.requests() {
        assert_eq!(request.job_id(), ids[request.json["body"].as_u64().unwrap() as usize]);
    }
}

#[tokio::test]
async fn large_batches_that_overlap_are_each_delivered_once() {
    let context = TestContext::with_queue().await;
    let app = context.as_app();
    let batch = |_| app.enqueue_batch(vec![json!({ "queue": "work" }); 150]);
    let ids = join_all((0..8).map(batch)).await.concat();
    context.wait_until_idle().await;
    assert_eq!(ids.len(), 8 * 150);
    assert_eq!(sort_ids(list_delivered_ids(&context)), sort_ids(ids));
}

#[tokio::test]
async fn a_delayed_job_never_arrives_before_its_time_on_the_real_clock() {
    let context = TestContext::with_queue().await;
    let now = Timestamp::real_now();
    let items = (0..40).map(|step| {
        let due = now + Duration::from_millis(100 + 13 * step);
        json!({ "queue": "work", "runAt": due, "body": due })
    });
    context.as_app().enqueue_batch(items).await;
    for request in context.app.wait_for_requests(40).await {
        assert!(
            request.received_at >= parse_time(&request.json["body"]),
            "{:?} is early",
            request.received_at
        );
    }
}

#[tokio::test]
async fn a_job_is_due_after_its_delay_or_at_its_time_and_a_past_time_means_now() {
    let context = TestContext::with_queue().await;
    context.advance_clock_to("2100-01-01T00:00:00Z").await;
    let job_with =
        async |item| context.admin().get_job(&context.as_app().enqueue("work", item).await).await;

    let delayed = job_with(json!({ "delaySeconds": 86_399.5 })).await;
    assert!(parse_time(&delayed["runAt"]) >= parse_time(&json!("2100-01-01T23:59:59.500Z")));
    assert!(
        get_duration_between(&delayed["createdAt"], &delayed["runAt"]).as_millis() <= 86_399_500
    );
    for run_at in [json!("2100-01-03T03:00:00.250+03:00"), json!(4_102_617_600_250_i64)] {
        let job = job_with(json!({ "runAt": run_at })).await;
        assert_fields(&job, json!({ "status": "pending", "runAt": "2100-01-03T00:00:00.250Z" }));
    }
    job_with(json!({ "runAt": "2109-12-31T00:00:00Z" })).await;
    job_with(json!({ "runAt": "2001-01-01T00:00:00Z" })).await;
    job_with(json!({ "delaySeconds": -0.0 })).await;

    for (until, delivered) in [("01T23:50", 2), ("02T23:50", 3), ("03T00:01", 5)] {
        context.advance_clock_to(&format!("2100-01-{until}:00Z")).await;
        assert_eq!(context.app.requests().len(), delivered, "at {until}");
    }
}

#[tokio::test]
async fn a_job_remembers_the_token_the_user_or_the_job_that_enqueued_it() {
    let context = TestContext::with_queue().await;
    let user = create_user_client(&context, json!({ "sub": "u1" })).await;
    let parent = user.enqueue("work", json!({})).await;
    context.wait_until_idle().await;
    let request = &list_deliveries(&context)[0];
    assert_eq!(request.json["user"], json!({ "sub": "u1" }));
    let child = enqueue_for_later(&user.with_token(request.header("x-one-context"))).await;

    let token = json!({ "name": "ops", "role": "write" });
    let ops = user
        .with_token(&expect_string(&context.admin().post("/tokens", token).await.ok()["token"]));
    let by_admin = ops.post(&format!("{INSTALLATION}{ENQUEUE}"), json!({})).await.expect(202);
    for (id, by, user) in [
        (&parent, "u1", json!({ "sub": "u1" })),
        (&child, &parent, json!({ "sub": "u1" })),
        (&expect_string(&by_admin["id"]), "ops", json!(null)),
    ] {
        assert_fields(
            &context.admin().get_job(id).await,
            json!({ "scheduledBy": by, "user": user }),
        );
    }
}
