//! User identity from a JWT at the edge to a job, and tamper resistance of context tokens.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde_json::json;

use super::support::*;
use crate::harness::*;

const ENQUEUE: &str = "/queues/work/jobs";

#[tokio::test]
async fn a_job_runs_for_the_user_whose_request_enqueued_it_without_their_permissions() {
    let context = create_published_context().await;
    for sub in ["u1", "çağla|山田"] {
        let page =
            visit_edge(&context, HOST, &sign_jwt(json!({ "sub": sub, "permissions": ["pay"] })))
                .await;
        assert_eq!(page.header("x-one-auth"), "user");
        assert_eq!(page.headers["x-one-user"].as_bytes(), sub.as_bytes());
        assert_eq!(decode_claims(&page)["permissions"], json!(["pay"]));
        assert!(context_is_signed_with(&page, &context.signing_secret));

        let id = build_context_client(&context, &page).enqueue("work", json!({})).await;
        assert_eq!(context.admin().wait_for_job_status(&id, "done").await["scheduledBy"], sub);
        let job = context.app.requests().pop().unwrap();
        assert_eq!(job.json["user"], json!({ "sub": sub }));
        assert_eq!(decode_claims(&job)["user"], job.json["user"]);
        assert_eq!(decode_claims(&job)["permissions"], json!([]));
    }
}

#[tokio::test]
async fn an_app_cannot_enqueue_as_another_user_or_into_another_portal() {
    let context = create_published_context().await;
    publish_app(context.admin(), "acme", "acme.example").await;
    let as_user = build_context_client(
        &context,
        &visit_edge(&context, HOST, &sign_jwt(json!({ "sub": "u1" }))).await,
    );
    let in_portal =
        context.admin().create_token("enqueue", json!({ "app": "crm", "portal": "default" })).await;
    for (caller, user) in [(as_user, json!({ "sub": "u1" })), (in_portal, json!(null))] {
        assert_problem(
            caller.in_portal("acme").post(ENQUEUE, json!({})).await,
            404,
            "ONE-OUT-E-012",
        );
        let named = json!({ "user": { "sub": "boss" } });
        assert_problem(caller.post(ENQUEUE, named).await, 400, "ONE-OUT-E-013");
        let id = caller.with_header("x-one-user", "boss").enqueue("work", json!({})).await;
        assert_eq!(context.admin().get_job(&id).await["user"], user);
    }
    assert!(context.admin().list_jobs("portal=acme").await.is_empty());
}

#[tokio::test]
async fn an_edited_context_is_rejected() {
    let context = create_published_context().await;
    publish_app(context.admin(), "acme", "acme.example").await;
    let user = sign_jwt(json!({ "sub": "u1", "act": { "sub": "support" } }));
    let (page, other_page) = (
        visit_edge(&context, HOST, &user).await,
        visit_edge(&context, "acme.example", &user).await,
    );
    let (_, tag) = page.header("x-one-context").split_once('.').unwrap();
    let edited = [
        ("user", json!({ "sub": "boss" })),
        ("acting", json!(false)),
        ("exp", json!(9_999_999_999_i64)),
    ]
    .map(|(claim, value)| {
        let mut claims = decode_claims(&page);
        claims[claim] = value;
        claims
    });
    for claims in edited.into_iter().chain([decode_claims(&other_page)]) {
        let forged = format!("{}.{tag}", URL_SAFE_NO_PAD.encode(claims.to_string()));
        assert_problem(
            context.admin().with_token(&forged).get("/jobs").await,
            401,
            "ONE-OUT-E-010",
        );
    }
    build_context_client(&context, &page).get("/jobs").await.expect(200);
}

#[tokio::test]
async fn a_visitors_context_lasts_15_real_minutes() {
    let context = create_published_context().await;
    let requested_at = onegate::model::Timestamp::real_now().seconds();
    context.advance_clock(86_400).await;
    let page = visit_edge(&context, HOST, "").await;
    let issued_at = decode_claims(&page)["exp"].as_i64().unwrap() - 15 * 60;
    assert!(
        (requested_at - 1..=page.received_at.seconds() + 1).contains(&issued_at),
        "{issued_at} is not about {requested_at}"
    );
    context.advance_clock(3600).await;
    build_context_client(&context, &page).get("/jobs").await.expect(200);
}

#[tokio::test]
async fn a_jobs_context_expires_after_its_deadline() {
    let queue = json!({ "name": "work", "timeoutSeconds": 1, "maxRetries": 0 });
    let context = TestContext::new(json!({ "queues": [queue] })).await;
    let job = start_blocked_job(&context, &context.as_app(), "work").await;
    let expires = decode_claims(&job)["exp"].as_i64().unwrap();
    assert!(expires <= job.received_at.seconds() + 2);
    // Expiry is in real time, which no test can move.
    let now = || onegate::model::Timestamp::real_now().seconds();
    wait_until("it has expired", async || (now() > expires + 1).then_some(())).await;
    assert_problem(
        build_context_client(&context, &job).post(ENQUEUE, json!({})).await,
        401,
        "ONE-OUT-E-010",
    );
}

#[tokio::test]
async fn an_acting_session_only_reads_unless_the_manifest_lets_it_write() {
    let context = create_published_context().await;
    let id = context.as_app().enqueue("work", json!({ "delaySeconds": 9999 })).await;
    let page =
        visit_edge(&context, HOST, &sign_jwt(json!({ "sub": "u1", "act": { "sub": "support" } })))
            .await;
    let (acting, cancel) = (build_context_client(&context, &page), format!("/jobs/{id}/cancel"));
    let batch = json!({ "jobs": [{ "queue": "work" }] });
    for (route, body) in [(ENQUEUE, json!({})), ("/jobs/batch", batch), (&cancel, json!({}))] {
        assert_problem(acting.post(route, body).await, 403, "ONE-OUT-E-011");
    }
    assert_eq!(acting.get_job(&id).await["status"], "pending");

    let mut lenient = build_manifest(json!({ "queues": [{ "name": "work" }] }));
    lenient["actingSessions"] = json!("write");
    context.admin().put(ENVIRONMENT, json!({ "manifest": lenient })).await.expect(200);
    acting.enqueue("work", json!({})).await;
    assert_eq!(acting.post(&cancel, json!({})).await.expect(200)["cancelled"], true);
}
