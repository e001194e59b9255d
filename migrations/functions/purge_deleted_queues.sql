-- Deletes up to p_limit rows of deleted queues from each table, and waits for no job's lock.
-- Returns true if more can be deleted now, false if the rest must wait, and null if nothing is marked.
CREATE OR REPLACE FUNCTION onegate.purge_deleted_queues(p_group smallint, p_limit integer) RETURNS boolean
LANGUAGE plpgsql SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off AS $$
DECLARE
    queues bigint[] := ARRAY(SELECT queue_id FROM onegate.deleted_queues WHERE shard_group = p_group
                             ORDER BY deleted_at LIMIT 200 FOR UPDATE SKIP LOCKED);
    target record;
    row_count integer;
    still_live bigint[];
BEGIN
    IF cardinality(queues) = 0 THEN
        RETURN NULL;
    END IF;
    -- Live jobs go first, since one that ends meanwhile adds to the history.
    FOR target IN
        SELECT 'onegate.jobs'::regclass AS name, 'AND run_at IS NOT NULL' AS condition, 'FOR UPDATE SKIP LOCKED' AS locking
        UNION ALL SELECT 'onegate.idempotency_keys', '', ''
        UNION ALL SELECT 'onegate.queue_flow', '', ''
        UNION ALL SELECT inhrelid, '', '' FROM pg_inherits WHERE inhparent = 'onegate.job_history'::regclass
    LOOP
        EXECUTE format('DELETE FROM %s WHERE ctid = ANY (ARRAY(SELECT ctid FROM %1$s '
                       'WHERE shard_group = $1 AND queue_id = ANY ($2) %s LIMIT $3 %s))',
                       target.name, target.condition, target.locking) USING p_group, queues, p_limit;
        GET DIAGNOSTICS row_count = ROW_COUNT;
        IF row_count = p_limit THEN
            RETURN true;
        ELSIF still_live IS NULL THEN
            still_live := ARRAY(SELECT queue_id FROM onegate.list_live_jobs(
                p_group, queues, NULL, '-infinity', '00000000-0000-0000-0000-000000000000', p_limit));
        END IF;
    END LOOP;

    -- A gateway that has not yet seen the deletion may still add jobs, so a mark is kept for a while.
    DELETE FROM onegate.deleted_queues
    WHERE shard_group = p_group AND queue_id = ANY (queues) AND queue_id <> ALL (still_live)
      AND deleted_at < clock_timestamp() - interval '3 seconds';
    RETURN FOUND;
END $$;
