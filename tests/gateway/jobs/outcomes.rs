//! What each response means for a job, and when a retry comes.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::support::*;

#[tokio::test]
async fn each_status_ends_or_retries_a_job_as_the_outcome_table_says() {
    let context =
        TestContext::new(build_work_queue(json!({ "maxRetries": 1, "circuitBreaker": false })))
            .await;
    script_responses_from_bodies(&context.app);
    let (plain, own) = (json!({}), json!({ "x-one-error": "CRM-1" }));
    let table = [
        (200, &plain, "done", vec!["done"]),
        (204, &own, "done", vec!["done"]),
        (400, &plain, "failed", vec!["rejected"]),
        (401, &plain, "failed", vec!["rejected"]),
        (404, &json!({ "retry-after": "1" }), "failed", vec!["rejected"]),
        (408, &own, "failed", vec!["rejected"]),
        (429, &own, "failed", vec!["rejected"]),
        (408, &plain, "failed", vec!["error"; 2]),
        (429, &plain, "failed", vec!["error"; 2]),
        (302, &json!({ "location": "/login" }), "failed", vec!["error"; 2]),
        (500, &own, "failed", vec!["error"; 2]),
        (503, &plain, "failed", vec!["error"; 2]),
    ];
    let items = table.iter().map(|(status, headers, ..)| {
        json!({ "queue": "work", "body": { "status": status, "headers": headers } })
    });
    let ids = context.as_app().enqueue_batch(items).await;
    context.advance_clock(DAY).await;

    for (id, (http_status, _, status, outcomes)) in ids.iter().zip(&table) {
        let job = context.admin().get_job(id).await;
        assert_fields(&job, json!({ "status": status, "attempts": outcomes.len() }));
        assert_eq!(collect_attempt_field(&job, "outcome"), json!(outcomes), "{http_status}");
        assert_eq!(
            collect_attempt_field(&job, "httpStatus"),
            json!(vec![http_status; outcomes.len()])
        );
    }
    assert!(context.app.requests().iter().all(|request| request.path != "/login"));
}

/// Checks that a job which has just failed an attempt waits `seconds`, plus jitter within the hour.
#[track_caller]
fn assert_waits(job: &Value, seconds: u64) {
    assert_eq!(job["status"], "pending");
    let wait = get_duration_between(&job["startedAt"], &job["runAt"]);
    let attempt = job["history"].as_array().unwrap().last().unwrap();
    let duration = Duration::from_millis(attempt["durationMs"].as_u64().unwrap());
    let max_wait = Duration::from_secs((seconds * 11 / 10).min(3600) + 5) + duration;
    assert!(
        (Duration::from_secs(seconds)..=max_wait).contains(&wait),
        "{wait:?} for {}",
        job["body"]
    );
}

#[tokio::test]
async fn retries_double_their_wait_up_to_an_hour_and_keep_the_id_and_the_scheduled_time() {
    let context =
        TestContext::new(build_work_queue(json!({ "maxRetries": 4, "retryDelaySeconds": 600 })))
            .await;
    context.app.respond_with_status(500);
    let first = run_job(&context, json!(null)).await;
    let mut job = first.clone();
    for seconds in [600, 1200, 2400, 3600] {
        assert_waits(&job, seconds);
        let due = parse_time(&job["runAt"]);
        context.advance_clock_to(&(due + Duration::from_millis(1)).to_string()).await;
        job = context.admin().get_job(&expect_string(&first["id"])).await;
        assert!(parse_time(&job["startedAt"]) >= due);
    }
    context.advance_clock(DAY).await;

    assert_fields(&job, json!({ "status": "failed", "attempts": 5 }));
    assert_eq!(collect_attempt_field(&job, "attempt"), json!([1, 2, 3, 4, 5]));
    assert_eq!(context.app.requests().len(), 5);
    for (request, attempt) in context.app.requests().iter().zip(1..) {
        let (id, due) = (&first["id"], &first["scheduledTime"]);
        assert_fields(&request.json, json!({ "id": id, "scheduledTime": due, "attempt": attempt }));
    }
}

#[tokio::test]
async fn a_longer_retry_after_applies_up_to_an_hour_and_an_invalid_one_is_ignored() {
    let context = TestContext::new(build_work_queue(json!({ "retryDelaySeconds": 300 }))).await;
    script_responses_from_bodies(&context.app);
    let in_a_while = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(2000));
    for (retry_after, seconds) in [
        (&*in_a_while, 1850),
        ("900", 900),
        ("1", 300),
        ("99999999999999999999", 3600),
        ("Fri, 31 Dec 9999 23:59:59 GMT", 3600),
        ("Thu, 01 Jan 1970 00:00:00 GMT", 300),
        ("-5", 300),
        ("soon", 300),
    ] {
        let script = json!({ "status": 429, "headers": { "retry-after": retry_after } });
        assert_waits(&run_job(&context, script).await, seconds);
    }
}

#[tokio::test]
async fn a_timeout_is_retried_unless_the_job_is_at_most_once() {
    let queue = |name, delivery| json!({ "name": name, "delivery": delivery, "timeoutSeconds": 1, "maxRetries": 1 });
    let queues = [queue("work", "at-least-once"), queue("once", "at-most-once")];
    let context = TestContext::new(json!({ "queues": queues })).await;
    let _gate = context.app.block_responses();
    let items = ["work", "once"].map(|queue| json!({ "queue": queue }));
    let ids = context.as_app().enqueue_batch(items).await;
    context.advance_clock(HOUR).await;

    for (id, count) in ids.iter().zip([2, 1]) {
        let job = context.admin().get_job(id).await;
        assert_eq!(job["status"], "failed");
        assert_eq!(collect_attempt_field(&job, "outcome"), json!(vec!["timeout"; count]));
        assert!(job["history"][0]["durationMs"].as_u64().unwrap() >= 1000);
    }
}

#[tokio::test]
async fn an_at_most_once_job_is_retried_only_while_it_cannot_have_arrived() {
    // Bound but not listening, so that no other test can take the port.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let settings = json!({ "delivery": "at-most-once", "retryDelaySeconds": 600 });
    let url = format!("http://{}", closed.local_addr().unwrap());
    let context = create_context_with_url(&url, settings.clone()).await;
    let job = run_job(&context, json!(null)).await;
    assert_waits(&job, 600);
    assert_contains(&job["errorMessage"], "cannot connect");

    context.app.respond_with_status(500);
    redeploy_to(&context, &context.app.url, settings).await;
    context.advance_clock(DAY).await;
    let job = context.admin().get_job(&expect_string(&job["id"])).await;
    assert_eq!(job["status"], "failed");
    assert_eq!(collect_attempt_field(&job, "httpStatus"), json!([null, 500]));
}
