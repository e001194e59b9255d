//! Helpers for the access tests.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use hmac::{Hmac, KeyInit, Mac};
use jsonwebtoken::{EncodingKey, Header, get_current_timestamp};
use serde_json::{Value, json};

use crate::harness::*;

pub const HOST: &str = "crm.example";
pub const JWT_SECRET: &str = "what-the-identity-provider-signs-with";
pub const OTHER_KEY: &str = "ICEiIyQlJicoKSorLC0uLzAxMjM0NTY3ODk6Ozw9Pj8=";

/// Installs `crm` in a portal whose users sign in with [`sign_jwt`].
pub async fn publish_app(admin: &Api, portal: &str, host: &str) {
    let identity = json!({ "hs256Secret": JWT_SECRET, "issuer": "id", "audience": "crm" });
    let install = json!([{ "app": "crm", "hosts": [host] }]);
    let body = json!({ "identity": identity, "install": install });
    admin.put(&format!("/portals/{portal}"), body).await.ok();
}

pub async fn create_published_context() -> TestContext {
    let context = TestContext::with_queue().await;
    publish_app(context.admin(), "default", HOST).await;
    context
}

pub fn sign_jwt(mut claims: Value) -> String {
    (claims["iss"], claims["aud"]) = (json!("id"), json!("crm"));
    claims["exp"] = json!(get_current_timestamp() + 600);
    let key = EncodingKey::from_secret(JWT_SECRET.as_bytes()).unwrap();
    jsonwebtoken::encode(&Header::default(), &claims, &key).unwrap()
}

/// Requests a page through the edge, and returns the request that the app received.
pub async fn visit_edge(context: &TestContext, host: &str, jwt: &str) -> ReceivedRequest {
    let request = build_http_client().get(format!("{}/page", context.gateway.edge_url));
    let response = request.header("host", host).bearer_auth(jwt).send().await.unwrap();
    assert_eq!(response.status(), 200);
    context.app.requests().into_iter().rfind(|request| request.path == "/page").unwrap()
}

/// The API, as the app calls it while it handles `request`.
pub fn build_context_client(context: &TestContext, request: &ReceivedRequest) -> Api {
    context.admin().with_token(request.header("x-one-context"))
}

/// Enqueues a job that stays running, and returns its request.
pub async fn start_blocked_job(
    context: &TestContext,
    enqueuer: &Api,
    queue: &str,
) -> ReceivedRequest {
    context.app.handle_with(async |request: ReceivedRequest| {
        if !request.json.is_null() {
            std::future::pending::<()>().await;
        }
        build_response(200, &[], "")
    });
    let id = enqueuer.enqueue(queue, json!({})).await;
    let find = async || context.app.requests().into_iter().find(|request| request.json["id"] == id);
    wait_until("the job runs", find).await
}

pub fn decode_claims(request: &ReceivedRequest) -> Value {
    let (payload, _) = request.header("x-one-context").split_once('.').unwrap();
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(payload).unwrap()).unwrap()
}

pub fn decode_secret(secret: &str) -> Vec<u8> {
    STANDARD.decode(secret.strip_prefix("whsec_").unwrap()).unwrap()
}

pub fn context_is_signed_with(request: &ReceivedRequest, secret: &str) -> bool {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(&decode_secret(secret)).unwrap();
    let tag = mac.chain_update(format!("context.{}", request.header("x-one-context"))).finalize();
    let expected = format!("v1,{}", STANDARD.encode(tag.into_bytes()));
    request.header("x-one-context-signature").split(' ').any(|offered| offered == expected)
}

/// `expected` is the problem's `code`, or a substring of its `detail`.
#[track_caller]
pub fn assert_problem(response: ApiResponse, status: u16, expected: &str) {
    assert_eq!(response.status, status, "{}", response.text);
    assert_eq!(response.headers["content-type"], "application/problem+json");
    let matches = response.json["code"] == expected
        || expect_string(&response.json["detail"]).contains(expected);
    assert!(matches, "expected {expected}: {}", response.text);
}
