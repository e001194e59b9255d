//! Routing by host, and the headers that an app receives.

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{HeaderMap, Request};
use onegate::model::MacKey;

use super::helpers::*;

#[tokio::test]
async fn the_host_picks_the_app_whatever_its_case_and_port() {
    let mut proxy = EdgeSetup::default().start_with_recording_app();
    let hosts = [
        ("Host: CRM.Example:8443\r\n", 200),
        ("Host: crm.example.\r\n", 200),
        ("Host: other.example\r\n", 404),
        ("Host: [::1]\r\n", 404),
        ("Host: crm.example:80@other.example\r\n", 400),
        ("Host: crm.example\r\nHost: other.example\r\n", 400),
        ("", 400),
    ];
    for (lines, expected) in hosts {
        let mut connection = RawConnection::connect(proxy.edge).await;
        connection.send(&format!("GET / HTTP/1.1\r\n{lines}\r\n")).await;
        assert_eq!(parse_status(&connection.read_head().await), expected, "{lines}");
        assert_eq!(proxy.take_request().is_some(), expected == 200);
    }
}

#[tokio::test]
async fn an_inactive_installation_is_not_found() {
    let mut proxy = EdgeSetup { inactive: true, ..EdgeSetup::default() }.start_with_recording_app();
    let response = send_get(proxy.edge, "/", "").await;
    assert_eq!(parse_status(&response), 404);
    assert!(response.contains("application/problem+json") && response.contains(r#""not-found""#));
    assert!(proxy.take_request().is_none());
}

#[tokio::test]
async fn the_app_gets_its_own_host_the_clients_details_and_a_signed_context() {
    let mut proxy = EdgeSetup::default().start_with_recording_app();
    let headers = proxy.get_forwarded_headers("Webhook-Id: msg_1\nX-Onerous: kept").await;
    let expected = [
        ("host", &*proxy.app.to_string()),
        ("x-forwarded-host", HOST),
        ("x-forwarded-for", "127.0.0.1"),
        ("x-forwarded-proto", "http"),
        ("x-one-auth", "anonymous"),
        ("x-one-app", "crm"),
        ("x-one-environment", "live"),
        ("x-one-portal-key", "acme"),
        ("webhook-id", "msg_1"),
        ("x-onerous", "kept"),
    ];
    for (name, value) in expected {
        assert_eq!(headers[name], value);
    }
    let tag = MacKey::new(&SECRET).sign(&[b"context.", headers["x-one-context"].as_bytes()]);
    assert_eq!(headers["x-one-context-signature"], format!("v1,{}", STANDARD.encode(tag)));
}

#[tokio::test]
async fn forbidden_headers_are_removed_in_any_spelling() {
    let mut proxy = EdgeSetup::default().start_with_recording_app();
    let names = "X-One-Auth X-One-User X_One_User x.one.context X-One-Future X-Original-URL \
        X_Rewrite_Url X-Forwarded-For X_Forwarded_Host X-Forwarded-Proto X-Forwarded-Prefix \
        Forwarded X-Real-IP Keep-Alive TE Trailer Transfer_Encoding Upgrade Proxy \
        Proxy-Authorization X-Hop X_Hop";
    let lines: String = names.split(' ').map(|name| format!("{name}: forged\n")).collect();
    let headers =
        proxy.get_forwarded_headers(&format!("{lines}Connection: x-hop, X-One-Auth")).await;
    assert!(headers.values().all(|value| value != "forged"), "{headers:?}");
    assert!(!headers.contains_key("connection"));
    assert_eq!(headers["x-one-auth"], "anonymous");
    assert_eq!(headers["x-forwarded-for"], "127.0.0.1");
}

#[tokio::test]
async fn only_a_trusted_proxy_may_set_forwarding_headers_and_no_others() {
    let lines = "X-Forwarded-For: 203.0.113.9\nX-Forwarded-Proto: https\nX-One-User: admin\n\
        X_Forwarded_For: odd\nX-Forwarded-Host: other.example\nX-Forwarded-Uri: /__one/x";
    let cases =
        [("127.0.0.0/8", "203.0.113.9, 127.0.0.1", "https"), ("10.0.0.0/8", "127.0.0.1", "http")];
    for (proxies, chain, scheme) in cases {
        let setup =
            EdgeSetup { trusted_proxies: vec![proxies.parse().unwrap()], ..EdgeSetup::default() };
        let headers = setup.start_with_recording_app().get_forwarded_headers(lines).await;
        assert_eq!(headers["x-forwarded-for"], chain);
        assert_eq!(headers["x-forwarded-proto"], scheme);
        assert_eq!(headers["x-forwarded-host"], HOST);
        for name in ["x-one-user", "x_forwarded_for", "x-forwarded-uri"] {
            assert!(!headers.contains_key(name), "{name}");
        }
    }
}

#[tokio::test]
async fn an_environments_headers_replace_the_clients() {
    let mut headers = HeaderMap::new();
    headers.insert("x-bypass", "configured".parse().unwrap());
    let mut proxy = EdgeSetup { headers, ..EdgeSetup::default() }.start_with_recording_app();
    let received = proxy.get_forwarded_headers("X-Bypass: guess\nX-Bypass: another").await;
    assert_eq!(received.get_all("x-bypass").iter().collect::<Vec<_>>(), ["configured"]);
}

#[tokio::test]
async fn an_http2_request_arrives_with_its_body_and_one_cookie_header() {
    let mut proxy = EdgeSetup::default().start_with_recording_app();
    let request = Request::post("http://crm.example/a").header("cookie", "a=1");
    let request = request.header("cookie", "b=2").body("hello".into()).unwrap();
    let mut client = connect_http2(RawConnection::connect(proxy.edge).await.0).await;
    assert_eq!(client.send_request(request).await.unwrap().status(), 200);
    let received = proxy.take_request().unwrap();
    assert_eq!(received.headers()["cookie"], "a=1; b=2");
    assert_eq!(received.body(), "hello");
}

#[tokio::test]
async fn a_response_loses_its_hop_by_hop_headers_and_keeps_the_rest() {
    let (edge, app) = EdgeSetup::default().start_with_scripted_app().await;
    let mut client = RawConnection::connect_and_request(edge, "GET /", "").await;
    let mut app = app.accept().await;
    app.read_head().await;
    app.send(
        "HTTP/1.0 302 Found\r\nLocation: /login\r\nConnection: close, x-hop\r\nX-Hop: 1\r\n\
        Keep-Alive: timeout=5\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\nContent-Length: 0\r\n\r\n",
    )
    .await;
    let head = client.read_head().await;
    for expected in ["HTTP/1.1 302", "location: /login", "set-cookie: a=1", "set-cookie: b=2"] {
        assert!(head.contains(expected), "{head}");
    }
    for removed in ["x-hop", "keep-alive", "connection"] {
        assert!(!head.contains(removed), "{head}");
    }
}

#[tokio::test]
async fn the_dashboards_cookie_never_reaches_an_app() {
    let mut proxy = EdgeSetup::default().start_with_recording_app();
    let lines = "Cookie: onegate_sign_in=s; a=onegate_sign_in\nCookie: b=2;onegate_sign_in =t";
    assert_eq!(proxy.get_forwarded_headers(lines).await["cookie"], "a=onegate_sign_in; b=2");
    assert!(!proxy.get_forwarded_headers("Cookie: onegate_sign_in=s").await.contains_key("cookie"));
}
