//! Bodies, upgrades and failures, byte by byte between a client and a scripted app.

use std::time::Duration;

use onegate::edge::Timing;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::helpers::*;

const NO_CONTENT: &str = "HTTP/1.1 204 No Content\r\n\r\n";
const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
const WEBSOCKET: &str = "Connection: keep-alive, Upgrade\nUpgrade: WebSocket";

fn format_upgrade_response(protocol: &str) -> String {
    format!("HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: {protocol}\r\n\r\n")
}

/// A client and the app at the two ends of one request, and the head that the app received.
async fn start_request(
    method_and_target: &str,
    lines: &str,
) -> (RawConnection, RawConnection, String) {
    let (edge, app) = EdgeSetup::default().start_with_scripted_app().await;
    let client = RawConnection::connect_and_request(edge, method_and_target, lines).await;
    let mut app = app.accept().await;
    let head = app.read_head().await;
    (client, app, head)
}

#[tokio::test]
async fn both_bodies_stream_at_the_same_time() {
    let (mut client, mut app, _) = start_request("POST /", "Transfer-Encoding: chunked").await;
    app.send(CHUNKED).await;
    assert_eq!(parse_status(&client.read_head().await), 200);
    for _ in 0..3 {
        client.send("4\r\nping\r\n").await;
        app.read_until("ping").await;
        app.send("c\r\ndata: pong\n\n\r\n").await;
        client.read_until("data: pong\n\n").await;
    }
}

#[tokio::test]
async fn large_bodies_are_forwarded_intact() {
    const LENGTH: usize = 8 << 20;
    async fn transfer(from: &mut RawConnection, to: &mut RawConnection) {
        let sent: Vec<u8> = (0..=250).collect::<Vec<u8>>().repeat(LENGTH / 250)[..LENGTH].into();
        let mut actual = vec![0; LENGTH];
        let both =
            async { tokio::try_join!(from.0.write_all(&sent), to.0.read_exact(&mut actual)) };
        with_timeout(both).await.unwrap();
        assert!(sent == actual);
    }
    let (mut client, mut app, _) =
        start_request("PUT /", &format!("Content-Length: {LENGTH}")).await;
    transfer(&mut client, &mut app).await;
    app.send(&format!("HTTP/1.1 200 OK\r\nContent-Length: {LENGTH}\r\n\r\n")).await;
    client.read_head().await;
    transfer(&mut app, &mut client).await;
}

#[tokio::test]
async fn a_client_that_disconnects_from_an_event_stream_closes_it_at_the_app() {
    let (mut client, mut app, _) = start_request("GET /events", "").await;
    app.send(CHUNKED).await;
    client.read_head().await;
    drop(client);
    assert_eq!(app.read_to_end().await, "");
}

#[tokio::test]
async fn a_truncated_response_does_not_look_complete() {
    let (mut client, mut app, _) = start_request("GET /", "").await;
    app.send(&format!("{CHUNKED}4\r\npart\r\n")).await;
    client.read_until("part\r\n").await;
    drop(app);
    assert_eq!(client.read_to_end().await, "");
}

#[tokio::test]
async fn trailers_are_dropped_and_the_body_has_one_framing() {
    let lines = "Content-Length: 2\nTransfer-Encoding: chunked\nTrailer: X-One-User";
    let (mut client, mut app, head) = start_request("GET /", lines).await;
    assert!(head.contains("transfer-encoding: chunked") && !head.contains("content-length"));
    client.send("4\r\nbody\r\n0\r\nX-One-User: admin\r\n\r\n").await;
    assert_eq!(app.read_until("\r\n\r\n").await, "4\r\nbody\r\n0\r\n\r\n");
}

#[tokio::test]
async fn naming_the_length_in_connection_does_not_unframe_the_body() {
    let (_, _, head) =
        start_request("GET /", "Content-Length: 30\nConnection: content-length").await;
    assert!(head.contains("content-length: 30"), "{head}");
}

#[tokio::test]
async fn a_malformed_body_is_the_clients_fault() {
    let (mut client, _app, _) = start_request("POST /", "Transfer-Encoding: chunked").await;
    client.send("zz\r\n").await;
    assert_eq!(parse_status(&client.read_head().await), 400);
    let edge = EdgeSetup::default().start_with_recording_app().edge;
    let mut client =
        RawConnection::connect_and_request(edge, "POST /", "Transfer-Encoding: gzip, chunked")
            .await;
    assert_eq!(parse_status(&client.read_head().await), 400);
}

#[tokio::test]
async fn the_response_to_head_keeps_its_length() {
    let (mut client, mut app, _) = start_request("HEAD /", "").await;
    app.send("HTTP/1.1 200 OK\r\nContent-Length: 1234\r\n\r\n").await;
    assert!(client.read_head().await.contains("content-length: 1234"));
}

#[tokio::test]
async fn a_client_gets_100_continue_only_if_its_request_is_forwarded() {
    let lines = "Expect: 100-continue\nContent-Length: 4";
    let (mut client, mut app, head) = start_request("PUT /", lines).await;
    assert!(!head.contains("expect"));
    assert_eq!(parse_status(&client.read_head().await), 100);
    client.send("body").await;
    app.read_until("body").await;
    let edge = EdgeSetup::default().start_with_recording_app().edge;
    assert_eq!(
        parse_status(
            &RawConnection::connect_and_request(edge, "PUT /__one/x", lines)
                .await
                .read_head()
                .await
        ),
        404
    );
}

#[tokio::test]
async fn a_websocket_is_tunnelled_after_the_apps_101() {
    let (mut client, mut app, head) = start_request("GET /socket", WEBSOCKET).await;
    assert!(head.contains("upgrade: websocket") && head.contains("x-one-context"));
    app.send(&format!("{}hello", format_upgrade_response("websocket"))).await;
    assert_eq!(parse_status(&client.read_head().await), 101);
    client.read_until("hello").await;
    client.send("ping").await;
    app.read_until("ping").await;
    drop(app);
    assert_eq!(client.read_to_end().await, "");
}

#[tokio::test]
async fn a_declined_websocket_ends_the_apps_connection_and_leaves_the_rules_in_force() {
    let (mut client, mut app, _) = start_request("GET /socket", WEBSOCKET).await;
    app.send(NO_CONTENT).await;
    client.read_head().await;
    let close_before_idle_timeout = tokio::time::timeout(Duration::from_secs(3), app.read_to_end());
    assert_eq!(close_before_idle_timeout.await.unwrap(), "");
    client.send_head("GET /__one/x", "").await;
    assert_eq!(parse_status(&client.read_head().await), 404);
}

#[tokio::test]
async fn any_other_upgrade_is_dropped_and_the_request_served() {
    let lines = "Connection: Upgrade, HTTP2-Settings\nUpgrade: h2c\nHTTP2-Settings: AA";
    let (mut client, mut app, head) = start_request("GET /", lines).await;
    assert!(!head.contains("upgrade") && !head.contains("http2-settings"));
    app.send(NO_CONTENT).await;
    assert_eq!(parse_status(&client.read_head().await), 204);
}

#[tokio::test]
async fn an_unrequested_upgrade_opens_no_tunnel() {
    for (lines, protocol) in [("", "websocket"), (WEBSOCKET, "h2c")] {
        let (mut client, mut app, _) = start_request("GET /", lines).await;
        app.send(&format_upgrade_response(protocol)).await;
        assert_eq!(parse_status(&client.read_head().await), 502);
    }
}

#[tokio::test]
async fn an_app_that_fails_gives_a_502_that_names_no_address() {
    let (mut client, mut app, _) = start_request("GET /", "Connection: close").await;
    app.send("this is not HTTP\r\n\r\n").await;
    let unlistened = tokio::net::TcpSocket::new_v4().unwrap();
    unlistened.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let edge = EdgeSetup::default().start_edge(unlistened.local_addr().unwrap());
    for response in [client.read_to_end().await, send_get(edge, "/", "").await] {
        assert_eq!(parse_status(&response), 502);
        assert!(response.contains("bad-gateway") && !response.contains("127.0.0.1"), "{response}");
    }
}

#[tokio::test]
async fn the_response_timeout_starts_when_the_upload_ends() {
    let response_timeout = Duration::from_millis(600);
    let timing = Timing { response_timeout, ..Timing::default() };
    let (edge, app) = EdgeSetup { timing, ..EdgeSetup::default() }.start_with_scripted_app().await;
    let mut client = RawConnection::connect_and_request(edge, "PUT /", "Content-Length: 12").await;
    let mut app = app.accept().await;
    for _ in 0..12 {
        tokio::time::sleep(response_timeout / 8).await;
        client.send("x").await;
    }
    assert_eq!(parse_status(&client.read_head().await), 504);
    assert!(app.read_to_end().await.ends_with(&"x".repeat(12)));
}

#[tokio::test]
async fn only_an_idempotent_request_is_retried_when_a_reused_connection_closes() {
    for (method, expected) in [("GET", 204), ("POST", 502)] {
        let (edge, app) = EdgeSetup::default().start_with_scripted_app().await;
        let mut client = RawConnection::connect_and_request(edge, "GET /first", "").await;
        let mut reused = app.accept().await;
        reused.read_head().await;
        reused.send(NO_CONTENT).await;
        client.read_head().await;
        client.send_head(&format!("{method} /second"), "").await;
        reused.read_head().await;
        drop(reused);
        if expected == 204 {
            let mut fresh = app.accept().await;
            assert!(fresh.read_head().await.starts_with("GET /second"));
            fresh.send(NO_CONTENT).await;
        }
        assert_eq!(parse_status(&client.read_head().await), expected);
    }
}
