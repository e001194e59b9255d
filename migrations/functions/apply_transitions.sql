-- The only function by which a job leaves the state `running`, or ends. A transition whose claim is no
-- longer on the job's row is ignored. The caller wakes the queues of p_owned itself.
--
-- Rows are found by a scalar subquery on the id: a join that was planned on an empty table may
-- scan all of it once it is large. A row hint replaces that lookup, which is a twentieth of a drained
-- job's CPU. If a row has moved since its claim, a second pass looks it up.
CREATE OR REPLACE FUNCTION onegate.apply_transitions(
    p_group smallint, p_transitions onegate.transition[], p_now timestamptz, p_owned smallint[] DEFAULT '{}',
    p_use_hints boolean DEFAULT true)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    last_instant timestamptz := onegate.ensure_partition(p_now) - interval '1 microsecond';
    ended_count integer;
    requeued_count integer := 0;
    hooked onegate.transition[];
    order_keys text[];
    requeued_runs onegate.transition[];
BEGIN
    WITH ended AS (
        DELETE FROM onegate.jobs j USING unnest(p_transitions) WITH ORDINALITY t
        WHERE t.kind IN ('complete', 'fail', 'cancel')
          AND j.ctid = coalesce(CASE WHEN p_use_hints THEN t.row_hint END,
                                (SELECT ctid FROM onegate.jobs WHERE shard_group = p_group AND id = t.job_id))
          AND j.id IS NOT DISTINCT FROM t.job_id AND j.claim IS NOT DISTINCT FROM t.claim
        RETURNING t.is_schedule OR t.follow_ups IS NOT NULL OR j.order_key IS NOT NULL AS needs_hook, t.ordinality,
                  j.order_key, j.id, j.queue_id, t.type_id, j.run_at, j.scheduled_at, j.created_at,
                  coalesce(t.started_at, j.started_at) AS started_at, j.run_id, j.order_position,
                  onegate.get_resulting_status(t.kind) AS status, j.trigger,
                  j.attempts + (t.attempt_log_line IS NOT NULL)::integer AS attempts, j.body, j.user_sub, j.scheduled_by,
                  j.traceparent, j.attempt_log || coalesce(t.attempt_log_line, '') AS attempt_log,
                  t.error_message, t.summary, t.result
    ), archived AS (
        -- Distinct times, so that a page of history never has to sort a whole batch.
        INSERT INTO onegate.job_history (
            shard_group, id, queue_id, type_id, finished_at, run_at, scheduled_at, created_at, started_at, run_id,
            order_position, status, trigger, attempts, body, user_sub, scheduled_by, traceparent, order_key,
            attempt_log, error_message, summary, result)
        SELECT p_group, id, queue_id, type_id, least(p_now + ordinality * interval '1 microsecond', last_instant), run_at,
               scheduled_at, created_at, started_at, run_id, order_position, status, trigger, attempts, body,
               user_sub, scheduled_by, traceparent, order_key, attempt_log, error_message, summary, result
        FROM ended
    )
    SELECT count(*), array_agg(p_transitions[ordinality] ORDER BY ordinality) FILTER (WHERE needs_hook),
           array_agg(order_key ORDER BY ordinality) FILTER (WHERE needs_hook)
    INTO ended_count, hooked, order_keys FROM ended;

    IF ended_count < cardinality(p_transitions) THEN
        WITH requeued AS (
            UPDATE onegate.jobs j
            SET state = CASE t.kind WHEN 'suspend' THEN 'waiting'::onegate.job_state ELSE 'pending' END,
                claim = NULL, claimed_by = NULL, claimed_at = NULL, run_at = coalesce(t.run_at, j.run_at),
                -- A released job was never sent, so it gets its debounce key back unless a newer job has it.
                -- The range and ORDER BY leave jobs_debounced as the only index for that lookup.
                debounce_key = CASE WHEN t.kind = 'release' AND (
                    SELECT true FROM onegate.jobs WHERE shard_group = p_group AND queue_id = j.queue_id
                      AND debounce_key BETWEEN j.claimed_debounce_key AND j.claimed_debounce_key
                    ORDER BY debounce_key LIMIT 1) IS NULL THEN j.claimed_debounce_key END,
                failures = coalesce(t.failures, j.failures), interruptions = coalesce(t.interruptions, j.interruptions),
                attempts = j.attempts + (t.attempt_log_line IS NOT NULL)::integer,
                attempt_log = j.attempt_log || coalesce(t.attempt_log_line, ''),
                started_at = coalesce(t.started_at, j.started_at), error_message = coalesce(t.error_message, j.error_message),
                summary = coalesce(t.summary, j.summary), result = coalesce(t.result, j.result)
            FROM unnest(p_transitions) WITH ORDINALITY t
            WHERE t.kind IN ('release', 'retry', 'suspend')
              AND j.ctid = (SELECT ctid FROM onegate.jobs WHERE shard_group = p_group AND id = t.job_id) AND j.claim = t.claim
            RETURNING j.queue_id, t.shard, j.run_at, t.ordinality, t.is_schedule AND t.kind = 'retry' AS is_retried_run
        ), woken AS (
            INSERT INTO onegate.wakeups (shard_group, queue_id, shard, run_at)
            SELECT p_group, queue_id, shard, min(run_at) FROM requeued WHERE shard <> ALL (p_owned) GROUP BY queue_id, shard
        )
        SELECT count(*), array_agg(p_transitions[ordinality] ORDER BY ordinality) FILTER (WHERE is_retried_run)
        INTO requeued_count, requeued_runs FROM requeued;
        IF requeued_runs IS NOT NULL THEN
            PERFORM onegate.update_schedules(p_group, requeued_runs, p_now);
        END IF;
    END IF;

    IF hooked IS NOT NULL THEN
        PERFORM onegate.handle_ended_jobs(p_group, hooked, order_keys, p_now, p_owned);
    END IF;
    IF p_use_hints AND ended_count + requeued_count < cardinality(p_transitions) THEN
        PERFORM onegate.apply_transitions(p_group, p_transitions, p_now, p_owned, false);
    END IF;
END $$;
