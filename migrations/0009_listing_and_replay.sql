-- The soonest live jobs of the lanes. p_running picks running or pending ones; null, both.
CREATE FUNCTION onegate.live_page(p_lanes bigint[], p_running boolean, p_after timestamptz, p_after_id uuid, p_most bigint)
RETURNS SETOF onegate.jobs LANGUAGE plpgsql AS $$
DECLARE
    -- A running job was due and unblocked, which spares the search all that waits for later.
    latest timestamptz := CASE WHEN p_running THEN onegate.gateway_now() ELSE 'infinity' END;
    blocked_or_not boolean[] := CASE WHEN p_running THEN '{f}' ELSE '{f,t}' END;
BEGIN
    RETURN QUERY
    SELECT job.* FROM unnest(p_lanes) lane, unnest(blocked_or_not) is_blocked, LATERAL (
        SELECT * FROM onegate.jobs
        WHERE lane_id = lane AND blocked = is_blocked AND (run_at, id) > (p_after, p_after_id) AND run_at <= latest
          AND coalesce((claim IS NOT NULL) = p_running, true)
        ORDER BY run_at, id LIMIT p_most) job
    ORDER BY run_at, id LIMIT p_most;
END $$;

-- Moves ended jobs back into the live table with fresh retries, and returns how many.
-- Jobs with an order key go to the back of its line, in their old order.
CREATE FUNCTION onegate.replay(
    p_lanes bigint[], p_id uuid, p_statuses onegate.job_status[], p_after timestamptz, p_before timestamptz, p_now timestamptz)
RETURNS bigint LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE
    replayed bigint;
BEGIN
    WITH taken AS (
        DELETE FROM onegate.job_history
        WHERE lane_id = ANY (p_lanes) AND (p_id IS NULL OR id = p_id) AND status = ANY (p_statuses)
          AND finished_at > p_after AND finished_at < p_before
        RETURNING *
    ), revived AS (
        INSERT INTO onegate.jobs (id, lane_id, run_at, scheduled_at, created_at, started_at, run_id, trigger, attempts,
                                  body, user_sub, scheduled_by, traceparent, attempt_log, order_key, blocked, order_position)
        SELECT id, lane_id,
               greatest(p_now, CASE WHEN run_id IS NOT NULL THEN
                                   (SELECT held_until FROM onegate.schedules s WHERE s.lane_id = t.lane_id) END),
               scheduled_at, created_at, started_at, run_id, trigger, attempts,
               body, user_sub, scheduled_by, traceparent, attempt_log, order_key, order_key IS NOT NULL,
               CASE WHEN order_key IS NOT NULL THEN nextval('onegate.order_batches') << 20 END
        FROM taken t ORDER BY t.order_position
        RETURNING lane_id, order_key
    ), woken AS (
        INSERT INTO onegate.wakeups (lane_id, shard, order_key, run_at)
        SELECT lane_id, (SELECT shard FROM onegate.named_lanes WHERE id = lane_id), order_key, p_now
        FROM revived GROUP BY lane_id, order_key
    )
    SELECT count(*) INTO replayed FROM revived;
    RETURN replayed;
END $$;
