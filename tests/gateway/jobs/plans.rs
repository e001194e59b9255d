//! The hot statements keep index plans, even when they were planned on empty tables.

use sqlx::PgConnection;

use super::support::*;

/// A round puts ten jobs through every hot function, and returns the rows that it read.
const SET_UP: &str = r#"
ALTER TABLE onegate.jobs SET (autovacuum_enabled = false);
ALTER TABLE onegate.idempotency_keys SET (autovacuum_enabled = false);
DELETE FROM onegate.nodes;
SELECT onegate.renew_lease(1, 'test', '1 hour', false, false);

CREATE FUNCTION count_rows_read() RETURNS bigint LANGUAGE sql AS $$
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relnamespace = 'onegate'::regnamespace AND relname ~ '^(jobs|idempotency_keys)'
$$;

CREATE FUNCTION run_round() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    before bigint := count_rows_read();
    shard_group smallint := 0;
    claim bigint := (random() * 1e15)::bigint;
    queue jsonb := (SELECT jsonb_build_object('queue_id', id, 'type_id', type_id, 'shard', shard, 'is_schedule', false)
                    FROM onegate.named_queues);
    queue_ids bigint[] := ARRAY[(queue->'queue_id')::bigint];
    claimed uuid[];
BEGIN
    PERFORM onegate.enqueue_batch(shard_group, 1, 1000, claim, now(), ARRAY(
        SELECT jsonb_populate_record(NULL::onegate.new_job, queue || jsonb_build_object(
            'id', gen_random_uuid(), 'claimed', false, 'run_at', now() - interval '1 day', 'body', '1',
            (ARRAY['idempotency_key', 'debounce_key', 'order_key'])[n % 3 + 1], gen_random_uuid()))
        FROM generate_series(1, 10) n));
    PERFORM onegate.poll_wakeups(shard_group, 1, NULL, NULL);
    PERFORM onegate.list_queue_heads(shard_group);
    claimed := ARRAY(SELECT id FROM onegate.claim_jobs(shard_group, 1, claim, now() - interval '1 hour', ARRAY[
        jsonb_populate_record(NULL::onegate.claim_request, queue || jsonb_build_object(
            'job_count', 11, 'from_run_at', '-infinity', 'from_id', gen_random_uuid()))]) WHERE body IS NOT NULL);
    ASSERT (SELECT count(*) FROM onegate.get_live_jobs(shard_group, claimed)) = 10;
    ASSERT (SELECT count(*) FROM onegate.inspect_claims(shard_group, 1, '{}', '{}', '{}')) = 10;
    ASSERT (SELECT count(*) FROM onegate.list_live_jobs(shard_group, queue_ids, true, '-infinity', claimed[1], 20)) = 10;
    PERFORM onegate.list_live_jobs(shard_group, queue_ids, false, '-infinity', claimed[1], 10);
    PERFORM onegate.count_pending_jobs(shard_group, (SELECT id FROM onegate.installations), 10);
    PERFORM onegate.complete_batch(shard_group, 1, 1000, now(), ARRAY(
        SELECT jsonb_populate_record(NULL::onegate.transition, queue || jsonb_build_object(
            'job_id', id, 'claim', claim, 'row_hint', CASE WHEN n = 10 THEN '(0,1)' END, 'kind', CASE WHEN n > 5 THEN 'complete' ELSE 'release' END))
        FROM unnest(claimed) WITH ORDINALITY job (id, n)));
    ASSERT onegate.end_pending_jobs(shard_group, claimed, NULL, 'cancel', NULL, now()) = 5;
    PERFORM onegate.inspect_claims(shard_group, 1, '{}', '{}', ARRAY[claim]);
    RETURN count_rows_read() - before;
END $$;
"#;

const BACKLOG: i64 = 20_000;

const FILL: &str = "
WITH job AS (
    INSERT INTO onegate.jobs (id, queue_id, run_at, scheduled_at, created_at, body, order_key, debounce_key)
    SELECT gen_random_uuid(), id, now(), now(), now(), '1', CASE WHEN n % 2 = 0 THEN n END, gen_random_uuid()
    FROM onegate.tenant_queues, generate_series(1, $1) n RETURNING *)
INSERT INTO onegate.idempotency_keys (queue_id, expires_at, job_id, key) SELECT queue_id, now(), id, id FROM job";

const UNPIN: &str = "
DO $$ DECLARE pinned regprocedure; BEGIN
    FOR pinned IN SELECT oid FROM pg_proc WHERE pronamespace = 'onegate'::regnamespace AND proconfig IS NOT NULL LOOP
        EXECUTE format('ALTER FUNCTION %s RESET ALL SET plan_cache_mode = force_generic_plan', pinned);
    END LOOP;
END $$";

const EMPTY_TABLES: &str = "TRUNCATE onegate.jobs, onegate.idempotency_keys";
/// What a drained backlog leaves: a few rows, in large indexes of different sizes.
const NEARLY_EMPTY_TABLES: &str = "
    DELETE FROM onegate.jobs WHERE id NOT IN (SELECT id FROM onegate.jobs LIMIT 3);
    DELETE FROM onegate.idempotency_keys";

async fn run_round(session: &mut PgConnection) -> i64 {
    sqlx::query_scalar("SELECT run_round()").fetch_one(session).await.unwrap()
}

/// Plans the statements after `preparation`, and runs them on full tables.
async fn count_rows_read_with_stale_plans(database: &Database, preparation: &str) -> i64 {
    database.execute(preparation).await;
    database.execute("VACUUM ANALYZE onegate.jobs, onegate.idempotency_keys").await;
    let mut session = database.connect().await;
    run_round(&mut session).await;
    sqlx::query(FILL).bind(BACKLOG).execute(&mut session).await.unwrap();
    run_round(&mut session).await
}

#[tokio::test]
async fn statements_planned_on_empty_tables_read_few_rows_of_large_ones() {
    let mut context = TestContext::with_queue().await;
    context.gateway.stop().await;
    context.database.execute(SET_UP).await;
    for preparation in [EMPTY_TABLES, NEARLY_EMPTY_TABLES] {
        let pinned = count_rows_read_with_stale_plans(&context.database, preparation).await;
        assert!(pinned < 500, "ten jobs cost {pinned} rows after {preparation}");
    }

    // Shows that this is the situation which the functions' settings guard against.
    context.database.execute(UNPIN).await;
    let unpinned = count_rows_read_with_stale_plans(&context.database, EMPTY_TABLES).await;
    assert!(unpinned > BACKLOG, "without the settings they cost only {unpinned} rows");
}
