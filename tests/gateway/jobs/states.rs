//! The state machine in SQL, driven as a node would drive it.

use serde_json::json;
use sqlx::AssertSqlSafe;

use super::support::*;

/// One pending job, and the lease of a node that is not running.
async fn create_database_with_job() -> Database {
    let mut context = TestContext::with_queue().await;
    context.as_app().enqueue("work", json!({ "delaySeconds": HOUR })).await;
    context.gateway.stop().await;
    context.database.execute("SELECT onegate.renew_lease(1, 'test', '1 hour', false, false)").await;
    context.database
}

/// Claims what is due `hours` from now, and returns the job's state or status.
async fn claim_job(database: &Database, claim: i64, hours: u32) -> String {
    let statement = format!(
        "SELECT onegate.claim_jobs(0::smallint, 1, {claim}, now() + interval '{hours} hours', ARRAY[
             (id, shard, false, 1, '-infinity', gen_random_uuid(), NULL)::onegate.claim_request])
         FROM onegate.named_queues"
    );
    database.execute(&statement).await;
    get_state(database).await
}

/// Applies a transition that is due in 5 hours, and returns the job's state or status.
async fn apply_transition(database: &Database, kind: &str, claim: Option<i64>) -> String {
    let fields =
        json!({ "kind": kind, "claim": claim, "type_id": 1, "shard": 0, "is_schedule": false });
    let statement = format!(
        "SELECT onegate.apply_transitions(0::smallint, ARRAY[jsonb_populate_record(NULL::onegate.transition,
             '{fields}' || jsonb_build_object('job_id', id, 'run_at', now() + interval '5 hours'))], now())
         FROM onegate.jobs"
    );
    database.execute(&statement).await;
    get_state(database).await
}

async fn get_state(database: &Database) -> String {
    let query = "SELECT state::text FROM onegate.jobs UNION ALL SELECT status::text FROM onegate.job_history";
    database.query_strings(query).await.concat()
}

#[tokio::test]
async fn a_suspended_job_waits_until_its_time_and_can_be_cancelled() {
    let database = create_database_with_job().await;
    assert_eq!(claim_job(&database, 1, 2).await, "running");
    assert_eq!(apply_transition(&database, "suspend", Some(1)).await, "waiting");
    assert_eq!(claim_job(&database, 2, 4).await, "waiting");
    assert_eq!(claim_job(&database, 3, 6).await, "running");
    assert_eq!(apply_transition(&database, "suspend", Some(3)).await, "waiting");
    assert_eq!(apply_transition(&database, "cancel", None).await, "cancelled");
}

#[tokio::test]
async fn a_transition_applies_only_under_the_jobs_current_claim() {
    let database = create_database_with_job().await;
    claim_job(&database, 1, 2).await;
    assert_eq!(apply_transition(&database, "retry", Some(1)).await, "pending");
    assert_eq!(claim_job(&database, 2, 6).await, "running");
    for kind in ["release", "retry", "suspend", "complete", "fail", "cancel"] {
        for claim in [Some(1), None] {
            assert_eq!(apply_transition(&database, kind, claim).await, "running", "{kind}");
        }
    }
    assert_eq!(apply_transition(&database, "complete", Some(2)).await, "done");
}

#[tokio::test]
async fn constraints_reject_a_state_that_contradicts_the_row() {
    let mut connection = create_database_with_job().await.connect().await;
    for (assignments, constraint) in [
        ("state = 'running'", "running_job_has_claim"),
        ("claim = 1", "running_job_has_claim"),
        ("state = 'waiting', blocked = true", "blocked_job_is_pending"),
    ] {
        let update = sqlx::raw_sql(AssertSqlSafe(format!("UPDATE onegate.jobs SET {assignments}")));
        let error = update.execute(&mut connection).await.unwrap_err();
        assert_eq!(error.as_database_error().unwrap().constraint(), Some(constraint));
    }
}

#[tokio::test]
async fn a_job_whose_row_moved_while_it_ran_completes_in_one_attempt() {
    let context = TestContext::with_queue().await;
    let gate = context.app.block_responses();
    // A delayed job is claimed from its row, so its transition carries a row hint.
    let id = context.as_app().enqueue("work", json!({ "delaySeconds": 0.05 })).await;
    context.app.wait_for_requests(1).await;
    context.database.execute("UPDATE onegate.jobs SET body = body").await;
    gate.cancel();
    assert_eq!(context.admin().wait_for_job_status(&id, "done").await["attempts"], 1);
    assert_eq!(context.app.requests().len(), 1);
}
