//! Startup errors, and the operator's first token.

use super::support::OTHER_KEY;
use crate::harness::*;

#[tokio::test]
async fn an_invalid_setting_fails_startup_with_one_line_that_contains_no_secret() {
    let database = Database::new().await;
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    // Bound, so that it is nobody else's port, and not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed = format!("postgres://me:hunter2@{}/db", closed.local_addr().unwrap());
    let missing = database.url.replace(&format!("/{}?", database.name), "/missing?");

    for (flag, value, cause) in [
        ("--api-addr", taken.as_str(), format!("the API cannot listen on {taken}").as_str()),
        ("--edge-addr", &taken, &format!("the edge cannot listen on {taken}")),
        ("--app-api-addr", &taken, &format!("for apps cannot listen on {taken}")),
        ("--database-url", "mysql://me:hunter2@127.0.0.1/db", "the database URL is not valid"),
        ("--database-url", &closed, "cannot connect to the database db at 127.0.0.1"),
        ("--database-url", &missing, "\"missing\" does not exist"),
        ("--secret-key", "hunter2", "must be 32 bytes in base64"),
        ("--secret-key", OTHER_KEY, "the secret key does not match"),
        ("--admin-token", "hunter2 hunter2", "without spaces"),
    ] {
        let stderr =
            expect_startup_error(build_gateway_command("serve", &database).args([flag, value]))
                .await;
        assert!(
            stderr.contains(cause) && !stderr.contains("hunter2") && !stderr.contains(OTHER_KEY),
            "{stderr}"
        );
    }
    let stderr = expect_startup_error(
        build_gateway_command("serve", &database).env_remove("ONEGATE_SECRET_KEY"),
    )
    .await;
    assert!(stderr.contains("--secret-key is required"), "{stderr}");
    let exposed = ["--admin-token", "hunter2", "--api-addr", "0.0.0.0:0"];
    let stderr =
        expect_startup_error(build_gateway_command("serve", &database).args(exposed)).await;
    assert!(stderr.contains("at least 16 characters") && !stderr.contains("hunter2"), "{stderr}");
}

#[tokio::test]
async fn a_schema_from_a_newer_gateway_fails_startup() {
    let database = Database::new().await;
    let newer =
        "INSERT INTO onegate.migrations (version, description, success, checksum, execution_time)
                 VALUES (9999, 'from the future', true, '', 0)";
    database.execute(newer).await;
    let stderr = expect_startup_error(&mut build_gateway_command("serve", &database)).await;
    assert!(stderr.contains("set up by a newer onegate"), "{stderr}");
}

#[tokio::test]
async fn the_first_start_shows_an_operators_token_and_no_later_one_does() {
    let database = Database::empty().await;
    let start = async || {
        Gateway::start(build_gateway_command("serve", &database).env_remove("ONEGATE_ADMIN_TOKEN"))
            .await
    };
    let first = start().await;
    let token = first.find_output_line("The operator's token, which is shown only this once:");
    assert_eq!(first.read_output().matches(&token).count(), 1);
    first.api.get("/tokens").await.expect(401);

    let second = start().await;
    assert!(!second.read_output().contains("og_"), "{}", second.read_output());
    second.api.with_token(&token).get("/tokens").await.expect(200);
}

#[tokio::test]
async fn a_new_admin_token_setting_revokes_the_old_one() {
    let database = Database::new().await;
    let gateway =
        Gateway::start(build_gateway_command("serve", &database).args(["--admin-token", "chosen"]))
            .await;
    gateway.api.get("/tokens").await.expect(401);
    gateway.api.with_token("chosen").get("/tokens").await.expect(200);
}

#[tokio::test]
async fn a_stricter_default_isolation_fails_startup() {
    let database = Database::new().await;
    let setting = "default_transaction_isolation = 'repeatable read'";
    database.execute(&format!("ALTER DATABASE {} SET {setting}", database.name)).await;
    let stderr = expect_startup_error(&mut build_gateway_command("serve", &database)).await;
    assert!(stderr.contains("isolation is repeatable read"), "{stderr}");
}

#[tokio::test]
async fn jobs_commit_durably_in_a_database_that_would_not() {
    let database = Database::new().await;
    database
        .execute(&format!("ALTER DATABASE {} SET synchronous_commit = off", database.name))
        .await;
    let gateway = Gateway::start_serve(&database).await;
    let jobs = build_manifest(serde_json::json!({ "queues": [{ "name": "work" }] }));
    let context =
        TestContext::with_deployment(database, gateway, serde_json::json!({ "manifest": jobs }))
            .await;
    // A deferred trigger sees the setting that the commit will use.
    let trigger_sql = "CREATE TABLE seen (setting text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN INSERT INTO public.seen VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER note AFTER INSERT ON onegate.jobs INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION note()";
    context.database.execute(trigger_sql).await;
    context.as_app().enqueue("work", serde_json::json!({})).await;
    assert_eq!(
        context.database.query_count("SELECT count(*) FROM seen WHERE setting = 'on'").await,
        1
    );
}
