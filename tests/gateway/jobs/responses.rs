//! How a response body is recorded in the job's history.

use bytes::Bytes;
use serde_json::{Value, json};

use super::support::*;

#[tokio::test]
async fn the_summary_the_data_and_each_attempts_logs_go_into_the_history() {
    let context = TestContext::with_queue().await;
    let logs = |message| json!([{ "level": "info", "message": message }]);
    context.app.respond_with(move |request| match request.json["attempt"].as_u64() {
        Some(1) => {
            build_response(500, &[], json!({ "detail": "busy", "logs": logs("one") }).to_string())
        }
        _ => {
            let response = json!({ "summary": "sent", "data": { "n": 3 }, "logs": logs("two") });
            build_response(200, &[], response.to_string())
        }
    });
    let waiting = run_job(&context, json!(null)).await;
    assert_eq!(waiting["history"][0]["errorMessage"], "busy");
    context.advance_clock(HOUR).await;

    let job = context.admin().get_job(&expect_string(&waiting["id"])).await;
    let expected = json!({
        "kind": "queue", "name": "work", "status": "done", "attempts": 2,
        "summary": "sent", "result": { "n": 3 }, "errorMessage": null,
    });
    assert_fields(&job, expected);
    assert_eq!(collect_attempt_field(&job, "logs"), json!([logs("one"), logs("two")]));
    assert!(
        ["createdAt", "startedAt", "completedAt"].map(|field| parse_time(&job[field])).is_sorted()
    );
}

#[tokio::test]
async fn a_field_over_its_limit_is_truncated_and_marked_and_the_job_is_still_done() {
    let context = TestContext::with_queue().await;
    let line = json!({ "level": "info", "message": "ş".repeat(1500) });
    let response = json!({ "summary": "ş".repeat(1500), "data": "d".repeat(16 * 1024), "logs": vec![line; 300] });
    context.app.respond_with(move |_| build_response(200, &[], response.to_string()));
    let job = run_job(&context, json!(null)).await;

    assert_eq!(job["status"], "done");
    assert_fields(&job["result"], json!({ "truncated": true, "bytes": 16 * 1024 + 2 }));
    let logs = job["history"][0]["logs"].as_array().unwrap();
    assert_eq!((logs.len(), &logs[199]["message"]), (200, &json!("101 more lines… [truncated]")));
    for cut in [&job["summary"], &logs[0]["message"]].map(expect_string) {
        assert!(cut.chars().count() == 1000 && cut.ends_with("[truncated]"), "{cut}");
    }
}

/// Response bodies, each with the expected fields of a job that it rejects.
fn build_malformed_responses() -> Vec<(Bytes, Value)> {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let error = |message: &str| json!({ "errorMessage": message });
    vec![
        (Bytes::from_static(b"a\0b"), error("a\u{fffd}b")),
        (Bytes::from_static(b"a\xff\xc3"), error("a\u{fffd}\u{fffd}")),
        (Bytes::from_static(b"{\"detail\":\"a\xff\"}"), error("a\u{fffd}")),
        ("<script>alert(1)</script>".into(), error("<script>alert(1)</script>")),
        ("x".repeat(3 << 20).into(), error(&"x".repeat(1000))),
        ("".into(), error("the app responded with 400 Bad Request")),
        ("[1]".into(), error("[1]")),
        (r#"{"summary":"cut o"#.into(), json!({ "summary": null })),
        (
            r#"{"detail":"\u0000","summary":"\u0000","data":"\u0000","logs":[{"level":"\u0000","message":"\u0000\n"}]}"#.into(),
            json!({ "errorMessage": "\u{fffd}", "summary": "\u{fffd}", "result": "\0" }),
        ),
        (r#"{"summary":"\ud800","logs":["\udc00"]}"#.into(), json!({ "summary": r#""\ud800""# })),
        (
            r#"{"detail":{"a":1},"summary":7,"data":false,"logs":{"level":[]}}"#.into(),
            json!({ "errorMessage": r#"{"a":1}"#, "summary": "7", "result": false }),
        ),
        (format!(r#"{{"detail":"deep","data":{deep},"logs":{deep}}}"#).into(), error("deep")),
    ]
}

#[tokio::test]
async fn no_response_can_corrupt_its_own_outcome_or_those_recorded_with_it() {
    let context = TestContext::with_queue().await;
    let (responses, expected): (Vec<_>, Vec<_>) = build_malformed_responses().into_iter().unzip();
    let scripts: Vec<_> =
        (0..responses.len()).flat_map(|case| [(case, 200), (case, 400)]).collect();
    // All responses are sent together, so that their outcomes share statements.
    let all_arrived = std::sync::Arc::new(tokio::sync::Barrier::new(scripts.len()));
    context.app.handle_with(move |request| {
        let (case, status): (usize, u16) =
            serde_json::from_value(request.json["body"].clone()).unwrap();
        let (response, all_arrived) = (responses[case].clone(), all_arrived.clone());
        async move {
            all_arrived.wait().await;
            build_response(status, &[], response)
        }
    });
    let items = scripts.iter().map(|script| json!({ "queue": "work", "body": script }));
    let ids = context.as_app().enqueue_batch(items).await;
    context.wait_until_idle().await;

    for (id, (case, status)) in ids.iter().zip(scripts) {
        let job = context.admin().get_job(id).await;
        if status == 200 {
            assert_fields(&job, json!({ "status": "done", "attempts": 1, "errorMessage": null }));
        } else {
            assert_fields(&job, json!({ "status": "failed", "attempts": 1 }));
            assert_fields(&job, expected[case].clone());
        }
    }
    assert_eq!(context.admin().list_jobs("").await.len(), ids.len());
}
