//! Postgres stalls or raises an error while jobs are inserted. A trigger injects each fault.

use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::helpers::*;

/// More than the gateway has connections for enqueues, so that later calls wait in its memory.
const WAITING_CALL_COUNT: usize = 8;
const ABANDONED_CALL_COUNT: usize = 20;
const INJECTED_ERROR_COUNT: i64 = 2;

/// Runs the PL/pgSQL `statements` before each insert of a job.
async fn create_insert_trigger(database: &Database, statements: &str) {
    let trigger = format!(
        "CREATE FUNCTION public.inject_fault() RETURNS trigger LANGUAGE plpgsql AS $$
         BEGIN {statements} RETURN NEW; END $$;
         CREATE TRIGGER inject_fault BEFORE INSERT ON onegate.jobs
         FOR EACH ROW EXECUTE FUNCTION public.inject_fault()"
    );
    database.execute(&trigger).await;
}

/// Sends an enqueue on its own connection, and returns once a later read has had its response.
async fn start_enqueue(app: &Api, job_body: &str) -> TcpStream {
    let body = json!({ "body": job_body, "delaySeconds": LONG_DELAY_SECONDS }).to_string();
    let request = format!(
        "POST /api/v1/queues/work/jobs HTTP/1.1\r\nHost: gateway\r\nAuthorization: Bearer {}\r\n\
         Content-Length: {}\r\n\r\n{body}",
        app.token,
        body.len(),
    );
    let mut socket = TcpStream::connect(app.url.trim_start_matches("http://")).await.unwrap();
    socket.write_all(request.as_bytes()).await.unwrap();
    app.get("/jobs").await.expect(200);
    socket
}

/// Runs a job with one follow-up, whose first `error_count` inserts raise `sqlstate`.
async fn run_job_with_failing_effects(sqlstate: &str, error_count: i64) -> (TestContext, Value) {
    let context = TestContext::with_queue().await;
    respond_with_body_as_effects(&context.app);
    context.database.execute("CREATE SEQUENCE public.insert_count").await;
    let raise_error = format!(
        "IF NEW.body = 'null' AND nextval('public.insert_count') <= {error_count} THEN
             RAISE 'injected error' USING ERRCODE = '{sqlstate}';
         END IF;"
    );
    create_insert_trigger(&context.database, &raise_error).await;
    let parent = json!({ "body": { "enqueue": [build_delayed_item()] } });
    let id = context.as_app().enqueue("work", parent).await;
    let job = wait_for_first_attempt(context.admin(), &id).await;
    (context, job)
}

#[tokio::test]
async fn calls_that_were_abandoned_during_a_stall_are_not_stored() {
    let context = TestContext::with_queue().await;
    let app = context.as_app();
    context.database.execute("CREATE TABLE public.stall AS SELECT").await;
    let stall = "WHILE EXISTS (SELECT FROM public.stall) LOOP PERFORM pg_sleep(0.01); END LOOP;";
    create_insert_trigger(&context.database, stall).await;

    let mut waiting_calls = Vec::new();
    for _ in 0..WAITING_CALL_COUNT {
        waiting_calls.push(start_enqueue(&app, "waiting").await);
    }
    for _ in 0..ABANDONED_CALL_COUNT {
        let mut socket = start_enqueue(&app, "abandoned").await;
        socket.shutdown().await.unwrap();
        // The end of the stream shows that the gateway has noticed the disconnect.
        with_timeout(socket.read_to_end(&mut Vec::new())).await.unwrap();
    }
    context.database.execute("DELETE FROM public.stall").await;

    let mut accepted_count = 0;
    for mut socket in waiting_calls {
        let mut status_line = [0; "HTTP/1.1 202".len()];
        with_timeout(socket.read_exact(&mut status_line)).await.unwrap();
        accepted_count += usize::from(status_line.ends_with(b"202"));
    }
    // A tenant's calls are written in order, so no earlier call is left after this one.
    app.wait_for_job_status(&app.enqueue("work", json!({})).await, "done").await;
    let pending = app.list_jobs("status=pending").await;
    let count_jobs = |body: &str| pending.iter().filter(|job| job["body"] == body).count();
    assert_eq!(count_jobs("abandoned"), 0);
    assert!((1..=count_jobs("waiting")).contains(&accepted_count), "{accepted_count} accepted");
}

#[tokio::test]
async fn effects_are_written_again_after_an_unclassified_error() {
    for sqlstate in ["P0001", "XX000"] {
        let (context, job) = run_job_with_failing_effects(sqlstate, INJECTED_ERROR_COUNT).await;
        assert_eq!((&job["status"], &job["attempts"]), (&json!("done"), &json!(1)), "{job}");
        assert_eq!(context.app.requests().len(), 1);
        assert_eq!(context.as_app().list_jobs("status=pending").await.len(), 1);
        let insert_count = context.database.query_count("SELECT last_value FROM insert_count");
        assert_eq!(insert_count.await, INJECTED_ERROR_COUNT + 1, "{sqlstate}");
    }
}

#[tokio::test]
async fn a_data_error_in_the_effects_fails_the_job() {
    for sqlstate in ["22023", "23514"] {
        let (context, job) = run_job_with_failing_effects(sqlstate, i64::MAX).await;
        assert_eq!((&job["status"], &job["attempts"]), (&json!("failed"), &json!(1)), "{job}");
        assert!(expect_string(&job["errorMessage"]).contains("effects"), "{job}");
        assert_eq!(context.as_app().list_jobs("status=pending").await, [] as [Value; 0]);
    }
}
