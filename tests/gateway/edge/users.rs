//! The edge's authentication of users.

use std::{sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use futures_util::future::join_all;
use http::Response;
use http_body_util::Full;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp, jwk::Jwk};
use onegate::{edge::Timing, model::Identity};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::helpers::*;

const SHARED_SECRET: &str = "a shared secret of thirty-two bytes";

fn build_identity() -> Identity {
    Identity {
        jwks_url: None,
        hs256_secret: Some(SHARED_SECRET.into()),
        issuer: "https://id.example".into(),
        audience: "crm".into(),
        cookie: Some("session".into()),
        permissions_claim: None,
    }
}

fn start_proxy(identity: Identity) -> RecordingProxy {
    EdgeSetup { identity: Some(identity), ..EdgeSetup::default() }.start_with_recording_app()
}

/// Valid claims with `changes` made; a null removes a claim.
fn build_claims(changes: Value) -> Value {
    let exp = get_current_timestamp() + 600;
    let mut claims = json!({"sub": "u1", "iss": "https://id.example", "aud": "crm", "exp": exp});
    let map = claims.as_object_mut().unwrap();
    map.extend(changes.as_object().unwrap().clone());
    map.retain(|_, value| !value.is_null());
    claims
}

fn sign_hmac_token(algorithm: Algorithm, secret: &str, changes: Value) -> String {
    let key = EncodingKey::from_secret(secret.as_bytes()).unwrap();
    jsonwebtoken::encode(&Header::new(algorithm), &build_claims(changes), &key).unwrap()
}

fn sign_token(changes: Value) -> String {
    sign_hmac_token(Algorithm::HS256, SHARED_SECRET, changes)
}

fn format_bearer(token: &str) -> String {
    format!("Authorization: Bearer {token}")
}

/// The context that the app gets, having checked that the plain headers agree with it.
async fn get_context(proxy: &mut RecordingProxy, lines: &str) -> Value {
    let headers = proxy.get_forwarded_headers(lines).await;
    let (payload, _) = headers["x-one-context"].to_str().unwrap().split_once('.').unwrap();
    let context: Value = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(payload).unwrap()).unwrap();
    assert_eq!(headers["x-one-auth"], context["mode"].as_str().unwrap());
    let user = headers.get("x-one-user").map(|user| str::from_utf8(user.as_bytes()).unwrap());
    assert_eq!(user, context["user"]["sub"].as_str());
    context
}

async fn is_user(proxy: &mut RecordingProxy, token: &str) -> bool {
    get_context(proxy, &format_bearer(token)).await["mode"] == "user"
}

#[tokio::test]
async fn a_valid_token_names_the_user_as_a_bearer_or_in_the_cookie() {
    let mut proxy = start_proxy(build_identity());
    let token =
        sign_token(json!({"sub": "idp|7", "aud": ["other", "crm"], "permissions": ["read"]}));
    let beside_another = format!("{}\nCookie: session=\"{token}\"", format_bearer("the-apps-own"));
    for lines in [format_bearer(&token), format!("Cookie: a=é; session={token}"), beside_another] {
        let context = get_context(&mut proxy, &lines).await;
        assert_eq!(context["user"]["sub"], "idp|7");
        assert_eq!(context["permissions"], json!(["read"]));
        assert_eq!(context["acting"], false);
    }
    let elsewhere = format!("Cookie: session2={token}; xsession={token}");
    assert_eq!(get_context(&mut proxy, &elsewhere).await["mode"], "anonymous");
}

#[tokio::test]
async fn a_token_with_a_wrong_or_missing_claim_is_anonymous() {
    let mut proxy = start_proxy(build_identity());
    let now = get_current_timestamp();
    let invalid_claims = json!({
        "exp": [null, now - 2, "never"],
        "nbf": [now + 300],
        "iss": [null, "https://other.example"],
        "aud": [null, "other", []],
        "sub": [null, "", 7, "a\u{0}", "a\r\nX-One-Auth: job", " admin", "a\u{85}", "x".repeat(513)],
    });
    for (claim, values) in invalid_claims.as_object().unwrap() {
        for value in values.as_array().unwrap() {
            assert!(
                !is_user(&mut proxy, &sign_token(json!({claim: value}))).await,
                "{claim}: {value}"
            );
        }
    }
    assert!(is_user(&mut proxy, &sign_token(json!({"nbf": now + 20}))).await);
}

#[tokio::test]
async fn a_token_signed_any_other_way_is_anonymous() {
    let mut proxy = start_proxy(build_identity());
    let parts = [json!({"alg": "none"}), build_claims(json!({}))];
    let unsigned = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string()) + ".").concat();
    let wrong_secret = sign_hmac_token(Algorithm::HS256, "another secret", json!({}));
    for token in
        [unsigned, wrong_secret, sign_hmac_token(Algorithm::HS512, SHARED_SECRET, json!({}))]
    {
        assert!(!is_user(&mut proxy, &token).await, "{token}");
    }
}

#[tokio::test]
async fn an_act_claim_marks_an_acting_session() {
    let lines = format_bearer(&sign_token(json!({"act": {"sub": "support"}})));
    assert_eq!(get_context(&mut start_proxy(build_identity()), &lines).await["acting"], true);
}

#[tokio::test]
async fn permissions_come_from_the_named_claim() {
    let cases = [
        ("scope", json!({"scope": "a b"})),
        ("realm.roles", json!({"realm": {"roles": ["a", 1, "b"]}})),
        ("https://id.example/roles", json!({"https://id.example/roles": ["a", "b"]})),
    ];
    for (claim, changes) in cases {
        let mut proxy =
            start_proxy(Identity { permissions_claim: Some(claim.into()), ..build_identity() });
        let context = get_context(&mut proxy, &format_bearer(&sign_token(changes))).await;
        assert_eq!(context["permissions"], json!(["a", "b"]));
    }
}

#[tokio::test]
async fn the_context_never_exceeds_the_usual_header_size_limit() {
    let mut proxy = start_proxy(build_identity());
    let sign_with_length =
        |length| sign_token(json!({"sub": "\"".repeat(512), "permissions": ["p".repeat(length)]}));
    assert!(
        proxy.get_forwarded_headers(&format_bearer(&sign_with_length(4092))).await["x-one-context"]
            .len()
            < 8000
    );
    assert_eq!(
        parse_status(&send_get(proxy.edge, "/", &format_bearer(&sign_with_length(4093))).await),
        431
    );
}

/// A key pair's public JWK, and a valid token signed with its private key.
fn generate_key_pair(id: &str) -> (Value, String) {
    let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let key = EncodingKey::from_ec_der(&pair.serialize_der());
    let mut jwk = json!(Jwk::from_encoding_key(&key, Algorithm::ES256).unwrap());
    jwk["kid"] = id.into();
    let header = Header { kid: Some(id.into()), ..Header::new(Algorithm::ES256) };
    (jwk, jsonwebtoken::encode(&header, &build_claims(json!({})), &key).unwrap())
}

struct Provider {
    document: Value,
    fetch_count: usize,
}

fn start_with_provider(keys: Value, timing: Timing) -> (RecordingProxy, Arc<Mutex<Provider>>) {
    let provider =
        Arc::new(Mutex::new(Provider { document: json!({"keys": keys}), fetch_count: 0 }));
    let served = provider.clone();
    let addr = spawn_server(bind_any_port(), None, move |_, _| {
        let mut provider = served.lock();
        provider.fetch_count += 1;
        std::future::ready(Response::new(Full::from(provider.document.to_string())))
    });
    let jwks_url = Some(format!("http://{addr}/keys?v=1"));
    let identity = Some(Identity { jwks_url, hs256_secret: None, ..build_identity() });
    (EdgeSetup { identity, timing, ..EdgeSetup::default() }.start_with_recording_app(), provider)
}

#[tokio::test]
async fn one_fetch_serves_concurrent_requests_and_unknown_keys_cause_no_more() {
    let ((jwk, token), (_, unknown_token)) = (generate_key_pair("a"), generate_key_pair("b"));
    let timing = Timing { key_retry_interval: Duration::from_secs(600), ..Timing::default() };
    let (mut proxy, provider) = start_with_provider(json!([jwk]), timing);
    let lines = format_bearer(&token);
    join_all((0..20).map(|_| send_get(proxy.edge, "/", &lines))).await;
    for _ in 0..20 {
        assert_eq!(proxy.take_request().unwrap().headers()["x-one-user"], "u1");
    }
    assert!(!is_user(&mut proxy, &unknown_token).await);
    assert_eq!(provider.lock().fetch_count, 1);
}

#[tokio::test]
async fn a_new_key_is_fetched_when_a_token_names_it() {
    let ((old, old_token), (new, new_token)) = (generate_key_pair("old"), generate_key_pair("new"));
    let timing = Timing { key_retry_interval: Duration::ZERO, ..Timing::default() };
    let (mut proxy, provider) = start_with_provider(json!([old]), timing);
    assert!(is_user(&mut proxy, &old_token).await);
    provider.lock().document = json!({"keys": [new]});
    assert!(is_user(&mut proxy, &new_token).await);
    assert!(!is_user(&mut proxy, &old_token).await);
}

#[tokio::test]
async fn a_revoked_key_stops_working_at_the_next_refresh() {
    let (jwk, token) = generate_key_pair("a");
    let timing = Timing { key_refresh_interval: Duration::ZERO, ..Timing::default() };
    let (mut proxy, provider) = start_with_provider(json!([jwk]), timing);
    assert!(is_user(&mut proxy, &token).await);
    provider.lock().document = json!({"keys": []});
    assert!(!is_user(&mut proxy, &token).await);
}

#[tokio::test]
async fn the_old_keys_stay_when_the_new_set_is_unusable() {
    for document in [json!("down"), json!({"keys": [], "padding": "x".repeat(300_000)})] {
        let (jwk, token) = generate_key_pair("a");
        let timing = Timing { key_refresh_interval: Duration::ZERO, ..Timing::default() };
        let (mut proxy, provider) = start_with_provider(json!([jwk]), timing);
        assert!(is_user(&mut proxy, &token).await);
        provider.lock().document = document;
        assert!(is_user(&mut proxy, &token).await);
        assert_eq!(provider.lock().fetch_count, 2);
    }
}

#[tokio::test]
async fn the_key_fixes_the_algorithm() {
    let rsa: Value = serde_json::from_str(include_str!("../../vectors/rsa-tokens.json")).unwrap();
    let (mut proxy, _) = start_with_provider(json!([rsa["jwk"]]), Timing::default());
    assert!(is_user(&mut proxy, rsa["RS256"].as_str().unwrap()).await);
    assert!(!is_user(&mut proxy, rsa["RS512"].as_str().unwrap()).await);
    let public_half = rsa["jwk"]["n"].as_str().unwrap();
    assert!(!is_user(&mut proxy, &sign_hmac_token(Algorithm::HS256, public_half, json!({}))).await);
}

#[tokio::test]
async fn unusable_published_keys_are_skipped() {
    let ((good, good_token), (mut for_encryption, its_token)) =
        (generate_key_pair("a"), generate_key_pair("b"));
    let mut for_wrapping = for_encryption.clone();
    for_encryption["use"] = "enc".into();
    for_wrapping["key_ops"] = json!(["wrapKey"]);
    let symmetric = json!({"kty": "oct", "k": URL_SAFE_NO_PAD.encode(SHARED_SECRET)});
    let too_short = json!({"kty": "OKP", "crv": "Ed25519", "x": "AA"});
    let keys =
        json!([7, {"kty": "future"}, symmetric, too_short, for_encryption, for_wrapping, good]);
    let (mut proxy, _) = start_with_provider(keys, Timing::default());
    assert!(is_user(&mut proxy, &good_token).await);
    let eddsa = format!("{}.e30.AA", URL_SAFE_NO_PAD.encode(r#"{"alg":"EdDSA"}"#));
    for token in [its_token, sign_token(json!({})), eddsa] {
        assert!(!is_user(&mut proxy, &token).await, "{token}");
    }
}

#[tokio::test]
async fn one_environments_hung_key_fetches_leave_a_connection_for_a_neighbours() {
    const HUNG_PORTALS: i64 = 20;
    let (jwk, token) = generate_key_pair("a");
    let document = json!({ "keys": [jwk] }).to_string();
    let provider = spawn_server(bind_any_port(), None, move |_, _| {
        std::future::ready(Response::new(Full::from(document.clone())))
    });
    let (hung_provider, app) = (ScriptedApp::new().await, ScriptedApp::new().await);
    let build_tenant = |environment, installation, provider| {
        let jwks_url = Some(format!("http://{provider}/{installation}"));
        let identity = Some(Identity { jwks_url, hs256_secret: None, ..build_identity() });
        let setup = EdgeSetup { identity, ..EdgeSetup::default() };
        setup.build_tenant(app.addr(), environment, installation)
    };
    let hung = (1..=HUNG_PORTALS).map(|id| build_tenant(1, id, hung_provider.addr()));
    let installations = hung.chain([build_tenant(2, 99, provider)]).collect();
    let edge = EdgeSetup::default().start_edge_with(installations);

    let lines = format!("{}\r\n", format_bearer(&token));
    let _visitors =
        join_all((1..=HUNG_PORTALS).map(|id| send_to_tenant(edge, id, "/", &lines))).await;
    let _hung_fetch = hung_provider.accept().await;
    let _neighbour = send_to_tenant(edge, 99, "/neighbour", &lines).await;
    // The other requests reach the app only when their fetches time out.
    let head = app.accept().await.read_head().await;
    assert!(head.starts_with("GET /neighbour") && head.contains("x-one-user: u1"), "{head}");
}
