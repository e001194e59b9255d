//! `limits.maxPending` bounds follow-ups and `onegate.enqueue`.

use serde_json::json;
use sqlx::PgConnection;

use super::helpers::*;

const SAMPLED_LIMIT: i64 = 2000;
/// The overshoot is geometric with a mean of 1%, so it exceeds 20% with a probability of e^-20.
const MAX_SAMPLED_COUNT: i64 = SAMPLED_LIMIT * 120 / 100;

async fn set_max_pending(context: &TestContext, max_pending: i64) {
    let settings = json!({ "limits": { "maxPending": max_pending } });
    context.admin().put(INSTALLATION, settings).await.expect(200);
}

async fn count_pending_jobs(context: &TestContext) -> usize {
    context.as_app().list_jobs("status=pending").await.len()
}

/// A caller of `onegate.enqueue` whose transaction survives a rejection.
struct SqlCaller {
    connection: PgConnection,
    token: String,
}

impl SqlCaller {
    async fn connect(context: &TestContext) -> Self {
        let connection = context.database.connect().await;
        let mut caller = Self { connection, token: context.app_token.clone() };
        let function = "
            CREATE FUNCTION pg_temp.try_enqueue(token text) RETURNS text LANGUAGE plpgsql AS $$
            BEGIN
                PERFORM onegate.enqueue(token, 'work', 'null'::text);
                RETURN NULL;
            EXCEPTION WHEN OTHERS THEN
                RETURN SQLERRM;
            END $$";
        caller.execute(function).await;
        caller
    }

    async fn execute(&mut self, statement: &'static str) {
        sqlx::raw_sql(statement).execute(&mut self.connection).await.unwrap();
    }

    /// Returns whether the job was accepted. Panics on an error that does not name the limit.
    async fn try_enqueue(&mut self) -> bool {
        let query = sqlx::query_scalar("SELECT pg_temp.try_enqueue($1)").bind(&self.token);
        let error: Option<String> = query.fetch_one(&mut self.connection).await.unwrap();
        let Some(error) = error else { return true };
        assert!(error.contains("ONE-OUT-E-016") && error.contains("limits.maxPending"), "{error}");
        false
    }

    /// Returns how many jobs were accepted, after checking that later calls are all rejected.
    async fn enqueue_until_rejected(&mut self) -> i64 {
        let mut accepted_count = 0;
        while self.try_enqueue().await {
            accepted_count += 1;
            assert!(accepted_count <= MAX_SAMPLED_COUNT, "{accepted_count} jobs were accepted");
        }
        for index in 0..200 {
            assert!(!self.try_enqueue().await, "call {index} after a rejection was accepted");
        }
        accepted_count
    }
}

/// A paused app with the limit, so that its due jobs stay pending.
async fn set_up_paused_app(max_pending: i64) -> (TestContext, SqlCaller) {
    let context = TestContext::with_queue().await;
    set_max_pending(&context, max_pending).await;
    context.admin().patch(ENVIRONMENT, json!({ "paused": true })).await.ok();
    let caller = SqlCaller::connect(&context).await;
    (context, caller)
}

#[tokio::test]
async fn a_response_that_would_exceed_the_limit_is_an_error_and_is_retried() {
    let context = TestContext::with_queue().await;
    respond_with_body_as_effects(&context.app);
    set_max_pending(&context, 10).await;
    let app = context.as_app();
    let parent = json!({ "body": { "enqueue": vec![build_delayed_item(); 6] } });
    app.wait_for_job_status(&app.enqueue("work", parent.clone()).await, "done").await;

    let id = app.enqueue("work", parent).await;
    let job = wait_for_first_attempt(&app, &id).await;
    assert_eq!(job["status"], "pending", "{job}");
    assert_eq!(job["history"][0]["outcome"], "error");
    assert!(expect_string(&job["errorMessage"]).contains("limits.maxPending"), "{job}");
    assert_eq!(count_pending_jobs(&context).await, 6 + 1);

    set_max_pending(&context, 20).await;
    context.advance_clock(60).await;
    assert_eq!(app.wait_for_job_status(&id, "done").await["attempts"], 2);
    assert_eq!(count_pending_jobs(&context).await, 6 + 6);
}

#[tokio::test]
async fn over_the_limit_a_single_follow_up_is_stored_and_two_are_not() {
    let context = TestContext::with_queue().await;
    respond_with_body_as_effects(&context.app);
    let app = context.as_app();
    app.enqueue_batch(vec![build_delayed_item(); 5]).await;
    let parents = [1, 2].map(|follow_up_count| {
        let effects = json!({ "enqueue": vec![build_delayed_item(); follow_up_count] });
        json!({ "queue": "work", "delaySeconds": 3600, "body": effects })
    });
    let ids = app.enqueue_batch(parents).await;
    set_max_pending(&context, 3).await;

    context.advance_clock(3600).await;
    assert_eq!(wait_for_first_attempt(&app, &ids[0]).await["history"][0]["outcome"], "done");
    assert_eq!(wait_for_first_attempt(&app, &ids[1]).await["history"][0]["outcome"], "error");
    assert_eq!(count_pending_jobs(&context).await, 5 + 1 + 1);
}

#[tokio::test]
async fn a_limit_up_to_1000_is_exact_in_sql() {
    for max_pending in [1, 1000] {
        let (_context, mut caller) = set_up_paused_app(max_pending).await;
        assert_eq!(caller.enqueue_until_rejected().await, max_pending);
    }
}

#[tokio::test]
async fn a_larger_limit_rejects_in_sql_until_the_backlog_has_drained() {
    let (context, mut caller) = set_up_paused_app(SAMPLED_LIMIT).await;
    assert!(caller.enqueue_until_rejected().await >= SAMPLED_LIMIT);

    context.admin().patch(ENVIRONMENT, json!({ "paused": false })).await.ok();
    context.wait_until_idle().await;
    for _ in 0..100 {
        assert!(caller.try_enqueue().await);
    }
}

#[tokio::test]
async fn a_larger_limit_also_holds_within_one_transaction() {
    let (context, mut caller) = set_up_paused_app(SAMPLED_LIMIT).await;
    caller.execute("BEGIN").await;
    let accepted_count = caller.enqueue_until_rejected().await;
    assert!(accepted_count >= SAMPLED_LIMIT);
    caller.execute("COMMIT").await;
    assert_eq!(count_pending_jobs(&context).await as i64, accepted_count);
    assert!(!caller.try_enqueue().await);
}
