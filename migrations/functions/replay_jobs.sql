-- Moves ended jobs back into the live table with fresh retries, and returns how many. p_id narrows it
-- to one job. Jobs with an order key go behind that key's other jobs, in their old order.
CREATE OR REPLACE FUNCTION onegate.replay_jobs(
    p_group smallint, p_queues bigint[], p_id uuid, p_statuses onegate.job_status[],
    p_after timestamptz, p_before timestamptz, p_now timestamptz)
RETURNS bigint LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE
    bytes_per_insert constant integer := 8 << 20;
    -- Also bounds the jobs in one insert, to about 1,000.
    overhead_bytes constant integer := 8 << 10;
    chunk record;
    replayed_count bigint := 0;
BEGIN
    FOR chunk IN
        WITH ended AS (
            DELETE FROM onegate.job_history
            WHERE shard_group = p_group AND queue_id = ANY (p_queues) AND (p_id IS NULL OR id = p_id)
              AND status = ANY (p_statuses) AND finished_at > p_after AND finished_at < p_before
            RETURNING id, queue_id, run_id, trigger, scheduled_at, created_at, started_at, attempts, attempt_log,
                      body, user_sub, scheduled_by, traceparent, order_key, order_position
        ), numbered AS (
            SELECT ended.*, i.shard, greatest(p_now, s.cooldown_until) AS run_at,
                   sum(octet_length(ended.body) + octet_length(attempt_log) + overhead_bytes)
                       OVER (ORDER BY order_position ROWS UNBOUNDED PRECEDING) AS byte_offset
            FROM ended
            JOIN onegate.tenant_queues q ON q.id = ended.queue_id
            JOIN onegate.installations i ON i.id = q.installation_id
            LEFT JOIN onegate.schedules s ON s.shard_group = p_group AND s.queue_id = ended.queue_id
        )
        SELECT array_agg((id, queue_id, shard, false, run_at, body, user_sub, scheduled_by, traceparent,
                          NULL, NULL, order_key)::onegate.new_job ORDER BY byte_offset) AS jobs,
               array_agg((trigger, run_id, scheduled_at, created_at, started_at, attempts,
                          attempt_log)::onegate.job_origin ORDER BY byte_offset) AS origins
        FROM numbered GROUP BY byte_offset / bytes_per_insert ORDER BY byte_offset / bytes_per_insert
    LOOP
        PERFORM onegate.insert_jobs(p_group, chunk.jobs, p_now, chunk.origins);
        replayed_count := replayed_count + cardinality(chunk.jobs);
    END LOOP;
    RETURN replayed_count;
END $$;
