//! The system under test: a dedicated Postgres, three gateways with a proxy each, and the app.

use std::time::Duration;

use http::Method;
use onegate::embedded_postgres::EmbeddedPostgres;
use parking_lot::Mutex;
use serde_json::{Value, json};
use sqlx::{PgPool, postgres::PgPoolOptions};
use uuid::Uuid;

use super::{
    Plan,
    app::{self, RecordingApp},
    pgbouncer::PgBouncer,
};
use crate::{
    cluster::{skew::skew_clock, support::*},
    harness::*,
};

pub const GATEWAYS: usize = 3;
pub const TENANTS: usize = 12;
/// After this long a caller tries the next gateway, as it would behind a load balancer.
const CALL_TIMEOUT: Duration = Duration::from_secs(4);

/// A database link, and the gateway process that currently uses it.
pub struct GatewaySlot {
    pub proxy: Proxy,
    pub gateway: tokio::sync::Mutex<Gateway>,
    api: Mutex<Api>,
}

impl GatewaySlot {
    pub fn api(&self) -> Api {
        self.api.lock().clone()
    }

    /// Replaces `gateway`, which has exited, with a new process.
    pub async fn start_replacement(&self, gateway: &mut Gateway, skew_seconds: i32) {
        let mut command = build_gateway_command("serve", &self.proxy.database);
        *gateway = Gateway::start(skew_clock(&mut command, skew_seconds)).await;
        *self.api.lock() = gateway.api.clone();
    }
}

pub struct Deployment {
    pub slots: Vec<GatewaySlot>,
    pub app: RecordingApp,
    pub portals: Vec<String>,
    /// Connects to the database directly.
    pub pool: PgPool,
    app_token: String,
    _pgbouncer: Option<PgBouncer>,
    _postgres: EmbeddedPostgres,
}

impl Deployment {
    pub async fn start(plan: &Plan) -> Self {
        let postgres = EmbeddedPostgres::start_temporary().await.unwrap();
        let mut pgbouncer = None;
        let mut socket = postgres.socket_path();
        if plan.through_pgbouncer {
            socket = pgbouncer.insert(PgBouncer::start(&socket).await).socket.clone();
        }
        let mut slots = Vec::new();
        for _ in 0..GATEWAYS {
            let mut proxy = Proxy::start(&socket, "onegate").await;
            proxy.database.lease = Some(plan.lease);
            let gateway = Gateway::start_serve(&proxy.database).await;
            slots.push(GatewaySlot {
                proxy,
                api: gateway.api.clone().into(),
                gateway: gateway.into(),
            });
        }

        let (api, app, portals) =
            (slots[0].api(), RecordingApp::start(), build_portal_keys(TENANTS));
        let deploy = json!({ "url": app.url, "manifest": build_manifest(app::build_jobs_section()), "portals": portals });
        let app_token = expect_string(&api.put(ENVIRONMENT, deploy).await.ok()["appToken"]);
        for portal in &portals {
            set_concurrency(&api, portal, app::INSTALLATION_CONCURRENCY).await;
        }
        wait_for_shard_counts(&api, &[85, 85, 86]).await;
        let pool = PgPoolOptions::new().connect_lazy(&postgres.url()).unwrap();
        Self { slots, app, portals, pool, app_token, _pgbouncer: pgbouncer, _postgres: postgres }
    }

    pub async fn call(
        &self,
        first: usize,
        method: Method,
        route: &str,
        body: &Value,
    ) -> ApiResponse {
        self.call_as(|operator| operator, first, method, route, body).await
    }

    pub async fn enqueue(&self, first: usize, tenant: usize, jobs: Vec<Value>) -> Vec<Uuid> {
        let app = |api: Api| api.with_token(&self.app_token).in_portal(&self.portals[tenant]);
        let batch = json!({ "jobs": jobs });
        let mut response = self.call_as(app, first, Method::POST, "/jobs/batch", &batch).await;
        serde_json::from_value(response.json["ids"].take()).unwrap()
    }

    /// Tries the gateways round robin, starting at slot `first`, until one succeeds.
    async fn call_as(
        &self,
        caller: impl Fn(Api) -> Api,
        first: usize,
        method: Method,
        route: &str,
        body: &Value,
    ) -> ApiResponse {
        let mut slots = self.slots.iter().cycle().skip(first % GATEWAYS);
        let (body, mut timeout) = (body.to_string(), CALL_TIMEOUT);
        wait_until(&format!("a gateway responds to {method} {route}"), async || {
            let api = caller(slots.next()?.api());
            let call = api.try_send(method.clone(), route, body.clone());
            let Ok(response) = tokio::time::timeout(timeout, call).await else {
                timeout += CALL_TIMEOUT;
                return None;
            };
            let response = response.ok()?;
            if [429, 503].contains(&response.status) {
                tokio::time::sleep(Duration::from_millis(100)).await;
                return None;
            }
            assert!(response.status < 300, "{route}: {} {}", response.status, response.text);
            Some(response)
        })
        .await
    }

    pub async fn get(&self, first: usize, route: &str) -> ApiResponse {
        self.call(first, Method::GET, route, &Value::Null).await
    }

    /// Returns the `bigint` that `statement` selects, or `None` if the database is down.
    pub async fn query_scalar(&self, statement: &str) -> Option<i64> {
        sqlx::query_scalar(sqlx::AssertSqlSafe(statement)).fetch_one(&self.pool).await.ok()
    }
}
