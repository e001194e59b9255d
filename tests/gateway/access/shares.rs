//! A tenant's shares of pooled connections, request memory and response memory.

use serde_json::{Value, json};
use sqlx::Executor;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpSocket, TcpStream},
    task::JoinSet,
};

use super::support::*;
use crate::harness::*;

/// Two of these exceed the gateway's memory for request bodies.
const LARGE_BODY_BYTES: usize = 60 << 20;
const MAX_BODY_BYTES: usize = 64 << 10;

/// Deploys a second app, and returns its client.
async fn deploy_neighbour(context: &TestContext) -> Api {
    let manifest = json!({ "jobs": { "queues": [{ "name": "work" }] } });
    let deploy = json!({ "url": context.app.url, "manifest": manifest });
    let deployed = context.admin().put("/apps/shop/env/live", deploy).await.expect(201);
    context.admin().with_token(&expect_string(&deployed["appToken"]))
}

/// Sends a request's head. The receive buffer is small, so an unread response stays in the gateway.
async fn send_head(api: &Api, method: &str, route: &str, extra_headers: &str) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4096).unwrap();
    let address = api.url.trim_start_matches("http://");
    let mut stream = socket.connect(address.parse().unwrap()).await.unwrap();
    let head = format!(
        "{method} /api/v1{route} HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {}\r\n{extra_headers}\r\n",
        api.token
    );
    stream.write_all(head.as_bytes()).await.unwrap();
    stream
}

async fn read_status(stream: &mut TcpStream) -> u16 {
    let mut start = [0; "HTTP/1.1 200".len()];
    with_timeout(stream.read_exact(&mut start)).await.unwrap();
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

/// Returns once the gateway has reserved the memory for a large batch, of which it gets no byte.
async fn start_stalled_upload(api: &Api) -> TcpStream {
    let headers = format!("content-length: {LARGE_BODY_BYTES}\r\nexpect: 100-continue\r\n");
    let mut stream = send_head(api, "POST", "/jobs/batch", &headers).await;
    assert_eq!(read_status(&mut stream).await, 100);
    stream
}

/// Sends an empty batch, padded to `byte_count`, and reads the status only after the last byte.
async fn upload_padded_batch(api: &Api, byte_count: usize, is_chunked: bool) -> u16 {
    let mut body = br#"{"jobs":[]}"#.to_vec();
    body.resize(byte_count, b' ');
    let (headers, prefix, suffix) = match is_chunked {
        true => (
            "transfer-encoding: chunked\r\n".into(),
            format!("{byte_count:x}\r\n"),
            "\r\n0\r\n\r\n",
        ),
        false => (format!("content-length: {byte_count}\r\n"), String::new(), ""),
    };
    let mut stream = send_head(api, "POST", "/jobs/batch", &headers).await;
    for part in [prefix.as_bytes(), &body, suffix.as_bytes()] {
        with_timeout(stream.write_all(part)).await.unwrap();
    }
    read_status(&mut stream).await
}

#[track_caller]
fn assert_share_exhausted(response: ApiResponse, limit_name: &str) {
    assert_eq!(response.headers["retry-after"], "1");
    assert_problem(response, 503, limit_name);
}

fn build_large_item(delay_seconds: u32) -> Value {
    json!({ "queue": "work", "body": "x".repeat(MAX_BODY_BYTES - 2), "delaySeconds": delay_seconds })
}

#[tokio::test]
async fn a_stalled_upload_holds_only_its_tenants_share_of_request_memory() {
    let context = TestContext::with_queue().await;
    let (app, neighbour) = (context.as_app(), deploy_neighbour(&context).await);
    let upload = start_stalled_upload(&app).await;

    let (status, response) = tokio::join!(
        upload_padded_batch(&app, LARGE_BODY_BYTES, false),
        app.send(http::Method::POST, "/jobs/batch", vec![b' '; LARGE_BODY_BYTES / 2]),
    );
    assert_eq!(status, 503);
    assert_share_exhausted(response, "request body memory");
    app.enqueue("work", json!({})).await;
    assert_eq!(upload_padded_batch(&neighbour, 2 << 20, false).await, 202);

    drop(upload);
    assert_eq!(upload_padded_batch(&app, LARGE_BODY_BYTES, false).await, 202);
}

#[tokio::test]
async fn a_body_of_unknown_length_reserves_the_routes_limit_only_if_it_is_large() {
    let context = TestContext::with_queue().await;
    let app = context.as_app();
    let upload = start_stalled_upload(&app).await;
    assert_eq!(upload_padded_batch(&app, MAX_BODY_BYTES, true).await, 202);
    assert_eq!(upload_padded_batch(&app, 1 << 20, true).await, 503);
    drop(upload);
    assert_eq!(upload_padded_batch(&app, 1 << 20, true).await, 202);
}

#[tokio::test]
async fn a_page_of_jobs_ends_at_4_mib_and_the_cursor_reaches_every_job_once() {
    let context = TestContext::with_queue().await;
    let app = context.as_app();
    let mut expected = app.enqueue_batch(vec![build_large_item(0); 70]).await;
    expected.extend(app.enqueue_batch(vec![build_large_item(600); 70]).await);
    context.wait_until_idle().await;

    let (mut ids, mut page_sizes, mut cursor) = (Vec::new(), Vec::new(), Some(String::new()));
    while let Some(current) = cursor {
        let page = app.get(&format!("/jobs?limit=1000&cursor={current}")).await.expect(200);
        let jobs = page["jobs"].as_array().unwrap();
        assert!(jobs.iter().all(|job| job["body"] == build_large_item(0)["body"]));
        ids.extend(jobs.iter().map(|job| expect_string(&job["id"])));
        page_sizes.push(jobs.len());
        cursor = page["nextCursor"].as_str().map(Into::into);
    }
    assert_eq!(page_sizes, [64, 64, 12]);
    ids.sort();
    expected.sort();
    assert_eq!(ids, expected);
}

#[tokio::test]
async fn a_page_of_audit_entries_ends_at_4_mib() {
    let context = TestContext::with_queue().await;
    let insert = "INSERT INTO onegate.audit (at, actor, action, app, detail)
                  SELECT now(), 'ci', 'test', 'large', json_build_object('text', repeat('x', 1 << 20))
                  FROM generate_series(1, 6)";
    context.database.execute(insert).await;
    let first = context.admin().get("/audit?app=large").await.expect(200);
    assert_eq!(first["entries"].as_array().unwrap().len(), 4);
    let route = format!("/audit?app=large&cursor={}", expect_string(&first["nextCursor"]));
    let second = context.admin().get(&route).await.expect(200);
    assert_eq!(
        (second["entries"].as_array().unwrap().len(), &second["nextCursor"]),
        (2, &json!(null))
    );
}

#[tokio::test]
async fn unread_responses_hold_only_their_tenants_share_of_response_memory() {
    let context = TestContext::with_queue().await;
    let (app, neighbour) = (context.as_app(), deploy_neighbour(&context).await);
    for client in [&app, &neighbour] {
        client.enqueue_batch(vec![build_large_item(600); 70]).await;
    }

    let mut unread = Vec::new();
    loop {
        let mut stream = send_head(&app, "GET", "/jobs?limit=1000", "").await;
        match read_status(&mut stream).await {
            200 => unread.push(stream),
            status => break assert_eq!(status, 503),
        }
        assert!(unread.len() < 30, "30 unread pages of 4 MiB were admitted");
    }
    assert_share_exhausted(app.get("/jobs?limit=1000").await, "response memory");
    assert_eq!(neighbour.list_jobs("").await.len(), 70);

    drop(unread);
    let is_admitted = async || (app.get("/jobs?limit=1000").await.status == 200).then_some(());
    wait_until("the memory is released", is_admitted).await;
}

#[tokio::test]
async fn a_job_whose_attempts_take_megabytes_is_returned_whole() {
    let context = TestContext::with_queue().await;
    let id = context.as_app().enqueue("work", json!({})).await;
    context.admin().wait_for_job_status(&id, "done").await;
    let update = "UPDATE onegate.job_history SET attempt_log = repeat(attempt_log, 20000)";
    context.database.execute(update).await;
    let job = context.as_app().get_job(&id).await;
    assert_eq!(job["history"].as_array().unwrap().len(), 20_000);
}

/// These need the catalog, the configuration lock and a pooled connection, but not the history.
async fn assert_others_get_connections(context: &TestContext, neighbour: &Api) {
    context.admin().create_token("read", json!({})).await.get("/apps").await.expect(200);
    neighbour.get("/jobs?status=pending").await.expect(200);
}

#[tokio::test]
async fn blocked_reads_hold_only_their_tenants_share_of_the_pool() {
    let context = TestContext::with_queue().await;
    let neighbour = deploy_neighbour(&context).await;
    let mut lock = context.database.connect().await;
    lock.execute("BEGIN; LOCK TABLE onegate.job_history").await.unwrap();

    let mut reads = JoinSet::new();
    for app in vec![context.as_app(); 20] {
        reads.spawn(async move { app.get("/jobs?status=done").await });
    }
    let first_response = with_timeout(reads.join_next()).await.unwrap().unwrap();
    assert_share_exhausted(first_response, "share of database connections");
    assert_others_get_connections(&context, &neighbour).await;

    // Their statements outlive the disconnected clients, and must stay charged to the tenant.
    reads.shutdown().await;
    for app in vec![context.as_app(); 20] {
        reads.spawn(async move { app.get("/jobs?status=done").await });
    }
    let first_response = with_timeout(reads.join_next()).await.unwrap().unwrap();
    assert_share_exhausted(first_response, "share of database connections");
    assert_others_get_connections(&context, &neighbour).await;
}
