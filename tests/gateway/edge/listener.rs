//! What every listener does: TLS, its limits, and shutdown.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use onegate::net::server::{Limits, Listener, Peer, TimedBody, Tls, TlsError};
use tokio::{io::AsyncWriteExt, sync::Notify, time::sleep};
use tokio_util::sync::CancellationToken;

use super::helpers::*;

const SHORT_TIMEOUT: Duration = Duration::from_millis(200);
/// More than the kernel will buffer for a peer that does not read.
const LARGE_BODY_BYTES: usize = 32 << 20;

async fn handle_request(request: Request<Incoming>, _: Peer) -> Response<Full<Bytes>> {
    match request.uri().path() {
        "/large" => return Response::new(vec![0; LARGE_BODY_BYTES].into()),
        "/slow" => sleep(SHORT_TIMEOUT * 4).await,
        "/read" => {
            if let Err(error) =
                TimedBody::with_timeout(request.into_body(), SHORT_TIMEOUT).collect().await
            {
                return error.to_problem().into_response();
            }
        }
        _ => {}
    }
    Response::new("ok".into())
}

fn spawn_with_limits(limits: Limits) -> SocketAddr {
    spawn_server(bind_any_port().with_limits(limits), None, handle_request)
}

#[test]
fn a_port_in_use_is_reported_with_the_listener_and_address() {
    let occupied = bind_any_port();
    let message = Listener::bind("edge", occupied.local_addr()).unwrap_err().to_string();
    let start = format!("the edge cannot listen on {}: the port is already", occupied.local_addr());
    assert!(message.starts_with(&start), "{message}");
}

#[tokio::test]
async fn tls_offers_http2_and_the_app_learns_the_scheme() {
    let (files, root) = Certificate::new();
    let mut proxy = EdgeSetup { tls: Some(files.load_tls()), ..EdgeSetup::default() }
        .start_with_recording_app();
    let stream = connect_tls(proxy.edge, &root).await.unwrap();
    assert_eq!(stream.get_ref().1.alpn_protocol(), Some(&b"h2"[..]));
    let request = Request::get("https://crm.example/").body(Full::default()).unwrap();
    assert_eq!(connect_http2(stream).await.send_request(request).await.unwrap().status(), 200);
    assert_eq!(proxy.take_request().unwrap().headers()["x-forwarded-proto"], "https");
}

#[tokio::test]
async fn a_renewed_certificate_is_loaded_and_an_invalid_one_is_not() {
    let (files, first) = Certificate::new();
    let addr = spawn_server(bind_any_port(), Some(files.load_tls()), handle_request);
    std::fs::write(files.path("key"), "half written").unwrap();
    // A skipped reload has no signal, so sleep for longer than the reload interval.
    sleep(Duration::from_millis(1300)).await;
    assert!(connect_tls(addr, &first).await.is_ok());
    let second = files.renew();
    with_timeout(async {
        while connect_tls(addr, &second).await.is_err() {
            sleep(SHORT_TIMEOUT).await;
        }
    })
    .await;
    assert!(connect_tls(addr, &first).await.is_err());
}

#[test]
fn a_bad_certificate_or_key_is_named_at_the_start() {
    let ((files, _), (other, _)) = (Certificate::new(), Certificate::new());
    let (cert, key) = (files.path("cert"), files.path("key"));
    assert!(matches!(Tls::watch(&cert, other.path("key")), Err(TlsError::Mismatch)));
    assert!(matches!(Tls::watch(&key, &key), Err(TlsError::NoCertificate(_))));
    assert!(matches!(Tls::watch(&cert, &cert), Err(TlsError::NoKey(_))));
    assert!(matches!(Tls::watch(files.path("absent"), &key), Err(TlsError::Unreadable(..))));
}

#[tokio::test]
async fn oversized_headers_are_rejected() {
    let addr = spawn_with_limits(Limits::default());
    let build_header = |bytes| format!("Big: {}", "x".repeat(bytes));
    let cases =
        [(build_header(63 << 10), 200), (build_header(65 << 10), 431), ("A: b\n".repeat(101), 431)];
    for (lines, expected) in cases {
        assert_eq!(parse_status(&send_get(addr, "/", &lines).await), expected);
    }
}

#[tokio::test]
async fn a_peer_that_never_completes_a_first_request_is_dropped() {
    let limits = Limits { first_request_timeout: SHORT_TIMEOUT, ..Limits::default() };
    let secure = spawn_server(
        bind_any_port().with_limits(limits),
        Some(Certificate::new().0.load_tls()),
        handle_request,
    );
    let plain = spawn_with_limits(limits);
    let http2_preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
    let starts =
        [(plain, ""), (plain, "GET / HTTP/1.1\r\n"), (plain, http2_preface), (secure, "\x16")];
    for (addr, start) in starts {
        let mut connection = RawConnection::connect(addr).await;
        connection.send(start).await;
        assert!(!connection.read_to_end().await.contains("ok"));
    }
}

#[tokio::test]
async fn a_connection_is_closed_when_idle_but_not_while_it_waits_for_a_response() {
    let limits = Limits {
        idle_timeout: SHORT_TIMEOUT,
        first_request_timeout: SHORT_TIMEOUT,
        ..Limits::default()
    };
    let mut connection = RawConnection::connect_and_request(
        spawn_with_limits(Limits { close_grace_period: SHORT_TIMEOUT, ..limits }),
        "GET /slow",
        "",
    )
    .await;
    assert!(!connection.read_until("ok").await.contains("connection: close"));
    connection.send("GET / HTTP/1.1\r\nNever-Finished: ").await;
    assert_eq!(connection.read_to_end().await, "");
}

#[tokio::test]
async fn a_peer_that_stops_reading_times_out_and_releases_its_permit() {
    let addr = spawn_with_limits(Limits {
        max_connections: 1,
        write_timeout: SHORT_TIMEOUT,
        ..Limits::default()
    });
    let mut stalled = RawConnection::connect_and_request(addr, "GET /large", "").await;
    stalled.read_head().await;
    assert_eq!(parse_status(&send_get(addr, "/", "").await), 200);
    assert!(stalled.read_to_end().await.len() < LARGE_BODY_BYTES);
}

#[tokio::test]
async fn an_http2_peer_that_grants_no_window_is_dropped() {
    let limits = Limits {
        max_connections: 1,
        idle_timeout: SHORT_TIMEOUT,
        close_grace_period: SHORT_TIMEOUT,
        ..Limits::default()
    };
    let addr = spawn_with_limits(limits);
    let mut sender = connect_http2(RawConnection::connect(addr).await.0).await;
    let request = Request::get("http://a/large").body(Full::<Bytes>::default()).unwrap();
    let unread = sender.send_request(request).await.unwrap();
    assert_eq!(parse_status(&send_get(addr, "/", "").await), 200);
    assert!(with_timeout(unread.into_body().collect()).await.is_err());
}

#[tokio::test]
async fn a_body_that_stalls_is_a_408() {
    let mut connection = RawConnection::connect_and_request(
        spawn_with_limits(Limits::default()),
        "POST /read",
        "Content-Length: 9",
    )
    .await;
    connection.send("half").await;
    assert_eq!(parse_status(&connection.read_head().await), 408);
}

#[tokio::test]
async fn a_client_that_sends_before_it_reads_still_gets_an_early_response() {
    let length = format!("Content-Length: {LARGE_BODY_BYTES}");
    let mut connection = RawConnection::connect_and_request(
        spawn_with_limits(Limits::default()),
        "POST /unread",
        &length,
    )
    .await;
    with_timeout(connection.0.write_all(&vec![0; LARGE_BODY_BYTES])).await.unwrap();
    assert_eq!(parse_status(&connection.read_head().await), 200);
}

#[tokio::test]
async fn shutdown_finishes_requests_in_flight_within_the_grace_period() {
    let (shutdown, started) = (CancellationToken::new(), Arc::new(Notify::new()));
    let listener = bind_any_port()
        .with_limits(Limits { close_grace_period: SHORT_TIMEOUT * 3, ..Limits::default() });
    let (addr, stopping, starting) = (listener.local_addr(), shutdown.clone(), started.clone());
    let respond_at_shutdown = move |request: Request<Incoming>, peer| {
        starting.notify_one();
        let stopping = stopping.clone();
        async move {
            stopping.cancelled().await;
            if request.uri() == "/endless" {
                std::future::pending::<()>().await;
            }
            handle_request(request, peer).await
        }
    };
    let serving = tokio::spawn(listener.serve(None, respond_at_shutdown, shutdown.clone()));
    let mut silent = RawConnection::connect(addr).await;
    let mut in_flight = RawConnection::connect_and_request(addr, "GET /", "").await;
    started.notified().await;
    let mut endless = RawConnection::connect_and_request(addr, "GET /endless", "").await;
    started.notified().await;
    shutdown.cancel();
    assert_eq!(parse_status(&in_flight.read_to_end().await), 200);
    with_timeout(serving).await.unwrap().unwrap();
    assert_eq!(silent.read_to_end().await + &endless.read_to_end().await, "");
}
