//! The app under load: its manifest, how it responds, and a compact record of every request.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use http::Request;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use onegate::{model::Timestamp, net::server::Listener};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::harness::{MockResponse, build_response};

pub const INSTALLATION_CONCURRENCY: usize = 16;
pub const QUEUE_CONCURRENCY: usize = 2;
pub const STARTS_PER_SECOND: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JobName {
    Plain,
    Ordered,
    Limited,
    Throttled,
    Once,
    /// Keeps attempts in flight whenever a fault is injected.
    Slow,
    Minutely,
}

pub fn build_jobs_section() -> Value {
    let build_queue = |job_name: JobName, mut settings: Value| {
        settings["name"] = json!(job_name);
        settings["maxRetries"] = json!(10);
        settings["retryDelaySeconds"] = json!(1);
        settings["timeoutSeconds"] = json!(3600);
        settings
    };
    json!({
        "schedules": [{ "name": JobName::Minutely, "cron": "* * * * *", "timeoutSeconds": 30 }],
        "queues": [
            build_queue(JobName::Plain, json!({})),
            build_queue(JobName::Ordered, json!({})),
            build_queue(JobName::Limited, json!({ "concurrency": QUEUE_CONCURRENCY, "priority": 1 })),
            build_queue(JobName::Throttled, json!({ "rateLimit": { "count": STARTS_PER_SECOND, "perSeconds": 1 } })),
            build_queue(JobName::Once, json!({ "delivery": "at-most-once" })),
            build_queue(JobName::Slow, json!({})),
        ],
    })
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Body {
    /// Rises in each tenant's enqueue order.
    pub index: u32,
    pub order_key: u8,
    pub fails_first: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Delivery {
    pub id: Uuid,
    pub attempt: usize,
    pub portal: Uuid,
    #[serde(rename = "name")]
    pub job_name: JobName,
    pub body: Option<Body>,
    pub started_at: Timestamp,
    pub scheduled_time: Timestamp,
    #[serde(skip, default = "Instant::now")]
    pub arrived_at: Instant,
    /// Unset if the gateway closed the connection first.
    #[serde(skip)]
    pub responded_at: Option<Instant>,
}

impl Delivery {
    pub fn should_fail(&self) -> bool {
        self.attempt == 1 && self.body.is_some_and(|body| body.fails_first)
    }
}

#[derive(Clone)]
pub struct RecordingApp {
    pub url: String,
    pub deliveries: Arc<Mutex<Vec<Delivery>>>,
}

impl RecordingApp {
    pub fn start() -> Self {
        let listener = Listener::bind("test app", "127.0.0.1:0".parse().unwrap()).unwrap();
        let app =
            Self { url: format!("http://{}", listener.local_addr()), deliveries: Arc::default() };
        let server = app.clone();
        let handle = move |request, _| server.clone().handle(request);
        tokio::spawn(listener.serve(None, handle, CancellationToken::new()));
        app
    }

    async fn handle(self, request: Request<Incoming>) -> MockResponse {
        let Ok(body) = request.into_body().collect().await else {
            return build_response(500, &[], "");
        };
        let delivery: Delivery = serde_json::from_slice(&body.to_bytes()).unwrap();
        let (job_name, status) =
            (delivery.job_name, if delivery.should_fail() { 500 } else { 200 });
        let index = {
            let mut deliveries = self.deliveries.lock();
            deliveries.push(delivery);
            deliveries.len() - 1
        };
        match job_name {
            JobName::Slow => tokio::time::sleep(Duration::from_secs(1)).await,
            JobName::Limited | JobName::Ordered => {
                tokio::time::sleep(Duration::from_millis(3)).await
            }
            _ => {}
        }
        if let Some(delivery) = self.deliveries.lock().get_mut(index) {
            delivery.responded_at = Some(Instant::now());
        }
        build_response(status, &[], "")
    }
}
