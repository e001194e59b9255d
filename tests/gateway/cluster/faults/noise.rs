//! A noisy tenant: a separate app that stays within the documented limits and, throughout the
//! faults, does everything that could stall or exhaust a gateway for the other tenants.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures_util::future::join_all;
use http::{Method, Request};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use onegate::net::server::Listener;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    io::AsyncWriteExt,
    net::TcpStream,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::deployment::{Deployment, GATEWAYS};
use crate::harness::*;

const NOISY_ENVIRONMENT: &str = "/apps/noisy/env/live";
/// Has the default limits.
const DEFAULT_PORTAL: &str = "noisy";
/// Its `maxPending` allows one fan-out, but not two.
const LIMITED_PORTAL: &str = "noisy-limited";
const FAN_OUT_SIZE: usize = 1000;
const MAX_PENDING: usize = FAN_OUT_SIZE * 3 / 2;
const MIN_ITERATION_TIME: Duration = Duration::from_secs(3);
/// A call to a frozen gateway is abandoned after this long.
const ITERATION_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_ITERATIONS_PER_ROUND: usize = 10;
const LOCK_TIME: Duration = Duration::from_secs(1);
/// On the dev clock, which advances by about two minutes each second.
const DEBOUNCE_DELAY_SECONDS: u32 = 240;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    OpenCancel,
    ApiRenewal,
    FollowUpRenewal,
    FanOut,
    FanOutOverLimit,
    LargeBatch,
    UnreadListing,
}

const ALL_EVENTS: [Event; 7] = [
    Event::OpenCancel,
    Event::ApiRenewal,
    Event::FollowUpRenewal,
    Event::FanOut,
    Event::FanOutOverLimit,
    Event::LargeBatch,
    Event::UnreadListing,
];

#[derive(Default)]
struct State {
    event_counts: BTreeMap<Event, usize>,
    /// Jobs that got a 202 or reached the app.
    job_ids: Vec<Uuid>,
    /// The debounce key of the job that an open transaction has cancelled.
    locked_key: Option<String>,
}

impl State {
    fn count_event(&mut self, event: Event) {
        *self.event_counts.entry(event).or_default() += 1;
    }
}

pub struct NoisyTenant<'a> {
    deployment: &'a Deployment,
    app_token: String,
    state: Arc<Mutex<State>>,
}

fn build_debounced_job(key: &str) -> Value {
    json!({ "queue": "work", "debounceKey": key, "delaySeconds": DEBOUNCE_DELAY_SECONDS })
}

/// Runs `action` `count` times, and keeps each result, such as a socket, until its iteration ends.
async fn repeat_action<F: Future>(count: usize, action: impl Fn(usize) -> F) {
    for iteration in 0..count {
        _ = tokio::join!(timeout(ITERATION_TIMEOUT, action(iteration)), sleep(MIN_ITERATION_TIME));
    }
}

async fn handle_job(state: Arc<Mutex<State>>, request: Request<Incoming>) -> MockResponse {
    let Ok(body) = request.into_body().collect().await else { return build_response(500, &[], "") };
    let job: Value = serde_json::from_slice(&body.to_bytes()).unwrap();
    let (id, mut state) = (expect_string(&job["id"]), state.lock());
    state.job_ids.push(id.parse().unwrap());
    let keys = match job["name"].as_str() {
        Some("renew") => {
            if state.locked_key.as_deref() == job["body"].as_str() {
                state.count_event(Event::FollowUpRenewal);
            }
            vec![expect_string(&job["body"])]
        }
        Some("fan-out") => {
            state.count_event(Event::FanOut);
            (0..FAN_OUT_SIZE).map(|index| format!("{id}-{index}")).collect()
        }
        _ => return build_response(200, &[], ""),
    };
    let follow_ups: Value = keys.iter().map(|key| build_debounced_job(key)).collect();
    build_response(200, &[("x-one-effects", "1")], json!({ "enqueue": follow_ups }).to_string())
}

impl<'a> NoisyTenant<'a> {
    pub async fn deploy(deployment: &'a Deployment) -> Self {
        let listener = Listener::bind("noisy app", "127.0.0.1:0".parse().unwrap()).unwrap();
        let url = format!("http://{}", listener.local_addr());
        let state = Arc::<Mutex<State>>::default();
        let handler_state = state.clone();
        let handler = move |request, _| handle_job(handler_state.clone(), request);
        tokio::spawn(listener.serve(None, handler, CancellationToken::new()));

        let queues = ["work", "large", "renew", "fan-out"]
            .map(|name| json!({ "name": name, "maxRetries": 0 }));
        let manifest = json!({ "jobs": { "queues": queues } });
        let portals = [DEFAULT_PORTAL, LIMITED_PORTAL];
        let deploy = json!({ "url": url, "manifest": manifest, "portals": portals });
        let admin = deployment.slots[0].api();
        let app_token = expect_string(&admin.put(NOISY_ENVIRONMENT, deploy).await.ok()["appToken"]);
        let limits = json!({ "limits": { "maxPending": MAX_PENDING } });
        admin.put(&format!("{NOISY_ENVIRONMENT}/portals/{LIMITED_PORTAL}"), limits).await.ok();
        Self { deployment, app_token, state }
    }

    /// Runs until it is dropped, but is idle after `MAX_ITERATIONS_PER_ROUND * round_count` iterations.
    pub async fn run(&self, round_count: usize) -> ! {
        let count = MAX_ITERATIONS_PER_ROUND * round_count;
        let fan_outs = vec![json!({ "queue": "fan-out" }); 3];
        tokio::join!(
            repeat_action(count, |iteration| self.renew_locked_key(iteration)),
            repeat_action(count, |slot| self.enqueue(slot + 1, LIMITED_PORTAL, fan_outs.clone())),
            repeat_action(count, |slot| self.send_large_batch(slot + 2)),
            join_all(
                (0..GATEWAYS)
                    .map(|slot| repeat_action(count, move |_| self.leave_listing_unread(slot)))
            ),
        );
        std::future::pending().await
    }

    /// Makes one call, and returns the ids if the gateway of `slot` accepts it.
    async fn enqueue(&self, slot: usize, portal: &str, jobs: Vec<Value>) -> Option<Vec<Uuid>> {
        let api = self.deployment.slots[slot % GATEWAYS].api().with_token(&self.app_token);
        let batch = json!({ "jobs": jobs }).to_string();
        let mut response =
            api.in_portal(portal).try_send(Method::POST, "/jobs/batch", batch).await.ok()?;
        assert!([202, 429, 503].contains(&response.status), "{}", response.text);
        let ids: Vec<Uuid> = serde_json::from_value(response.json["ids"].take()).ok()?;
        self.state.lock().job_ids.extend(&ids);
        Some(ids)
    }

    /// Cancels a debounced job in a transaction that stays open for `LOCK_TIME`, and meanwhile
    /// renews its key through every gateway and through follow-ups.
    async fn renew_locked_key(&self, iteration: usize) -> Option<()> {
        let key = format!("locked-{iteration}");
        let id = self.enqueue(iteration, DEFAULT_PORTAL, vec![build_debounced_job(&key)]).await?[0];
        let mut transaction = self.deployment.pool.begin().await.ok()?;
        let cancel =
            sqlx::query_scalar("SELECT onegate.cancel($1, $2)").bind(&self.app_token).bind(id);
        let is_cancelled: bool = cancel.fetch_one(&mut *transaction).await.ok()?;
        if !is_cancelled {
            return None;
        }
        self.state.lock().count_event(Event::OpenCancel);
        self.state.lock().locked_key = Some(key.clone());

        let renew_by_api = async |slot| {
            self.enqueue(slot, DEFAULT_PORTAL, vec![build_debounced_job(&key)]).await?;
            self.state.lock().count_event(Event::ApiRenewal);
            Some(())
        };
        let end_transaction = async {
            sleep(LOCK_TIME).await;
            self.state.lock().locked_key = None;
            // Either fails if Postgres has crashed meanwhile.
            _ = if iteration.is_multiple_of(2) {
                transaction.rollback().await
            } else {
                transaction.commit().await
            };
        };
        let renew = async {
            // First, since the gateway may queue an environment's later calls behind a blocked one.
            let renewing_jobs = vec![json!({ "queue": "renew", "body": key }); 16];
            self.enqueue(iteration, DEFAULT_PORTAL, renewing_jobs).await;
            join_all((0..16).map(&renew_by_api)).await;
        };
        tokio::join!(end_transaction, renew);
        Some(())
    }

    /// Sends about 2.4 MB, which is over the 2 MiB from which a batch counts as large.
    async fn send_large_batch(&self, slot: usize) {
        let job = json!({ "queue": "large", "body": "x".repeat(60_000) });
        if self.enqueue(slot, DEFAULT_PORTAL, vec![job; 40]).await.is_some() {
            self.state.lock().count_event(Event::LargeBatch);
        }
    }

    /// Requests the large jobs, and keeps the connection open without reading the response.
    async fn leave_listing_unread(&self, slot: usize) -> Option<TcpStream> {
        let url = self.deployment.slots[slot].api().url;
        let mut socket = TcpStream::connect(url.trim_start_matches("http://")).await.ok()?;
        let request = format!(
            "GET /api/v1/jobs?name=large&limit=100 HTTP/1.1\r\nHost: gateway\r\n\
             Authorization: Bearer {}\r\n\r\n",
            self.app_token
        );
        socket.write_all(request.as_bytes()).await.ok()?;
        let mut status_line = [0; 12];
        socket.peek(&mut status_line).await.ok()?;
        if &status_line == b"HTTP/1.1 200" {
            self.state.lock().count_event(Event::UnreadListing);
        }
        Some(socket)
    }

    /// Call after the jobs have drained. Reports each job that has not ended, and each kind of noise
    /// that never occurred.
    pub async fn find_violations(&self) -> Vec<String> {
        let failed =
            self.deployment.get(0, "/jobs?app=noisy&name=fan-out&status=failed&limit=1000").await;
        let job_ids = std::mem::take(&mut self.state.lock().job_ids);
        // In SQL, since a listing would return every large body.
        let query = "SELECT unnest($1::uuid[]) EXCEPT SELECT id FROM onegate.job_history";
        let query = sqlx::query_scalar(query).bind(&job_ids);
        let unfinished: Vec<Uuid> = query.fetch_all(&self.deployment.pool).await.unwrap();

        let mut state = self.state.lock();
        for job in failed.json["jobs"].as_array().unwrap() {
            if expect_string(&job["errorMessage"]).contains("maxPending") {
                state.count_event(Event::FanOutOverLimit);
            }
        }
        println!("noise: {:?}", state.event_counts);
        let absent = ALL_EVENTS.iter().filter(|event| !state.event_counts.contains_key(event));
        let absent = absent.map(|event| format!("the noisy tenant caused no {event:?}"));
        absent
            .chain(unfinished.iter().map(|id| format!("a noisy job is lost or stranded: {id}")))
            .collect()
    }
}
