//! A full listener evicts idle connections.

use std::{net::SocketAddr, time::Duration};

use bytes::Bytes;
use futures_util::future::join_all;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use onegate::net::server::{Limits, Tls};
use tokio::net::TcpSocket;

use super::helpers::*;

const MAX_CONNECTIONS: usize = 8;
/// More than the kernel buffers for a peer that does not read.
const LARGE_BODY_BYTES: usize = 32 << 20;
const HTTP2_PREFACE: &str = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

/// No timeout of the listener expires during a test.
fn spawn_small_listener(tls: Option<Tls>) -> SocketAddr {
    let hour = Duration::from_hours(1);
    let limits = Limits {
        max_connections: MAX_CONNECTIONS,
        first_request_timeout: hour,
        idle_timeout: hour,
        write_timeout: hour,
        close_grace_period: hour,
    };
    spawn_server(bind_any_port().with_limits(limits), tls, async |request: Request<Incoming>, _| {
        let body: Bytes = match request.uri().path() {
            "/large" => vec![0; LARGE_BODY_BYTES].into(),
            _ => request.into_body().collect().await.unwrap().to_bytes(),
        };
        Response::new(Full::new(body))
    })
}

/// Opens three times as many connections as the listener admits, and sends `prefix` on each.
async fn open_idle_connections(addr: SocketAddr, prefix: &str) -> Vec<RawConnection> {
    let open_connection = async |_| {
        let mut connection = RawConnection::connect(addr).await;
        connection.send(prefix).await;
        connection
    };
    join_all((0..3 * MAX_CONNECTIONS).map(open_connection)).await
}

#[tokio::test]
async fn a_request_is_served_after_idle_connections_from_the_same_address() {
    let complete_request = "GET / HTTP/1.1\r\nHost: a\r\n\r\n";
    let prefixes = ["", "GET / HTTP/1.1\r\n", HTTP2_PREFACE, complete_request];
    join_all(prefixes.map(async |prefix| {
        let addr = spawn_small_listener(None);
        let _idle = open_idle_connections(addr, prefix).await;
        assert_eq!(parse_status(&send_get(addr, "/", "").await), 200, "{prefix:?}");
    }))
    .await;
}

#[tokio::test]
async fn an_unfinished_tls_handshake_is_evicted() {
    let (files, root) = Certificate::new();
    let addr = spawn_small_listener(Some(files.load_tls()));
    let _idle = open_idle_connections(addr, "\x16").await;
    let stream = with_timeout(connect_tls(addr, &root)).await.unwrap();
    let request = Request::get("https://a/").body(Full::default()).unwrap();
    assert_eq!(connect_http2(stream).await.send_request(request).await.unwrap().status(), 200);
}

#[tokio::test]
async fn the_older_idle_connection_of_another_client_is_kept() {
    let addr = spawn_small_listener(None);
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.2:0".parse().unwrap()).unwrap();
    let mut neighbour = RawConnection(socket.connect(addr).await.unwrap());
    neighbour.send_head("GET /", "").await;
    neighbour.read_head().await;

    let _idle = open_idle_connections(addr, "").await;
    assert_eq!(parse_status(&send_get(addr, "/", "").await), 200);
    neighbour.send_head("GET /", "").await;
    assert_eq!(parse_status(&neighbour.read_head().await), 200);
}

#[tokio::test]
async fn a_pending_upload_and_an_unread_download_are_not_evicted() {
    let addr = spawn_small_listener(None);
    let mut upload = RawConnection::connect_and_request(addr, "PUT /", "Content-Length: 4").await;
    let mut download =
        RawConnection::connect_and_request(addr, "GET /large", "Connection: close").await;
    download.read_head().await;

    let _idle = open_idle_connections(addr, "").await;
    assert_eq!(parse_status(&send_get(addr, "/", "").await), 200);
    upload.send("body").await;
    assert_eq!(parse_status(&upload.read_until("body").await), 200);
    assert_eq!(download.read_to_end().await.len(), LARGE_BODY_BYTES);
}
