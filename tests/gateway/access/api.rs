//! Behaviour common to all routes: body size limits and the error format.

use http::Method;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::support::*;
use crate::harness::*;

/// Sends an incomplete request, and returns the raw response.
async fn send_partial_request(api: &Api, route: &str, rest: &str) -> String {
    let address = api.url.trim_start_matches("http://");
    let mut socket = tokio::net::TcpStream::connect(address).await.unwrap();
    let token = &api.token;
    let start = format!(
        "POST /api/v1{route} HTTP/1.1\r\nHost: gateway\r\nAuthorization: Bearer {token}\r\n{rest}"
    );
    socket.write_all(start.as_bytes()).await.unwrap();
    let mut response = Vec::new();
    while !response.ends_with(b"}") {
        assert_ne!(with_timeout(socket.read_buf(&mut response)).await.unwrap(), 0);
    }
    String::from_utf8(response).unwrap()
}

#[tokio::test]
async fn a_body_over_its_routes_limit_is_rejected_without_being_read() {
    let context = TestContext::with_queue().await;
    let (admin, app) = (context.admin(), &context.as_app());
    for (api, route, limit, code) in [
        (admin, "/tokens", 2 << 20, "too-large"),
        (app, "/queues/work/jobs", 70 << 10, "ONE-OUT-E-014"),
        (app, "/jobs/batch", 70_000 << 10, "ONE-OUT-E-014"),
        (app, "/services/mail/call/send", 32 << 20, "too-large"),
    ] {
        let declared = format!("Content-Length: {}\r\n\r\n", limit + 1);
        let response = send_partial_request(api, route, &declared).await;
        assert!(response.starts_with("HTTP/1.1 413") && response.contains(code), "{response}");
    }
    let endless =
        format!("Transfer-Encoding: chunked\r\n\r\nffffffff\r\n{}", " ".repeat((70 << 10) + 1));
    let response = send_partial_request(app, "/queues/work/jobs", &endless).await;
    assert!(response.starts_with("HTTP/1.1 413"), "{response}");
}

#[tokio::test]
async fn bad_input_gets_a_problem_that_names_the_cause() {
    let context = TestContext::with_queue().await;
    let admin = context.admin();
    let deep = format!(
        r#"{{"approvedServices": [{{"name": "mail", "options": {}"#,
        r#"{"a":"#.repeat(9999)
    );
    for (body, status, cause) in [
        ("[]", 400, "must be a JSON object"),
        ("{} {}", 400, "not JSON"),
        (&deep, 400, "not JSON"),
        (r#"{"host": []}"#, 422, "unknown field `host`"),
        (r#"{"limits": {"maxPending": "many"}}"#, 422, "limits.maxPending"),
        (r#"{"limits": {"concurrency": 0}}"#, 422, "limits.concurrency"),
        (r#"{"limits": [1, 2, 3]}"#, 422, "expected an object"),
        (r#"{"approvedServices": [["mail"]]}"#, 422, "expected an object"),
    ] {
        assert_problem(admin.send(Method::PUT, INSTALLATION, body.to_owned()).await, status, cause);
    }
    for (route, status, cause) in [
        ("/nowhere", 404, "no such route"),
        ("/jobs/7", 404, "not-found"),
        ("/apps/%ff", 404, "not-found"),
        ("/apps/a%00", 422, "NUL"),
        ("/jobs?stauts=done", 400, "stauts"),
        ("/jobs?status=done=", 400, "status"),
        ("/jobs?endedAfter=yesterday", 400, "endedAfter"),
        ("/jobs?limit=0", 422, "limit"),
        ("/jobs?cursor=x", 422, "cursor"),
        ("/apps/none/env/live/portals", 404, "no such environment"),
    ] {
        assert_problem(admin.get(route).await, status, cause);
    }
    let wrong_method = admin.patch("/tokens", json!({})).await;
    assert_eq!(wrong_method.headers["allow"], "GET,HEAD,POST");
    assert_problem(wrong_method, 405, "method-not-allowed");
}

#[tokio::test]
async fn the_furthest_times_and_cursors_are_no_server_error() {
    let context = TestContext::with_queue().await;
    let id = context.as_app().enqueue("work", json!({})).await;
    context.admin().wait_for_job_status(&id, "done").await;
    let all_time = "endedAfter=0001-01-01T00:00:00Z&endedBefore=253402300799000";
    assert_eq!(context.admin().list_jobs(all_time).await.len(), 1);
    for part in ["live", "ended"] {
        context.admin().get(&format!("/jobs?cursor={part}.{}.{id}", u64::MAX)).await.expect(200);
    }
}

#[tokio::test]
async fn the_document_allows_the_empty_bodies_empty_filters_and_epoch_times_that_the_api_takes() {
    let context = TestContext::with_queue().await;
    let admin = context.admin();
    let paths = &admin.get("/openapi.json").await.expect(200)["paths"];
    let environment = &paths["/apps/{app}/env/{env}"];
    for (method, needs_a_body) in [(Method::PATCH, false), (Method::PUT, true)] {
        let documented = &environment[method.as_str().to_lowercase()]["requestBody"];
        assert_eq!(documented["required"], needs_a_body);
        assert_eq!(admin.send(method, ENVIRONMENT, "").await.status == 422, needs_a_body);
    }

    admin.get("/jobs?endedAfter=0&endedBefore=").await.expect(200);
    let filters = paths["/jobs"]["get"]["parameters"].as_array().unwrap();
    assert!(filters.iter().all(|filter| filter["allowEmptyValue"] == true));
    let time = filters.iter().find(|filter| filter["name"] == "endedAfter").unwrap();
    assert!(time["schema"].to_string().contains("TimeInput"), "{time}");
}

#[tokio::test]
async fn a_job_is_found_at_every_moment_of_its_completion() {
    let context = TestContext::with_queue().await;
    for _ in 0..20 {
        let id = context.as_app().enqueue("work", json!({})).await;
        let watch = async || while context.admin().get_job(&id).await["status"] != "done" {};
        with_timeout(futures_util::future::join_all((0..4).map(|_| watch()))).await;
    }
}
