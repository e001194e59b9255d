//! `onegate.enqueue` and `onegate.cancel`, called by a role that was granted nothing.

use serde_json::json;
use sqlx::{AssertSqlSafe, PgConnection};

use super::support::*;

struct Session {
    connection: PgConnection,
    token: String,
}

impl Session {
    async fn new(context: &TestContext) -> Self {
        let connection = context.database.connect().await;
        let mut session = Self { connection, token: context.app_token.clone() };
        let role = format!("app_of_{}", context.database.name);
        session.execute(&format!("CREATE ROLE {role}; SET SESSION AUTHORIZATION {role}")).await;
        session
    }

    async fn execute(&mut self, statements: &str) {
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut self.connection).await.unwrap();
    }

    /// The value of an expression in which `$1` is the token, or else the error's message.
    async fn evaluate(&mut self, expression: &str) -> Result<String, String> {
        let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT ({expression})::text")));
        let value = query.bind(&self.token).fetch_one(&mut self.connection).await;
        value.map_err(|error| error.to_string())
    }

    async fn enqueue(&mut self, arguments: &str) -> String {
        self.evaluate(&format!("onegate.enqueue($1, 'work', {arguments})")).await.unwrap()
    }

    async fn cancel(&mut self, id: &str) -> bool {
        self.evaluate(&format!("onegate.cancel($1, '{id}')")).await.unwrap() == "true"
    }
}

#[tokio::test]
async fn an_enqueue_commits_or_rolls_back_with_the_callers_transaction() {
    let context = TestContext::with_queue().await;
    let mut session = Session::new(&context).await;
    session.execute("BEGIN").await;
    session.enqueue("'1'").await;
    session.execute("ROLLBACK; BEGIN ISOLATION LEVEL SERIALIZABLE").await;
    let body = r#"{"z":3889108265204450030, "a":"\u0000"}"#;
    let slow = session.enqueue(&format!("'{body}'")).await;
    // A later job moves the queue's cursor past the one that has yet to commit.
    let overtaking = context.as_app().enqueue("work", json!({ "delaySeconds": 1 })).await;
    context.advance_clock(2).await;
    session.execute("COMMIT").await;
    context.wait_until_idle().await;

    assert_eq!(list_delivered_ids(&context), [overtaking, slow]);
    assert!(context.app.requests()[1].bytes.ends_with(format!("{body}}}").as_bytes()));
}

#[tokio::test]
async fn a_cancel_commits_or_rolls_back_with_the_callers_transaction() {
    let context = TestContext::with_queue().await;
    let mut session = Session::new(&context).await;
    let later = "'1', run_at => now() + interval '1 hour'";
    let (cancelled, kept) = (session.enqueue(later).await, session.enqueue(later).await);
    assert!(session.cancel(&cancelled).await);
    assert!(!session.cancel(&cancelled).await);

    session.execute("BEGIN").await;
    assert!(session.cancel(&kept).await);
    context.admin().post(&format!("/jobs/{kept}/cancel"), json!({})).await.expect(503);
    // The job falls due while its cancel is undecided, and a later one overtakes it.
    context.admin().post("/dev/clock", json!({ "advanceSeconds": DAY, "mode": "jump" })).await.ok();
    let overtaking = context.as_app().enqueue("work", json!({ "delaySeconds": 0.05 })).await;
    context.admin().wait_for_job_status(&overtaking, "done").await;
    session.execute("ROLLBACK").await;
    context.admin().wait_for_job_status(&kept, "done").await;

    assert!(!session.cancel(&kept).await);
    assert_eq!(list_delivered_ids(&context), [overtaking, kept]);
    assert_eq!(context.admin().get_job(&cancelled).await["status"], "cancelled");
}

#[tokio::test]
async fn the_body_may_be_text_json_or_jsonb_and_a_bad_call_raises_its_code() {
    let context = TestContext::with_queue().await;
    let mut session = Session::new(&context).await;
    for (body, stored) in [
        ("json_build_object('n', 1)", json!({ "n": 1 })),
        ("'[2]'::jsonb", json!([2])),
        ("E' 3\\n'", json!(3)),
        ("NULL", json!(null)),
    ] {
        assert_eq!(context.admin().get_job(&session.enqueue(body).await).await["body"], stored);
    }
    let mut rejected = async |arguments: &str, code: &str| {
        let error = session.evaluate(&format!("onegate.enqueue({arguments})")).await.unwrap_err();
        assert!(error.contains(&format!("ONE-OUT-E-{code}")), "{arguments}: {error}");
    };
    rejected("'wrong', 'work', '1'", "010").await;
    rejected("NULL, 'work', '1'", "010").await;
    rejected(&format!("'{ADMIN_TOKEN}', 'work', '1'"), "010").await;
    rejected("$1, 'other', '1'", "012").await;
    rejected("$1, 'work', '1', portal => 'acme'", "012").await;
    rejected("$1, 'work', '1} {'", "013").await;
    rejected("$1, 'work', repeat('1', 65537)", "014").await;
    rejected("$1, 'work', '1', run_at => 'infinity'", "015").await;
    let acme = json!({ "install": [{ "app": "crm", "env": "live", "active": false }] });
    context.admin().put("/portals/acme", acme).await.ok();
    rejected("$1, 'work', '1'", "013").await;
    rejected("$1, 'work', '1', portal => 'acme'", "011").await;
    session.enqueue("'1', portal => 'default'").await;
    assert_eq!(context.admin().list_jobs("portal=default").await.len(), 5);
}

#[tokio::test]
async fn the_role_reaches_no_table_no_other_function_and_no_other_environments_job() {
    let context = TestContext::with_queue().await;
    let mut session = Session::new(&context).await;
    let callable = "SELECT string_agg(DISTINCT proname, ' ' ORDER BY proname) FROM pg_proc
                    WHERE pronamespace = 'onegate'::regnamespace AND has_function_privilege(oid, 'EXECUTE')";
    assert_eq!(session.evaluate(callable).await.unwrap(), "cancel enqueue");
    let reachable = "SELECT count(*) FROM pg_class WHERE relnamespace = 'onegate'::regnamespace
                     AND has_table_privilege(oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE')";
    assert_eq!(session.evaluate(reachable).await.unwrap(), "0");

    let id = enqueue_for_later(&context.as_app()).await;
    let deploy =
        json!({ "url": context.app.url, "manifest": build_manifest(build_work_queue(json!({}))) });
    session.token =
        expect_string(&context.admin().put("/apps/crm/env/test", deploy).await.ok()["appToken"]);
    assert!(!session.cancel(&id).await);
    assert_eq!(context.admin().get_job(&id).await["status"], "pending");
}
