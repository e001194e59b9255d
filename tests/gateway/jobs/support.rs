//! Helpers for the job tests.

use std::time::Duration;

use jsonwebtoken::{EncodingKey, Header};
use onegate::model::Timestamp;
use serde_json::{Value, json};

pub use crate::harness::*;

pub const ENQUEUE: &str = "/queues/work/jobs";
pub const HOUR: u32 = 3600;
pub const DAY: u32 = 24 * HOUR;
pub const TRACEPARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

/// The one queue `work`, with these settings.
pub fn build_work_queue(mut settings: Value) -> Value {
    settings["name"] = json!("work");
    json!({ "queues": [settings] })
}

/// A context whose one queue delivers to `url` instead of the recording app.
pub async fn create_context_with_url(url: &str, settings: Value) -> TestContext {
    let context = TestContext::new(build_work_queue(settings.clone())).await;
    redeploy_to(&context, url, settings).await;
    context
}

pub async fn redeploy_to(context: &TestContext, url: &str, settings: Value) {
    let deploy = json!({ "url": url, "manifest": build_manifest(build_work_queue(settings)) });
    context.admin().put(ENVIRONMENT, deploy).await.ok();
}

/// Enqueues a job, and returns it once the gateway is idle.
pub async fn run_job(context: &TestContext, body: Value) -> Value {
    let id = context.as_app().enqueue("work", json!({ "body": body })).await;
    context.wait_until_idle().await;
    context.admin().get_job(&id).await
}

/// Enqueues a job that is due in an hour.
pub async fn enqueue_for_later(api: &Api) -> String {
    api.enqueue("work", json!({ "delaySeconds": HOUR })).await
}

pub async fn cancel_job(api: &Api, id: &str) -> bool {
    let response = api.post(&format!("/jobs/{id}/cancel"), json!({})).await.expect(200);
    response["cancelled"].as_bool().unwrap()
}

/// Makes the app build each response from the job's body: `{"status", "headers", "response"}`.
pub fn script_responses_from_bodies(app: &App) {
    app.respond_with(|request| {
        let script = &request.json["body"];
        let headers = script["headers"].as_object().into_iter().flatten();
        let headers: Vec<_> =
            headers.map(|(name, value)| (name.as_str(), value.as_str().unwrap())).collect();
        let response = match &script["response"] {
            Value::Null => String::new(),
            Value::String(raw) => raw.clone(),
            json => json.to_string(),
        };
        build_response(script["status"].as_u64().unwrap_or(200) as u16, &headers, response)
    });
}

/// Returns a client with the context token of an edge request by a user with `claims`.
pub async fn create_user_client(context: &TestContext, mut claims: Value) -> Api {
    const SECRET: &str = "a-shared-secret-of-at-least-32-bytes";
    let identity = json!({ "hs256Secret": SECRET, "issuer": "sso", "audience": "crm" });
    context.admin().put("/portals/default", json!({ "identity": identity })).await.ok();
    context.admin().put(INSTALLATION, json!({ "hosts": ["crm.example"] })).await.ok();
    (claims["iss"], claims["aud"]) = (json!("sso"), json!("crm"));
    claims["exp"] = json!(Timestamp::real_now().seconds() + 3600);
    let key = EncodingKey::from_secret(SECRET.as_bytes()).unwrap();
    let jwt = jsonwebtoken::encode(&Header::default(), &claims, &key).unwrap();
    let visit = build_http_client().get(&context.gateway.edge_url).header("host", "crm.example");
    assert_eq!(visit.bearer_auth(jwt).send().await.unwrap().status(), 200);
    context.admin().with_token(context.app.requests().last().unwrap().header("x-one-context"))
}

/// The job requests that the app has received, without edge requests.
pub fn list_deliveries(context: &TestContext) -> Vec<ReceivedRequest> {
    let is_job = |request: &ReceivedRequest| request.header("x-one-auth") == "job";
    context.app.requests().into_iter().filter(is_job).collect()
}

pub fn list_delivered_ids(context: &TestContext) -> Vec<String> {
    list_deliveries(context).iter().map(ReceivedRequest::job_id).collect()
}

pub fn collect_ids(jobs: &[Value]) -> Vec<String> {
    jobs.iter().map(|job| expect_string(&job["id"])).collect()
}

pub fn sort_ids(ids: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut ids = Vec::from_iter(ids);
    ids.sort();
    ids
}

/// One field of each of a job's attempts.
pub fn collect_attempt_field(job: &Value, field: &str) -> Value {
    job["history"].as_array().unwrap().iter().map(|attempt| attempt[field].clone()).collect()
}

pub fn parse_time(value: &Value) -> Timestamp {
    expect_string(value).parse().unwrap()
}

pub fn get_duration_between(earlier: &Value, later: &Value) -> Duration {
    parse_time(later).since(parse_time(earlier))
}

/// Checks the fields that `expected` names, and no others.
#[track_caller]
pub fn assert_fields(actual: &Value, expected: Value) {
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(actual.get(field), Some(value), "{field} of {actual}");
    }
}

#[track_caller]
pub fn assert_contains(value: &Value, part: &str) {
    assert!(expect_string(value).contains(part), "no {part:?} in {value}");
}
