//! The request that an app gets.

use std::time::Duration;

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use hmac::{Hmac, KeyInit, Mac};
use http::Method;
use serde_json::{Value, json};
use standardwebhooks::Webhook;

use super::support::*;

#[tokio::test]
async fn the_published_standard_webhooks_library_verifies_a_delivery() {
    let context = TestContext::with_queue().await;
    assert_eq!(run_job(&context, json!({ "n": 1 })).await["status"], "done");

    let [request] = &context.app.requests()[..] else { panic!("expected one delivery") };
    let webhook = Webhook::new(&context.signing_secret).unwrap();
    webhook.verify(&request.bytes, &request.headers).unwrap();
    assert!(webhook.verify(b"{}", &request.headers).is_err());
}

#[tokio::test]
async fn the_headers_the_envelope_and_the_context_all_name_the_job_and_its_tenant() {
    let context = TestContext::with_queue().await;
    let deploy = json!({
        "url": format!("{}/base", context.app.url),
        "manifest": build_manifest(build_work_queue(json!({ "timeoutSeconds": 90 }))),
        "headers": { "X-Host-Bypass": "let me in" },
    });
    context.admin().put(ENVIRONMENT, deploy).await.ok();
    let portal = expect_string(&context.admin().get("/portals/default").await.ok()["id"]);
    let job = run_job(&context, json!({ "n": 1 })).await;
    let (id, request) = (expect_string(&job["id"]), &context.app.requests()[0]);

    assert_eq!((&request.method, &*request.path), (&Method::POST, "/base/__one/jobs/queue/work"));
    for (name, value) in [
        ("content-type", "application/json"),
        ("x-one-auth", "job"),
        ("x-one-app", "crm"),
        ("x-one-environment", "live"),
        ("x-one-portal", &portal),
        ("x-one-portal-key", "default"),
        ("webhook-id", &id),
        ("x-host-bypass", "let me in"),
    ] {
        assert_eq!(request.header(name), value, "{name}");
    }
    let deadline = parse_time(&job["startedAt"]) + Duration::from_secs(90);
    let envelope = json!({
        "id": id, "kind": "queue", "name": "work", "attempt": 1,
        "trigger": "enqueue", "triggeredBy": null,
        "scheduledTime": job["scheduledTime"], "startedAt": job["startedAt"], "deadline": deadline,
        "app": "crm", "environment": "live", "portal": portal, "portalKey": "default",
        "user": null, "body": { "n": 1 },
    });
    assert_eq!(request.json, envelope);

    let context_token = request.header("x-one-context");
    let claims = URL_SAFE_NO_PAD.decode(context_token.split_once('.').unwrap().0).unwrap();
    let signed_at: i64 = request.header("webhook-timestamp").parse().unwrap();
    let expected = json!({
        "mode": "job", "app": "crm", "environment": "live", "portal": portal, "portalKey": "default",
        "user": null, "permissions": [], "acting": false,
        "job": { "id": id, "kind": "queue", "name": "work" }, "exp": signed_at + 90,
    });
    assert_eq!(serde_json::from_slice::<Value>(&claims).unwrap(), expected);
    let secret = STANDARD.decode(context.signing_secret.strip_prefix("whsec_").unwrap()).unwrap();
    let mac = Hmac::<sha2::Sha256>::new_from_slice(&secret).unwrap();
    let tag = mac.chain_update(format!("context.{context_token}")).finalize().into_bytes();
    assert_eq!(request.header("x-one-context-signature"), format!("v1,{}", STANDARD.encode(tag)));
}

#[tokio::test]
async fn a_body_arrives_and_reads_back_byte_for_byte() {
    let context = TestContext::with_queue().await;
    let bodies = [
        r#"{"id":3889108265204450030,"x":1.10,"a":"\u0000"}"#.to_owned(),
        "{ \"z\" : 1e999,\n\t\"z\": -0, \"ı\": \"\\ud800 🦀 \\/\" }".to_owned(),
        "[".repeat(5000) + &"]".repeat(5000),
        format!("\"{}\"", "x".repeat(64 * 1024 - 2)),
    ];
    // A job that is due at once is sent from memory, and a delayed one from its row.
    for (body, delay) in bodies.iter().flat_map(|body| [(body, 0), (body, 60)]) {
        let item = format!(r#"{{"body": {body}, "delaySeconds": {delay}}}"#);
        let id = expect_string(
            &context.as_app().send(Method::POST, ENQUEUE, item).await.expect(202)["id"],
        );
        context.advance_clock(delay).await;
        let request = context.app.requests().pop().unwrap();
        assert_eq!(request.header("webhook-id"), id);
        assert!(request.bytes.ends_with(format!("\"body\":{body}}}").as_bytes()), "{body:.60}");
        let stored = context.admin().get(&format!("/jobs/{id}")).await.text;
        assert!(stored.contains(&format!("\"body\":{body},")), "{body:.60}");
    }
}

#[tokio::test]
async fn a_valid_traceparent_is_passed_on_with_every_attempt_and_any_other_is_dropped() {
    let context = TestContext::new(build_work_queue(json!({ "maxRetries": 1 }))).await;
    context.app.respond_with_status(500);
    for (given, passed_on) in [(TRACEPARENT, Some(TRACEPARENT)), ("00-nonsense", None)] {
        let id =
            context.as_app().with_header("traceparent", given).enqueue("work", json!({})).await;
        context.advance_clock(HOUR).await;
        let requests = context.app.requests().into_iter().filter(|request| request.job_id() == id);
        let seen: Vec<_> = requests.map(|sent| sent.headers.get("traceparent").cloned()).collect();
        assert_eq!(seen, vec![passed_on.map(|text| text.parse().unwrap()); 2]);
    }
}
