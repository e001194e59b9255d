//! The default fixture: one gateway with a dev clock, and one app deployed to it.

use serde_json::{Value, json};

use super::{Api, ApiResponse, App, Database, Gateway, expect_string};

pub const ENVIRONMENT: &str = "/apps/crm/env/live";
pub const INSTALLATION: &str = "/apps/crm/env/live/portals/default";

/// The manifest of the app `crm`, with `jobs` as its `jobs` section.
pub fn build_manifest(jobs: Value) -> Value {
    json!({ "app": { "slug": "crm", "version": "1.0.0" }, "jobs": jobs })
}

pub struct TestContext {
    pub database: Database,
    pub gateway: Gateway,
    pub app: App,
    pub app_token: String,
    pub signing_secret: String,
}

impl TestContext {
    pub async fn new(jobs: Value) -> Self {
        Self::with_database(Database::new().await, jobs).await
    }

    pub async fn with_database(database: Database, jobs: Value) -> Self {
        let gateway = Gateway::start_dev(&database).await;
        Self::with_deployment(database, gateway, json!({ "manifest": build_manifest(jobs) })).await
    }

    /// Deploys a single queue, `work`.
    pub async fn with_queue() -> Self {
        Self::new(json!({ "queues": [{ "name": "work" }] })).await
    }

    /// `deploy` is the first deploy's request body; its `url` is set to a new mock app's.
    pub async fn with_deployment(database: Database, gateway: Gateway, mut deploy: Value) -> Self {
        let app = App::start();
        deploy["url"] = json!(app.url);
        let deployed = gateway.api.put(ENVIRONMENT, deploy).await.expect(201);
        let (app_token, signing_secret) =
            (expect_string(&deployed["appToken"]), expect_string(&deployed["signingSecret"]));
        Self { database, gateway, app, app_token, signing_secret }
    }

    pub fn admin(&self) -> &Api {
        &self.gateway.api
    }

    pub fn as_app(&self) -> Api {
        self.admin().with_token(&self.app_token)
    }

    pub async fn redeploy(&self, jobs: Value) -> ApiResponse {
        self.admin().put(ENVIRONMENT, json!({ "manifest": build_manifest(jobs) })).await
    }

    pub async fn restart(&mut self) {
        self.gateway.stop().await;
        self.gateway = Gateway::start_dev(&self.database).await;
    }

    /// Returns once all work that becomes due within `seconds` has run.
    pub async fn advance_clock(&self, seconds: u32) {
        self.move_clock(json!({ "advanceSeconds": seconds })).await;
    }

    pub async fn advance_clock_to(&self, time: &str) {
        self.move_clock(json!({ "to": time })).await;
    }

    /// Sets the clock to `time` in one step, as if the gateway had been down until then.
    pub async fn jump_clock_to(&self, time: &str) {
        self.move_clock(json!({ "to": time, "mode": "jump" })).await;
    }

    /// Returns once nothing is due or running, so that a test can assert that something did not happen.
    pub async fn wait_until_idle(&self) {
        self.advance_clock(0).await;
    }

    async fn move_clock(&self, request: Value) {
        self.admin().post("/dev/clock", request).await.expect(200);
    }
}
