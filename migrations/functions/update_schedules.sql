-- Records ended and retried runs in their schedules' rows, starts cooldowns, and raises the alert
-- for a schedule's third failure in a row.
CREATE OR REPLACE FUNCTION onegate.update_schedules(p_group smallint, p_transitions onegate.transition[], p_now timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    schedule record;
BEGIN
    -- In queue order, as a deploy locks them.
    PERFORM FROM onegate.schedules
    WHERE shard_group = p_group AND queue_id = ANY (ARRAY(SELECT queue_id FROM unnest(p_transitions) WHERE is_schedule))
    ORDER BY queue_id FOR NO KEY UPDATE;

    FOR schedule IN
        WITH by_queue AS MATERIALIZED (
            SELECT (SELECT ctid FROM onegate.schedules s WHERE s.shard_group = p_group AND s.queue_id = t.queue_id) AS row_id,
                   array_agg(job_id) AS job_ids, max(cooldown_until) AS cooldown_until, max(started_at) AS started_at,
                   max(ordinality) AS newest, bool_or(kind = 'complete') AS has_succeeded,
                   -- A run that a removal failed raises no alert, so it must not take the count past three.
                   count(*) FILTER (WHERE kind = 'fail' AND attempt_log_line IS NOT NULL) AS failure_count
            FROM unnest(p_transitions) WITH ORDINALITY t WHERE is_schedule GROUP BY queue_id
        ), updated AS (
            UPDATE onegate.schedules s
            SET running_job = CASE WHEN s.running_job <> ALL (b.job_ids) THEN s.running_job END,
                cooldown_until = greatest(s.cooldown_until, b.cooldown_until),
                last_run_at = coalesce(b.started_at, s.last_run_at),
                last_status = onegate.get_resulting_status((p_transitions[b.newest]).kind),
                consecutive_failures = CASE WHEN b.has_succeeded THEN 0 ELSE s.consecutive_failures + b.failure_count END
            FROM by_queue b WHERE s.ctid = b.row_id
            RETURNING s.queue_id, b.cooldown_until, b.newest, s.consecutive_failures,
                      3 BETWEEN s.consecutive_failures - b.failure_count + 1 AND s.consecutive_failures AS needs_alert
        )
        SELECT * FROM updated WHERE cooldown_until IS NOT NULL OR needs_alert
    LOOP
        UPDATE onegate.jobs SET run_at = schedule.cooldown_until WHERE state <> 'running' AND ctid = ANY (ARRAY(
            SELECT ctid FROM onegate.jobs
            WHERE shard_group = p_group AND queue_id = schedule.queue_id AND NOT blocked AND run_at < schedule.cooldown_until
            ORDER BY run_at));
        IF schedule.needs_alert THEN
            PERFORM onegate.raise_alert(schedule.queue_id, 'schedule.failing', jsonb_build_object(
                'consecutiveFailures', schedule.consecutive_failures, 'jobId', (p_transitions[schedule.newest]).job_id,
                'errorMessage', (p_transitions[schedule.newest]).error_message), p_now);
        END IF;
    END LOOP;
END $$;
