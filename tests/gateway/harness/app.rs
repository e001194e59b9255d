//! A mock app that records every request and responds through a replaceable handler.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};
use http::{HeaderMap, Method, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use onegate::{model::Timestamp, net::server::Listener};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{expect_string, with_timeout};

#[derive(Clone, Debug)]
pub struct ReceivedRequest {
    pub method: Method,
    /// Includes the query string.
    pub path: String,
    pub headers: HeaderMap,
    pub bytes: Bytes,
    /// Null if the bytes are not JSON.
    pub json: Value,
    /// Wall-clock time, unaffected by the dev clock.
    pub received_at: Timestamp,
}

impl ReceivedRequest {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).unwrap_or_else(|| panic!("no {name} header")).to_str().unwrap()
    }

    pub fn job_id(&self) -> String {
        expect_string(&self.json["id"])
    }
}

pub type MockResponse = Response<Full<Bytes>>;

pub fn build_response(
    status: u16,
    headers: &[(&str, &str)],
    body: impl Into<Bytes>,
) -> MockResponse {
    let head = Response::builder().status(status);
    let head = headers.iter().fold(head, |head, (name, value)| head.header(*name, *value));
    head.body(Full::new(body.into())).unwrap()
}

type Handler = Arc<dyn Fn(ReceivedRequest) -> BoxFuture<'static, MockResponse> + Send + Sync>;

#[derive(Clone)]
pub struct App {
    pub url: String,
    requests: watch::Sender<Vec<ReceivedRequest>>,
    handler: Arc<Mutex<Handler>>,
}

impl App {
    /// Responds with 200 until the handler is replaced.
    pub fn start() -> Self {
        let listener = Listener::bind("test app", "127.0.0.1:0".parse().unwrap()).unwrap();
        let handler: Handler = Arc::new(|_| async { build_response(200, &[], "") }.boxed());
        let app = Self {
            url: format!("http://{}", listener.local_addr()),
            requests: watch::Sender::default(),
            handler: Arc::new(Mutex::new(handler)),
        };
        let server = app.clone();
        let handle = move |request, _| server.clone().handle(request);
        tokio::spawn(listener.serve(None, handle, CancellationToken::new()));
        app
    }

    async fn handle(self, request: Request<Incoming>) -> MockResponse {
        let (head, body) = request.into_parts();
        let Ok(body) = body.collect().await else { return build_response(400, &[], "") };
        let bytes = body.to_bytes();
        let received = ReceivedRequest {
            method: head.method,
            path: head.uri.to_string(),
            headers: head.headers,
            json: serde_json::from_slice(&bytes).unwrap_or_default(),
            bytes,
            received_at: Timestamp::real_now(),
        };
        let handler = self.handler.lock().clone();
        self.requests.send_modify(|all| all.push(received.clone()));
        handler(received).await
    }

    pub fn handle_with<F>(&self, handler: impl Fn(ReceivedRequest) -> F + Send + Sync + 'static)
    where
        F: Future<Output = MockResponse> + Send + 'static,
    {
        *self.handler.lock() = Arc::new(move |request| handler(request).boxed());
    }

    pub fn respond_with(
        &self,
        handler: impl Fn(&ReceivedRequest) -> MockResponse + Send + Sync + 'static,
    ) {
        self.handle_with(move |request| std::future::ready(handler(&request)));
    }

    pub fn respond_with_status(&self, status: u16) {
        self.respond_with(move |_| build_response(status, &[], ""));
    }

    /// Delays the 200 of every later request until the returned token is cancelled.
    pub fn block_responses(&self) -> CancellationToken {
        let release = CancellationToken::new();
        let gate = release.clone();
        self.handle_with(move |_| {
            gate.clone().cancelled_owned().map(|()| build_response(200, &[], ""))
        });
        release
    }

    pub fn requests(&self) -> Vec<ReceivedRequest> {
        self.requests.borrow().clone()
    }

    /// Waits until at least `count` requests have arrived in total, and returns all of them.
    pub async fn wait_for_requests(&self, count: usize) -> Vec<ReceivedRequest> {
        with_timeout(self.requests.subscribe().wait_for(|all| all.len() >= count))
            .await
            .unwrap()
            .clone()
    }
}
