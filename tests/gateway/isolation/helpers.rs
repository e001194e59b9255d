//! Fixtures shared by the isolation tests.

use serde_json::{Value, json};
use sqlx::PgConnection;

pub use crate::harness::*;

/// A delay that outlasts every test, so that a job stays pending.
pub const LONG_DELAY_SECONDS: u32 = 86_400;
pub const NEIGHBOUR_ENVIRONMENT: &str = "/apps/neighbour/env/live";
/// So many that the harness's timeout expires if each waits behind a few seconds of lock timeouts.
const SEQUENTIAL_JOB_COUNT: usize = 30;

/// Deploys a second app with the queue `work`, and returns a client with its app token.
pub async fn deploy_neighbour(context: &TestContext) -> Api {
    let deploy = build_neighbour_deploy(json!({ "queues": [{ "name": "work" }] }));
    let deployed = context.admin().put(NEIGHBOUR_ENVIRONMENT, deploy).await.expect(201);
    context.admin().with_token(&expect_string(&deployed["appToken"]))
}

/// A deploy of the neighbour to a new mock app.
pub fn build_neighbour_deploy(jobs: Value) -> Value {
    let manifest = json!({ "app": { "slug": "neighbour" }, "jobs": jobs });
    json!({ "url": App::start().url, "manifest": manifest })
}

/// Runs jobs with and without keys one after another, each until it is `done`.
pub async fn run_sequential_jobs(api: &Api) {
    let items = [json!({}), json!({ "orderKey": "other" }), json!({ "debounceKey": "other" })];
    with_timeout(async {
        for item in items.iter().cycle().take(SEQUENTIAL_JOB_COUNT) {
            api.wait_for_job_status(&api.enqueue("work", item.clone()).await, "done").await;
        }
    })
    .await;
}

/// Makes the app respond to each job that has a body with that body as its effects.
pub fn respond_with_body_as_effects(app: &App) {
    app.respond_with(|request| match &request.json["body"] {
        Value::Null => build_response(200, &[], ""),
        effects => build_effects_response(effects),
    });
}

pub fn build_effects_response(effects: &Value) -> MockResponse {
    build_response(200, &[("x-one-effects", "1")], effects.to_string())
}

/// An item for a batch or for `enqueue` in a response, which stays pending.
pub fn build_delayed_item() -> Value {
    json!({ "queue": "work", "delaySeconds": LONG_DELAY_SECONDS })
}

/// Waits until the job's first attempt is stored, whatever its outcome, and returns the job.
pub async fn wait_for_first_attempt(api: &Api, id: &str) -> Value {
    let get_attempted_job =
        async || Some(api.get_job(id).await).filter(|job| job["history"][0].is_object());
    wait_until(&format!("job {id} has an attempt"), get_attempted_job).await
}

/// A transaction that has cancelled jobs and holds their row locks.
pub struct OpenCancel(PgConnection);

impl OpenCancel {
    pub async fn begin(context: &TestContext, ids: &[String]) -> Self {
        let mut connection = context.database.connect().await;
        sqlx::raw_sql("BEGIN").execute(&mut connection).await.unwrap();
        for id in ids {
            let cancel = sqlx::query_scalar("SELECT onegate.cancel($1, $2::uuid)");
            let cancel = cancel.bind(&context.app_token).bind(id);
            let cancelled: bool = cancel.fetch_one(&mut connection).await.unwrap();
            assert!(cancelled, "job {id} was not pending");
        }
        Self(connection)
    }

    pub async fn commit(mut self) {
        sqlx::raw_sql("COMMIT").execute(&mut self.0).await.unwrap();
    }

    pub async fn rollback(mut self) {
        sqlx::raw_sql("ROLLBACK").execute(&mut self.0).await.unwrap();
    }
}
