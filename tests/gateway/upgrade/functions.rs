//! The SQL functions: what apps and operators have built on them, and when a start replaces them.

use serde_json::json;

use super::fixture::*;
use crate::harness::*;

#[tokio::test]
async fn sql_enqueue_and_cancel_work_and_keep_their_dependents_and_privileges() {
    let database = load_dump().await;
    let token = &FIXTURE.apps["crm"].app_token;
    let (granted, other) =
        (format!("granted_{}", database.name), format!("other_{}", database.name));
    let overloads = ["text", "json", "jsonb"]
        .map(|body| format!("onegate.enqueue(text, text, {body}, timestamptz, text)"))
        .join(", ");
    // Postgres records what a BEGIN ATOMIC body calls, so DROP FUNCTION would fail or cascade.
    let customizations = format!(
        "CREATE FUNCTION public.enqueue_order(token text) RETURNS uuid LANGUAGE sql BEGIN ATOMIC
             SELECT onegate.enqueue(token, 'work', '[1]'::jsonb, portal => 'acme');
         END;
         CREATE ROLE {granted} LOGIN;
         CREATE ROLE {other} LOGIN;
         REVOKE EXECUTE ON FUNCTION {overloads} FROM PUBLIC;
         GRANT EXECUTE ON FUNCTION {overloads} TO {granted}"
    );
    database.execute(&customizations).await;
    let gateway = start_upgraded_gateway(&database).await;
    let connect_as =
        |role: &str| Database::from_url(&database.name, format!("{}&user={role}", database.url));

    let callable = "SELECT proname::text FROM pg_proc
                    WHERE pronamespace = 'onegate'::regnamespace AND has_function_privilege(oid, 'EXECUTE')";
    assert_eq!(connect_as(&other).query_strings(callable).await, ["cancel"]);
    let cancel = format!("SELECT onegate.cancel('{token}', '{}')::text", FIXTURE.jobs["delayed"]);
    assert_eq!(connect_as(&other).query_strings(&cancel).await, ["true"]);
    assert_eq!(gateway.api.get_job(&FIXTURE.jobs["delayed"]).await["status"], "cancelled");

    let enqueue = format!("SELECT public.enqueue_order('{token}')::text");
    let id = connect_as(&granted).query_strings(&enqueue).await.remove(0);
    resume_apps(&gateway.api).await;
    assert_eq!(gateway.api.wait_for_job_status(&id, "done").await["body"], json!([1]));
}

#[tokio::test]
async fn a_start_reapplies_the_functions_only_if_their_checksum_has_changed() {
    let database = Database::new().await;
    let query = "SELECT pg_get_functiondef('onegate.cancel(text, uuid)'::regprocedure)";
    let original = database.query_strings(query).await;
    let replacement =
        "CREATE OR REPLACE FUNCTION onegate.cancel(token text, id uuid) RETURNS boolean
                       LANGUAGE sql RETURN false";
    database.execute(replacement).await;
    let tampered = database.query_strings(query).await;
    assert_ne!(tampered, original);

    Gateway::start_serve(&database).await.stop().await;
    assert_eq!(database.query_strings(query).await, tampered);

    database.execute("UPDATE onegate.settings SET functions_checksum = 'outdated'").await;
    Gateway::start_serve(&database).await.stop().await;
    assert_eq!(database.query_strings(query).await, original);
}
