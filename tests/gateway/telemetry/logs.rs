//! The log of `serve`.

use serde_json::{Value, json};

use super::{TRACE, build_traceparent, create_context_with_env};
use crate::harness::*;

#[tokio::test]
async fn a_failed_attempt_is_one_json_line_with_its_ids_and_nothing_private() {
    let context = create_context_with_env(
        &[("ONEGATE_LOG_FORMAT", "json"), ("ONEGATE_LOG", "debug")],
        "serve",
    )
    .await;
    context.app.respond_with(|_| build_response(422, &[], "a private response"));
    let app = context.as_app().with_header("traceparent", &build_traceparent("01"));
    let id = app.enqueue("work", json!({ "body": "a private body" })).await;
    app.wait_for_job_status(&id, "failed").await;

    let output = context.gateway.read_output();
    let line = output.lines().find(|line| line.contains(&id)).unwrap();
    let line: Value = serde_json::from_str(line).unwrap();
    let expected = json!({
        "level": "INFO", "job": id, "app": "crm", "env": "live", "portal": "default", "name": "work",
        "attempt": 1, "outcome": "rejected", "http_status": 422, "status": "failed", "trace_id": TRACE,
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&line[field], value, "{field} in {line}");
    }
    for private in
        ["a private", ADMIN_TOKEN, SECRET_KEY, &context.app_token, &context.signing_secret]
    {
        assert!(!output.contains(private), "{private} in\n{output}");
    }
}
