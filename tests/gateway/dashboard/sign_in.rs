//! Signing in and out.

use serde_json::json;

use super::support::*;
use crate::harness::*;

#[tokio::test]
async fn signing_in_redirects_to_the_requested_page_and_never_to_another_origin() {
    let context = TestContext::with_queue().await;
    let anonymous = Browser::new(&context.admin().url);
    let root = ApiResponse::read(build_http_client().get(&anonymous.url).send().await.unwrap())
        .await
        .unwrap();
    assert_eq!(get_header(&root, "location"), "/dashboard");
    let redirect = anonymous.get("/jobs?status=failed").await;
    let form =
        anonymous.read(get_header(&redirect, "location").trim_start_matches("/dashboard")).await;
    assert!(form.contains(r#"name="next" value="/dashboard/jobs?status=failed""#));

    for (next, expected) in [
        ("/dashboard/jobs?status=failed", "/dashboard/jobs?status=failed"),
        ("https://elsewhere.example/dashboard/", "/dashboard"),
        ("//elsewhere.example", "/dashboard"),
        ("/dashboard/\r\nx: y", "/dashboard"),
    ] {
        let response = anonymous.post("/sign-in", &[("token", ADMIN_TOKEN), ("next", next)]).await;
        assert_eq!(get_header(&response, "location"), expected);
    }
}

#[tokio::test]
async fn the_cookie_is_hidden_from_scripts_and_is_no_token() {
    let context = TestContext::with_queue().await;
    let browser = Browser::new(&context.admin().url);
    let response = browser.post("/sign-in", &[("token", ADMIN_TOKEN)]).await;
    let line = get_header(&response, "set-cookie");
    assert!(line.ends_with("; HttpOnly; SameSite=Lax; Path=/dashboard; Max-Age=43200"), "{line}");

    let value = percent_encoding::percent_decode_str(extract_between(line, "sign_in=", ";")[0])
        .decode_utf8_lossy();
    context.admin().with_token(&value).get("/jobs").await.expect(401);
    let with_cookie = context.admin().with_token("").with_header("cookie", line);
    with_cookie.get("/jobs").await.expect(401);

    let behind_tls = browser.with_origin_headers(&[
        ("origin", "https://ops.example"),
        ("sec-fetch-site", "same-origin"),
    ]);
    let response = behind_tls.post("/sign-in", &[("token", ADMIN_TOKEN)]).await;
    assert!(get_header(&response, "set-cookie").contains("; Secure"));
}

#[tokio::test]
async fn a_sign_in_is_valid_on_every_gateway_until_sign_out_revocation_or_expiry() {
    let context = TestContext::with_queue().await;
    let second = Gateway::start_serve(&context.database).await;
    let reader = context.admin().create_token("read", json!({})).await;
    let [signed_out, revoked, old] = [
        Browser::sign_in(context.admin()).await,
        Browser::sign_in(&reader).await,
        Browser::sign_in(context.admin()).await,
    ];
    let mut on_second_gateway = old.clone();
    on_second_gateway.url = second.api.url.clone();
    context.advance_clock(2 * 86_400).await;
    on_second_gateway.read("/jobs").await;
    assert_eq!(on_second_gateway.get("/clock").await.status, 404);

    signed_out.post("/sign-out", &[]).await;
    assert_eq!(signed_out.get("/jobs").await.status, 303);

    let tokens = revoked.get("/tokens").await;
    assert_eq!(tokens.status, 403);
    let newest = find_link(&old.read("/tokens").await, "<tbody>").unwrap();
    old.submit(&newest, &[]).await;
    assert_eq!(revoked.get("/jobs").await.status, 303);

    context
        .database
        .execute("UPDATE onegate.sign_ins SET expires_at = expires_at - interval '12 hours'")
        .await;
    assert_eq!(old.get("/jobs").await.status, 303);
}

#[tokio::test]
async fn the_link_that_dev_prints_signs_in_once_and_contains_no_token() {
    let gateway = Gateway::start_dev(&Database::new().await).await;
    let link = gateway.find_output_line("open ");
    let (page, code) = (link.split_once("/dashboard").unwrap().1, link.split_once('=').unwrap().1);
    assert!(!gateway.read_output().contains(ADMIN_TOKEN));
    gateway.api.with_token(code).get("/jobs").await.expect(401);
    let mut anonymous = Browser::new(&gateway.api.url);
    anonymous.cookie = format!("onegate_sign_in={code}");
    assert_eq!(anonymous.get("/jobs").await.status, 303);

    let response = anonymous.get(page).await;
    assert_eq!(get_header(&response, "location"), "/dashboard");
    let browser = anonymous.clone().with_cookie_from(&response);
    assert!(browser.read("").await.contains("Deploy your first app"));
    assert_eq!(browser.get(page).await.status, 303);
    let again = anonymous.get(page).await;
    assert!(again.status == 401 && again.text.contains("has been used"));
}

#[tokio::test]
async fn wrong_tokens_count_against_the_same_limit_as_in_the_api() {
    let context = TestContext::with_queue().await;
    let browser = Browser::new(&context.admin().url);
    let as_app = browser.post("/sign-in", &[("token", &context.app_token)]).await;
    assert!(as_app.status == 403 && !as_app.headers.contains_key("set-cookie"));
    let guess = async || browser.post("/sign-in", &[("token", "a-guess")]).await;
    let first = guess().await;
    assert!(first.status == 401 && !first.text.contains("a-guess"));

    wait_until("the form is rate limited", async || (guess().await.status == 429).then_some(()))
        .await;
    context.admin().with_token("another").get("/jobs").await.expect(429);
    Browser::sign_in(context.admin()).await.read("").await;
}

#[tokio::test]
async fn only_the_api_listener_has_a_dashboard() {
    let mut command = build_gateway_command("serve", &Database::new().await);
    let gateway = Gateway::start(command.args(["--app-api-addr", "127.0.0.1:0"])).await;
    assert!(!gateway.read_output().contains("sign-in"));
    Browser::new(&gateway.api.url).read("/sign-in").await;
    for url in [gateway.find_output_line("apps "), gateway.edge_url.clone()] {
        assert_eq!(Browser::new(&url).get("/sign-in").await.status, 404);
    }
}
