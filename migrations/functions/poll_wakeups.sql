-- Everything that a node learns from the others, in one round trip.
--
-- `seen` is the snapshot of the last poll that took every wake-up for `shards`. Passing both back
-- limits the search to transactions that have committed since, however many dead rows an old
-- snapshot elsewhere keeps in the table.
CREATE OR REPLACE FUNCTION onegate.poll_wakeups(
    p_group smallint, p_node bigint, INOUT seen text, INOUT shards smallint[],
    OUT queue_ids bigint[], OUT run_ats timestamptz[], OUT has_more boolean, OUT should_rebalance boolean,
    OUT config_version bigint, OUT clock_offset_micros bigint, OUT now timestamptz)
LANGUAGE plpgsql AS $$
DECLARE
    max_rows constant integer := 10000;
    owned smallint[] := onegate.lock_owned_shards(p_node);
    since pg_snapshot := coalesce(CASE WHEN owned = shards THEN seen END, '1:1:');
    before_taking text := pg_current_snapshot();
    were_open xid8[] := ARRAY(SELECT pg_snapshot_xip(since));
    row_count bigint;
    has_deferred_keys boolean;
    unblocked_count bigint := 0;
    order_keys onegate.order_key_ref[];
BEGIN
    -- A poll that timed out at this node may still be running.
    PERFORM pg_advisory_xact_lock(hashtext('onegate.poll'), hashint8(p_node));
    -- Newest first, so that one huge transaction does not delay those that follow it.
    WITH wakeup AS (
        DELETE FROM onegate.wakeups WHERE ctid = ANY (ARRAY(
            (SELECT ctid FROM onegate.wakeups
             WHERE shard_group = p_group AND written_in >= pg_snapshot_xmax(since) AND shard = ANY (owned)
             ORDER BY written_in DESC LIMIT max_rows)
            UNION ALL
            SELECT found.ctid FROM unnest(were_open) open_transaction, LATERAL (
                SELECT ctid FROM onegate.wakeups
                WHERE shard_group = p_group AND written_in = open_transaction AND shard = ANY (owned)
                LIMIT max_rows) found))
        RETURNING *
    ), merged AS (
        SELECT queue_id, shard, order_key, min(run_at) AS run_at, count(*) AS merged_rows
        FROM wakeup GROUP BY queue_id, shard, order_key
    )
    SELECT coalesce(array_agg(queue_id) FILTER (WHERE order_key IS NULL), '{}'),
           coalesce(array_agg(run_at) FILTER (WHERE order_key IS NULL), '{}'),
           array_agg((queue_id, shard, order_key)::onegate.order_key_ref) FILTER (WHERE order_key IS NOT NULL),
           coalesce(sum(merged_rows), 0)
    INTO queue_ids, run_ats, order_keys, row_count FROM merged;

    SELECT k.selected, k.has_more INTO order_keys, has_deferred_keys
    FROM onegate.select_order_keys(p_group, owned, order_keys) k;
    IF order_keys IS NOT NULL THEN
        WITH unblocked AS MATERIALIZED (
            SELECT queue_id, min(onegate.unblock_first_job(p_group, queue_id, shard, order_key)) AS due_at
            FROM unnest(order_keys) GROUP BY queue_id)
        SELECT queue_ids || array_agg(queue_id), run_ats || array_agg(due_at), count(*) INTO queue_ids, run_ats, unblocked_count
        FROM unblocked WHERE due_at IS NOT NULL;
    END IF;

    -- Locked keys return with every poll, so only progress justifies the next one at once.
    has_more := row_count >= max_rows OR has_deferred_keys AND unblocked_count > 0;
    seen := CASE WHEN row_count >= max_rows THEN since::text ELSE before_taking END;
    shards := owned;
    should_rebalance := onegate.compute_shard_deficit(p_node) <> 0;
    -- Read last, so that it covers every queue named above.
    SELECT s.config_version, s.clock_offset_micros INTO config_version, clock_offset_micros
    FROM onegate.settings s WHERE only_row;
    now := clock_timestamp();
END $$;
