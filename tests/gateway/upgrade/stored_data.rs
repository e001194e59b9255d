//! Configuration, history, tokens and secrets after the upgrade.

use std::collections::BTreeMap;

use jsonwebtoken::{EncodingKey, Header, get_current_timestamp};
use serde_json::{Value, json};

use super::fixture::*;
use crate::{access::support::context_is_signed_with, harness::*};

/// Lists where `actual` differs from `expected`. An object in `actual` may have additional fields.
fn list_differences(path: &str, expected: &Value, actual: Option<&Value>) -> Vec<String> {
    match (expected, actual) {
        (Value::Object(fields), Some(actual @ Value::Object(_))) => fields
            .iter()
            .flat_map(|(key, field)| {
                list_differences(&format!("{path}.{key}"), field, actual.get(key))
            })
            .collect(),
        (Value::Array(items), Some(Value::Array(actual))) if items.len() == actual.len() => items
            .iter()
            .enumerate()
            .flat_map(|(index, item)| {
                list_differences(&format!("{path}[{index}]"), item, actual.get(index))
            })
            .collect(),
        _ if actual == Some(expected) => Vec::new(),
        _ => vec![format!("{path}: expected {expected}, got {}", json!(actual))],
    }
}

/// The responses of 0.1.0 by route, after its own rescue of the jobs that are running in the dump.
fn read_recorded_responses() -> BTreeMap<String, Value> {
    let mut responses: BTreeMap<String, Value> =
        serde_json::from_str(include_str!("v0.1.0/responses.json")).unwrap();
    // The rescue writes these fields, at its own time and in its release's wording.
    for (_, id) in FIXTURE.jobs.iter().filter(|(label, _)| label.starts_with("running")) {
        let job = responses.get_mut(&format!("/jobs/{id}")).unwrap();
        for field in ["completedAt", "durationMs", "errorMessage"] {
            job.as_object_mut().unwrap().remove(field);
            job["history"][0].as_object_mut().unwrap().remove(field);
        }
    }
    responses
}

#[tokio::test]
async fn the_api_returns_what_the_previous_release_returned() {
    let gateway = start_upgraded_gateway(&load_dump().await).await;
    wait_for_rescue(&gateway.api).await;
    let mut differences = Vec::new();
    for (route, expected) in read_recorded_responses() {
        let actual = gateway.api.get(&route).await.expect(200);
        differences.extend(list_differences(&route, &expected, Some(&actual)));
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[tokio::test]
async fn each_token_keeps_its_role_and_scope() {
    let gateway = start_upgraded_gateway(&load_dump().await).await;
    let (in_acme, in_globex) = (&FIXTURE.jobs["done1"], &FIXTURE.jobs["failed1"]);
    for (role, method, route, status) in [
        ("operator", "GET", "/tokens", 200),
        ("write", "GET", "/tokens", 403),
        ("write", "PATCH", ENVIRONMENT, 200),
        ("write", "PATCH", "/apps/shop/env/live", 404),
        ("read", "GET", &format!("/jobs/{in_globex}"), 200),
        ("read", "GET", &format!("/jobs/{in_acme}"), 404),
        ("read", "DELETE", &format!("/jobs/{in_globex}"), 403),
        ("enqueue", "POST", "/queues/work/jobs", 202),
        ("enqueue", "GET", &format!("/jobs/{in_globex}"), 404),
        ("revoked", "GET", "/jobs", 401),
    ] {
        let client = gateway.api.with_token(&FIXTURE.tokens[role]);
        let response = client.send(method.parse().unwrap(), route, "").await;
        assert_eq!(response.status, status, "{role}: {method} {route}: {}", response.text);
    }
}

#[tokio::test]
async fn the_portal_identity_the_headers_and_the_service_secret_still_decrypt() {
    let gateway = start_upgraded_gateway(&load_dump().await).await;
    let app = resume_apps(&gateway.api).await;
    let find_request = |path: &str| app.requests().into_iter().find(|request| request.path == path);

    let expires_at = get_current_timestamp() + 600;
    let claims = json!({ "sub": "u1", "iss": "sso", "aud": "crm", "exp": expires_at });
    let key = EncodingKey::from_secret(FIXTURE.jwt_secret.as_bytes()).unwrap();
    let jwt = jsonwebtoken::encode(&Header::default(), &claims, &key).unwrap();
    let request = build_http_client().get(format!("{}/page", gateway.edge_url));
    request.header("host", "crm.example").bearer_auth(jwt).send().await.unwrap();
    let page = find_request("/page").unwrap();
    assert_eq!([page.header("x-one-user"), page.header("x-host-password")], ["u1", "open-sesame"]);

    app.handle_with(async |request: ReceivedRequest| {
        if request.json["body"] == "calls a service" {
            std::future::pending::<()>().await;
        }
        build_response(200, &[], "")
    });
    let enqueuer = gateway.api.with_token(&FIXTURE.tokens["enqueue"]);
    let id = enqueuer.enqueue("work", json!({ "body": "calls a service" })).await;
    let find_job = async || app.requests().into_iter().find(|request| request.json["id"] == id);
    let job = wait_until("the job is delivered", find_job).await;
    let job_client = gateway.api.with_token(job.header("x-one-context"));
    job_client.post("/services/mail.send/call/send", json!({})).await.expect(200);
    assert!(context_is_signed_with(&find_request("/send").unwrap(), &FIXTURE.service_secret));
}

#[tokio::test]
async fn a_rollback_restores_the_removed_queue_and_old_history_can_be_replayed() {
    let gateway = start_upgraded_gateway(&load_dump().await).await;
    let admin = &gateway.api;
    resume_apps(admin).await;
    let replay_job = async |label: &str| {
        admin.post(&format!("/jobs/{}/replay", FIXTURE.jobs[label]), json!({})).await
    };
    replay_job("ofRemovedQueue").await.expect(409);
    admin.post(&format!("{ENVIRONMENT}/rollback"), json!({})).await.expect(200);
    for (label, attempt_count) in [("ofRemovedQueue", 1), ("failed1", 2)] {
        replay_job(label).await.expect(202);
        let job = admin.wait_for_job_status(&FIXTURE.jobs[label], "done").await;
        assert_eq!(job["history"].as_array().unwrap().len(), attempt_count, "{label}");
    }
}
