//! Rotating and re-encrypting secrets, and keeping them out of dumps, logs and responses.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use standardwebhooks::Webhook;

use super::support::*;
use crate::harness::*;

const HOST_PASSWORD: &str = "what-lets-the-gateway-past-the-apps-host";

async fn rotate_secret(context: &TestContext, request: Value) -> Value {
    context.admin().post(&format!("{ENVIRONMENT}/secret/rotate"), request).await.expect(200)
}

/// Whether a new delivery verifies under each secret.
async fn verify_delivery<const N: usize>(context: &TestContext, secrets: [&str; N]) -> [bool; N] {
    let id = context.as_app().enqueue("work", json!({})).await;
    context.admin().wait_for_job_status(&id, "done").await;
    let request = context.app.requests().pop().unwrap();
    secrets.map(|secret| {
        let verified = Webhook::new(secret).unwrap().verify(&request.bytes, &request.headers);
        assert_eq!(context_is_signed_with(&request, secret), verified.is_ok());
        verified.is_ok()
    })
}

#[tokio::test]
async fn both_secrets_sign_during_the_overlap_and_only_the_new_one_after_it() {
    let context = TestContext::with_queue().await;
    let second = expect_string(&rotate_secret(&context, json!({})).await["signingSecret"]);
    assert_eq!(verify_delivery(&context, [&context.signing_secret, &second]).await, [true, true]);
    // The overlap is in real time, so its default shows only here.
    let entry = context.admin().get("/audit?limit=1").await.expect(200)["entries"][0].take();
    assert_eq!(entry["detail"]["overlapSeconds"], 24 * 3600);

    let third = expect_string(
        &rotate_secret(&context, json!({ "overlapSeconds": 0 })).await["signingSecret"],
    );
    assert_eq!(
        verify_delivery(&context, [&context.signing_secret, &second, &third]).await,
        [false, false, true]
    );

    let fourth = expect_string(
        &rotate_secret(&context, json!({ "overlapSeconds": 1 })).await["signingSecret"],
    );
    let only_new = async || {
        (verify_delivery(&context, [&third, &fourth]).await == [false, true]).then_some(())
    };
    wait_until("the overlap ends", only_new).await;
}

#[tokio::test]
async fn revoke_tokens_revokes_app_and_context_tokens_but_not_admin_tokens() {
    let context = create_published_context().await;
    let context_token = build_context_client(&context, &visit_edge(&context, HOST, "").await);
    let second =
        context.admin().create_token("enqueue", json!({ "app": "crm", "portal": "default" })).await;
    let deployer =
        context.admin().create_token("write", json!({ "app": "crm", "env": "live" })).await;
    assert_eq!(rotate_secret(&context, json!({})).await.get("appToken"), None);
    context_token.enqueue("work", json!({})).await;

    let rotated = rotate_secret(&context, json!({ "revokeTokens": true })).await;
    for ended in [context.as_app(), second, context_token] {
        assert_problem(ended.get("/jobs").await, 401, "ONE-OUT-E-010");
    }
    deployer.get("/jobs").await.expect(200);
    deployer.with_token(&expect_string(&rotated["appToken"])).enqueue("work", json!({})).await;
}

/// A gateway that logs at debug level and has handled every kind of secret, and those secrets.
async fn create_context_with_secrets() -> (TestContext, Vec<String>) {
    let database = Database::new().await.with_short_lease();
    let gateway =
        Gateway::start(build_gateway_command("dev", &database).env("ONEGATE_LOG", "debug")).await;
    let mut manifest =
        build_manifest(json!({ "queues": [{ "name": "work" }], "services": ["mail"] }));
    manifest["scopes"] = json!(["mail"]);
    let deploy = json!({ "manifest": manifest, "headers": { "x-host-password": HOST_PASSWORD } });
    let context = TestContext::with_deployment(database, gateway, deploy).await;
    let (admin, mock) = (context.admin(), App::start());
    publish_app(admin, "default", HOST).await;
    let installation = json!({ "alertUrl": mock.url, "approvedServices": [{ "name": "mail" }] });
    let shown_once = [
        &admin.put("/services/mail", json!({ "url": mock.url })).await.json["signingSecret"],
        &admin.patch(ENVIRONMENT, json!({ "alertUrl": mock.url })).await.json["alertSecret"],
        &admin.put(INSTALLATION, installation).await.json["alertSecret"],
        &rotate_secret(&context, json!({})).await["signingSecret"],
    ]
    .map(expect_string);

    let user = sign_jwt(json!({ "sub": "u1" }));
    let as_user = build_context_client(&context, &visit_edge(&context, HOST, &user).await);
    let as_job =
        build_context_client(&context, &start_blocked_job(&context, &as_user, "work").await);
    as_job.get("/services/mail/call/send").await.expect(200);
    let reader = admin.create_token("read", json!({})).await;
    let mistyped = admin.with_token("og_nearly-somebodys-token");
    mistyped.get("/apps").await.expect(401);

    let tokens = [admin, &context.as_app(), &as_user, &as_job, &reader, &mistyped]
        .map(|api| api.token.clone());
    let others =
        [SECRET_KEY, JWT_SECRET, HOST_PASSWORD, &user, &context.signing_secret].map(String::from);
    (context, [&shown_once[..], &tokens, &others].concat())
}

/// Encodes `secret` as text, as Postgres hex and as a JSON byte array.
fn list_encodings(secret: &str) -> Vec<String> {
    let bare = secret.trim_start_matches("whsec_");
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let mut texts = vec![bare.to_owned()];
    if let Ok(bytes) = STANDARD.decode(bare) {
        texts.extend([hex(&bytes), json!(bytes).to_string(), format!("{bytes:?}")]);
    }
    texts.into_iter().flat_map(|text| [hex(text.as_bytes()), text]).collect()
}

#[tokio::test]
async fn no_table_log_line_or_later_response_contains_a_token_or_secret() {
    let (context, secrets) = create_context_with_secrets().await;
    let dump = context.database.dump_tables().await;
    let mut responses = String::new();
    for route in ["/apps", "/portals", "/installations", "/services", "/tokens", "/audit", "/jobs"]
    {
        responses += &context.admin().get(route).await.expect(200).to_string();
    }
    let log = context.gateway.read_output();
    assert!(dump.contains(HOST) && responses.contains(HOST) && log.contains("DEBUG"));

    for (source, content) in [("dump", dump), ("responses", responses), ("log", log)] {
        for encoding in secrets.iter().flat_map(|secret| list_encodings(secret)) {
            assert!(!content.contains(&encoding), "{encoding} is in the {source}");
        }
    }
}

#[tokio::test]
async fn the_previous_secret_key_re_encrypts_everything_under_the_new_one() {
    let (mut context, secrets) = create_context_with_secrets().await;
    let with_new_key = |database| {
        let mut command = build_gateway_command("dev", database);
        command.env("ONEGATE_SECRET_KEY", OTHER_KEY);
        command
    };
    Gateway::start(with_new_key(&context.database).args(["--previous-secret-key", SECRET_KEY]))
        .await
        .stop()
        .await;
    let stale_write = context.admin().put("/services/new", json!({ "url": context.app.url })).await;
    assert!(stale_write.status >= 500, "{}", stale_write.text);
    context.gateway.kill().await;
    let old_key =
        expect_startup_error(&mut build_gateway_command("serve", &context.database)).await;
    assert!(old_key.contains("does not match"), "{old_key}");

    context.gateway = Gateway::start(&mut with_new_key(&context.database)).await;
    let page = visit_edge(&context, HOST, &sign_jwt(json!({ "sub": "u1" }))).await;
    assert_eq!((page.header("x-one-user"), page.header("x-host-password")), ("u1", HOST_PASSWORD));
    assert!(context_is_signed_with(&page, &context.signing_secret));
    for route in [ENVIRONMENT, INSTALLATION] {
        assert!(context.admin().get(route).await.expect(200)["alertUrl"].is_string());
    }
    let service = App::start();
    context.admin().put("/services/mail", json!({ "url": service.url })).await.expect(200);
    let job = start_blocked_job(&context, &context.as_app(), "work").await;
    build_context_client(&context, &job).get("/services/mail/call/send").await.expect(200);
    assert!(context_is_signed_with(&service.requests()[0], &secrets[0]));
}
