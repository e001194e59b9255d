//! Outbound requests: reuse of connections, the kinds of failure, TLS and capped reading.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use bytes::Bytes;
use futures_util::{FutureExt, future::join_all};
use http::{Request, Response};
use http_body_util::Full;
use onegate::net::client::*;
use tokio::{io::AsyncWriteExt, task::JoinHandle};

use super::helpers::*;

const POOLED: Route = Route { scope: NetworkScope::AppNetworks, fresh_connection: false };
const EMPTY: &str = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";

type PendingResponse = JoinHandle<Result<Response<ResponseBody>, SendError>>;

fn spawn_post(egress: &Egress, url: &str, route: Route) -> PendingResponse {
    let (egress, url) = (egress.clone(), url.parse().unwrap());
    let request = Request::post("/job").body(Bytes::from("{}").into()).unwrap();
    tokio::spawn(async move { with_timeout(egress.send(&url, request, route)).await })
}

/// An egress with one idle connection to an app, and the app's end of it.
struct WarmClient {
    egress: Egress,
    app: ScriptedApp,
    reused: RawConnection,
}

impl WarmClient {
    async fn new() -> Self {
        let egress = Egress::new(build_loopback_policy(), Vec::new()).unwrap();
        let app = ScriptedApp::new().await;
        let pending = spawn_post(&egress, &format!("http://{}", app.addr()), POOLED);
        let mut reused = app.accept().await;
        send_response(&mut reused, pending, EMPTY).await.unwrap();
        Self { egress, app, reused }
    }

    fn spawn_post(&self, route: Route) -> PendingResponse {
        spawn_post(&self.egress, &format!("http://{}", self.app.addr()), route)
    }

    async fn respond_with(&mut self, text: &str) -> ResponseBody {
        let pending = self.spawn_post(POOLED);
        send_response(&mut self.reused, pending, text).await.unwrap().into_body()
    }
}

async fn send_response(
    app: &mut RawConnection,
    pending: PendingResponse,
    text: &str,
) -> Result<Response<ResponseBody>, SendError> {
    app.read_until("{}").await;
    app.send(text).await;
    pending.await.unwrap()
}

#[tokio::test]
async fn one_connection_serves_consecutive_requests() {
    let mut client = WarmClient::new().await;
    let _never_polled = client.respond_with(EMPTY).await;
    let body = client.respond_with("HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nab").await;
    client.reused.send("cd").await;
    assert_eq!(read_capped(body, 4).await.bytes, "abcd");
    let chunked =
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n";
    let read = read_capped(client.respond_with(chunked).await, 2).await;
    assert!(matches!(read.end, BodyEnd::Complete) && read.bytes == "ab");
    client.respond_with(EMPTY).await;
}

#[tokio::test]
async fn a_full_pool_evicts_an_idle_connection_and_waits_for_a_busy_one() {
    let egress = Egress::new(build_loopback_policy(), Vec::new()).unwrap().with_max_connections(2);
    let apps = join_all([(); 4].map(|()| ScriptedApp::new())).await;
    let send = |app: usize| spawn_post(&egress, &format!("http://{}", apps[app].addr()), POOLED);
    let first = send(0);
    let mut idle = apps[0].accept().await;
    send_response(&mut idle, first, EMPTY).await.unwrap();

    let (second, _third) = (send(1), send(2));
    let (mut busy, _also_busy) = (apps[1].accept().await, apps[2].accept().await);
    assert_eq!(idle.read_to_end().await, "");

    let fourth = send(3);
    // The absence of a connection has no signal.
    let grace_period = std::time::Duration::from_millis(200);
    assert!(tokio::time::timeout(grace_period, apps[3].accept()).await.is_err());
    send_response(&mut busy, second, EMPTY).await.unwrap();
    assert!(send_response(&mut apps[3].accept().await, fourth, EMPTY).await.is_ok());
}

#[tokio::test]
async fn a_full_pool_skips_closed_connections_when_it_evicts() {
    let egress = Egress::new(build_loopback_policy(), Vec::new()).unwrap().with_max_connections(2);
    let apps = join_all([(); 2].map(|()| ScriptedApp::new())).await;
    let send = |app: usize| spawn_post(&egress, &format!("http://{}", apps[app].addr()), POOLED);
    let (first, mut closed) = (send(0), apps[0].accept().await);
    let (second, mut idle) = (send(0), apps[0].accept().await);
    send_response(&mut closed, first, EMPTY).await.unwrap();
    send_response(&mut idle, second, EMPTY).await.unwrap();
    closed.0.shutdown().await.unwrap();
    assert_eq!(closed.read_to_end().await, "");

    let (_third, _busy) = (send(1), apps[1].accept().await);
    let _fourth = send(1);
    let before_idle_expiry = std::time::Duration::from_secs(3);
    tokio::time::timeout(before_idle_expiry, apps[1].accept()).await.unwrap();
}

#[tokio::test]
async fn a_body_over_the_limit_is_truncated_and_its_connection_closed() {
    let mut client = WarmClient::new().await;
    let body =
        client.respond_with("HTTP/1.1 200 OK\r\nContent-Length: 9000000\r\n\r\nabcdef").await;
    let read = read_capped(body, 4).await;
    assert!(matches!(read.end, BodyEnd::Truncated) && read.bytes == "abcd");
    assert_eq!(client.reused.read_to_end().await, "");
}

#[tokio::test]
async fn a_body_that_fails_keeps_its_prefix() {
    let mut client = WarmClient::new().await;
    let body = client.respond_with("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nabc").await;
    drop(client);
    let read = read_capped(body, 100).await;
    assert!(matches!(read.end, BodyEnd::Failed(_)) && read.bytes == "abc");
}

#[tokio::test]
async fn a_connection_that_closed_while_idle_is_replaced_transparently() {
    let mut client = WarmClient::new().await;
    client.reused.0.shutdown().await.unwrap();
    // Lets the runtime observe the close.
    tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    let pending = client.spawn_post(POOLED);
    assert!(send_response(&mut client.app.accept().await, pending, EMPTY).await.is_ok());
    assert_eq!(client.reused.read_to_end().await, "");
}

#[tokio::test]
async fn a_close_counts_as_idle_only_on_a_reused_connection_without_response_bytes() {
    for (fresh_connection, partial_response, idle) in
        [(false, "", true), (false, "HT", false), (true, "", false)]
    {
        let client = WarmClient::new().await;
        let pending = client.spawn_post(Route { fresh_connection, ..POOLED });
        let mut app = if fresh_connection { client.app.accept().await } else { client.reused };
        app.read_until("{}").await;
        app.send(partial_response).await;
        drop(app);
        match pending.await.unwrap() {
            Err(SendError::ClosedWhileIdle) => assert!(idle),
            Err(SendError::Transport(_)) => assert!(!idle),
            other => panic!("{:?}", other.err()),
        }
    }
}

#[tokio::test]
async fn cancelling_a_request_closes_its_connection() {
    let mut client = WarmClient::new().await;
    let pending = client.spawn_post(POOLED);
    client.reused.read_until("{}").await;
    pending.abort();
    assert_eq!(client.reused.read_to_end().await, "");
}

#[tokio::test]
async fn an_idle_connection_expires() {
    let mut client = WarmClient::new().await;
    assert_eq!(client.reused.read_to_end().await, "");
}

#[tokio::test]
async fn a_connection_is_not_reused_for_a_narrower_network_scope() {
    let client = WarmClient::new().await;
    let result =
        client.spawn_post(Route { scope: NetworkScope::PublicOnly, ..POOLED }).await.unwrap();
    assert!(matches!(result, Err(SendError::NoConnection(ConnectError::Denied(_)))));
}

#[tokio::test]
async fn a_burst_shares_one_lookup_and_finds_the_address_that_listens() {
    let app = spawn_server(bind_any_port(), None, |_, _| async { Response::new(Full::from("")) });
    let unlistened = tokio::net::TcpSocket::new_v4().unwrap();
    unlistened.bind(([127, 0, 0, 2], app.port()).into()).unwrap();
    let found = vec![unlistened.local_addr().unwrap().ip(), app.ip()];
    let lookup_count = Arc::new(AtomicUsize::new(0));
    let counted = lookup_count.clone();
    let resolver = Box::new(move |_: &str| {
        counted.fetch_add(1, Ordering::Relaxed);
        std::future::ready(Ok(found.clone())).boxed()
    });
    let egress = Egress::with_resolver(build_loopback_policy(), Vec::new(), resolver).unwrap();
    let url = format!("http://app.example:{}", app.port());
    for sent in join_all((0..50).map(|_| spawn_post(&egress, &url, POOLED))).await {
        assert_eq!(sent.unwrap().unwrap().status(), 200);
    }
    assert_eq!(lookup_count.load(Ordering::Relaxed), 1);
}

#[tokio::test]
async fn https_needs_a_trusted_certificate_for_the_name() {
    let (files, root) = Certificate::new();
    let app = spawn_server(bind_any_port(), Some(files.load_tls()), |_, _| async {
        Response::new(Full::from(""))
    });
    let cases =
        [("localhost", true, true), ("localhost", false, false), ("127.0.0.1", true, false)];
    for (host, trusted, should_succeed) in cases {
        let roots = Vec::from_iter(trusted.then(|| root.clone()));
        let egress = Egress::new(build_loopback_policy(), roots).unwrap();
        match spawn_post(&egress, &format!("https://{host}:{}", app.port()), POOLED).await.unwrap()
        {
            Ok(_) => assert!(should_succeed),
            Err(SendError::NoConnection(ConnectError::Tls(_))) => assert!(!should_succeed),
            Err(other) => panic!("{other}"),
        }
    }
}

#[tokio::test]
async fn a_burst_gets_a_connection_for_each_pending_request() {
    let egress = Egress::new(build_loopback_policy(), Vec::new()).unwrap();
    let app = ScriptedApp::new().await;
    let url = format!("http://{}", app.addr());
    let pending_responses: Vec<_> = (0..100).map(|_| spawn_post(&egress, &url, POOLED)).collect();
    let mut connections = Vec::new();
    while connections.len() < pending_responses.len() {
        let mut connection = app.accept().await;
        connection.read_until("{}").await;
        connections.push(connection);
    }
    join_all(connections.iter_mut().map(|connection| connection.send(EMPTY))).await;
    for sent in join_all(pending_responses).await {
        assert_eq!(sent.unwrap().unwrap().status(), 200);
    }
}
