//! Protocol errors by apps, and TLS.

use std::future::ready;

use bytes::Bytes;
use http::Response;
use http_body_util::Full;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::support::*;
use crate::edge::helpers::{Certificate, RawConnection, ScriptedApp, bind_any_port, spawn_server};

const EMPTY_200: &str = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
const ENDLESS_200: &str = "HTTP/1.1 200 OK\r\nContent-Length: 999999999999\r\n\r\n";

async fn create_scripted_context(settings: Value) -> (TestContext, ScriptedApp) {
    let app = ScriptedApp::new().await;
    (create_context_with_url(&format!("http://{}", app.addr()), settings).await, app)
}

async fn read_job(wire: &mut RawConnection) -> String {
    wire.read_until("\"body\":null}").await
}

/// Enqueues a job, and reads its request from a new connection.
async fn accept_new_job(context: &TestContext, app: &ScriptedApp) -> (String, RawConnection) {
    let id = context.as_app().enqueue("work", json!({})).await;
    let mut wire = app.accept().await;
    assert!(read_job(&mut wire).await.contains(&id));
    (id, wire)
}

/// The app's end of a connection that has served one job.
async fn open_idle_connection(context: &TestContext, app: &ScriptedApp) -> RawConnection {
    let (id, mut wire) = accept_new_job(context, app).await;
    wire.send(EMPTY_200).await;
    context.admin().wait_for_job_status(&id, "done").await;
    wire
}

#[tokio::test]
async fn a_job_is_delivered_over_https_only_to_a_certificate_that_is_trusted() {
    let (trusted, unknown) = (Certificate::new().0, Certificate::new().0);
    let database = Database::new().await;
    let mut command = build_gateway_command("dev", &database);
    let gateway = Gateway::start(command.env("SSL_CERT_FILE", trusted.path("cert"))).await;
    let deploy = json!({ "manifest": build_manifest(build_work_queue(json!({}))) });
    let context = TestContext::with_deployment(database, gateway, deploy).await;

    let job_for = async |certificate: &Certificate| {
        let response = |_, _| ready(Response::new(Full::new(Bytes::from(r#"{"summary":"TLS"}"#))));
        let port = spawn_server(bind_any_port(), Some(certificate.load_tls()), response).port();
        redeploy_to(&context, &format!("https://localhost:{port}"), json!({ "maxRetries": 0 }))
            .await;
        run_job(&context, json!(null)).await
    };
    assert_fields(&job_for(&trusted).await, json!({ "status": "done", "summary": "TLS" }));
    assert_contains(&job_for(&unknown).await["errorMessage"], "TLS failed");
}

#[tokio::test]
async fn a_job_is_sent_again_at_once_if_an_idle_connection_closes_as_its_request_starts() {
    let (context, app) = create_scripted_context(json!({ "maxRetries": 0 })).await;
    let mut idle = open_idle_connection(&context, &app).await;
    let id = context.as_app().enqueue("work", json!({})).await;
    read_job(&mut idle).await;
    drop(idle);

    let mut fresh = app.accept().await;
    assert!(read_job(&mut fresh).await.contains(&id));
    fresh.send(EMPTY_200).await;
    assert_eq!(context.admin().wait_for_job_status(&id, "done").await["attempts"], 1);
}

#[tokio::test]
async fn an_at_most_once_job_avoids_idle_connections_and_is_not_repeated_after_a_close() {
    let (context, app) = create_scripted_context(json!({ "delivery": "at-most-once" })).await;
    let _idle = open_idle_connection(&context, &app).await;
    let (id, wire) = accept_new_job(&context, &app).await;
    drop(wire);
    assert_eq!(
        collect_attempt_field(&context.admin().wait_for_job_status(&id, "failed").await, "outcome"),
        json!(["error"])
    );
}

#[tokio::test]
async fn a_slow_body_ends_at_the_timeout() {
    let (context, app) =
        create_scripted_context(json!({ "timeoutSeconds": 2, "maxRetries": 0 })).await;
    let (id, mut wire) = accept_new_job(&context, &app).await;
    wire.send(ENDLESS_200).await;
    wait_until("the gateway closes the connection", async || wire.0.write_all(b"x").await.err())
        .await;
    let job = context.admin().wait_for_job_status(&id, "failed").await;
    assert_eq!(collect_attempt_field(&job, "outcome"), json!(["timeout"]));
    assert_contains(&job["errorMessage"], "within 2 seconds");
}

#[tokio::test]
async fn an_endless_body_ends_at_the_size_limit_without_changing_the_outcome() {
    let (context, app) = create_scripted_context(json!({})).await;
    let (id, mut wire) = accept_new_job(&context, &app).await;
    wire.send(ENDLESS_200).await;
    let (megabyte, mut sent) = (vec![b'x'; 1 << 20], 0);
    while with_timeout(wire.0.write_all(&megabyte)).await.is_ok() {
        sent += 1;
        assert!(sent < 100, "the gateway is still reading");
    }
    let job = context.admin().wait_for_job_status(&id, "done").await;
    assert_contains(&job["history"][0]["logs"][0]["message"], "truncated at 2 MiB");
}

#[tokio::test]
async fn interim_responses_are_skipped_up_to_a_limit() {
    let (context, app) = create_scripted_context(json!({ "maxRetries": 0 })).await;
    let (id, mut wire) = accept_new_job(&context, &app).await;
    let interim = "HTTP/1.1 102 Processing\r\n\r\n";
    let last = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
    wire.send(&(interim.repeat(30_000) + last)).await;
    context.admin().wait_for_job_status(&id, "done").await;

    let (id, mut wire) = accept_new_job(&context, &app).await;
    with_timeout(wire.0.write_all((interim.repeat(60_000) + last).as_bytes())).await.ok();
    assert_contains(
        &context.admin().wait_for_job_status(&id, "failed").await["errorMessage"],
        "1 MiB of 1xx",
    );
}

#[tokio::test]
async fn a_response_with_effects_that_is_cut_short_is_retried() {
    let (context, app) = create_scripted_context(json!({ "maxRetries": 1 })).await;
    let (id, mut wire) = accept_new_job(&context, &app).await;
    wire.send("HTTP/1.1 200 OK\r\nX-One-Effects: 1\r\nContent-Length: 99\r\n\r\n{}").await;
    drop(wire);
    let job = context.admin().wait_for_job_status(&id, "pending").await;
    assert_eq!(job["history"][0]["outcome"], "error");
}

#[tokio::test]
async fn a_non_http_or_truncated_response_is_recorded() {
    let (context, app) = create_scripted_context(json!({ "maxRetries": 0 })).await;
    let broken_effects = "HTTP/1.1 200 OK\r\nX-One-Effects: 1\r\nContent-Length: 99\r\n\r\n{}";
    let upgrade = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n";
    for (response, cause) in [
        ("\0SSH-2.0\r\n\r\n", "failed during the request"),
        (broken_effects, "effects were not applied"),
        (upgrade, "101"),
    ] {
        let (id, mut wire) = accept_new_job(&context, &app).await;
        wire.send(response).await;
        drop(wire);
        assert_contains(
            &context.admin().wait_for_job_status(&id, "failed").await["errorMessage"],
            cause,
        );
    }
}
