-- Recording what became of jobs.

CREATE TYPE onegate.outcome AS (
    job_id uuid,
    -- The outcome counts only while the job's row shows this claim.
    claim bigint,
    lane_id bigint,
    type_id bigint,
    shard smallint,
    of_schedule boolean,
    -- 'pending' puts the job back, due at run_at. Any other status ends it.
    status onegate.job_status,
    run_at timestamptz,
    failures smallint,
    interruptions smallint,
    -- The attempt's line for attempt_log. Null if nothing was sent.
    attempt text,
    started_at timestamptz,
    error_message text,
    summary text,
    result text,
    -- The schedule's handler may still be working until then.
    hold_until timestamptz,
    follow_ups onegate.new_job[],
    cancels uuid[]
);

CREATE FUNCTION onegate.update_schedules(p_outcomes onegate.outcome[], p_now timestamptz) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    o record;
BEGIN
    -- In lane order, as a deploy locks them.
    PERFORM FROM onegate.schedules WHERE lane_id = ANY (ARRAY(SELECT lane_id FROM unnest(p_outcomes) WHERE of_schedule))
    ORDER BY lane_id FOR NO KEY UPDATE;

    FOR o IN
        WITH by_lane AS MATERIALIZED (
            SELECT (SELECT ctid FROM onegate.schedules s WHERE s.lane_id = e.lane_id) AS schedule_row,
                   array_agg(job_id) AS job_ids, max(hold_until) AS hold_until, max(started_at) AS started_at,
                   max(ordinality) AS newest, bool_or(status = 'done') AS succeeded,
                   -- A run that a removal failed raises no alert, so it must not take the count past three.
                   count(*) FILTER (WHERE status = 'failed' AND attempt IS NOT NULL) AS failed
            FROM unnest(p_outcomes) WITH ORDINALITY e
            WHERE of_schedule AND (status <> 'pending' OR attempt IS NOT NULL) GROUP BY lane_id
        ), updated AS (
            UPDATE onegate.schedules s
            SET running_job = CASE WHEN s.running_job <> ALL (b.job_ids) THEN s.running_job END,
                held_until = greatest(s.held_until, b.hold_until),
                last_run_at = coalesce(b.started_at, s.last_run_at),
                last_status = (p_outcomes[b.newest]).status,
                consecutive_failures = CASE WHEN b.succeeded THEN 0 ELSE s.consecutive_failures + b.failed END
            FROM by_lane b WHERE s.ctid = b.schedule_row
            RETURNING s.lane_id, b.hold_until, b.newest, s.consecutive_failures,
                      3 BETWEEN s.consecutive_failures - b.failed + 1 AND s.consecutive_failures AS alerts
        )
        SELECT * FROM updated WHERE hold_until IS NOT NULL OR alerts
    LOOP
        UPDATE onegate.jobs SET run_at = o.hold_until
        WHERE lane_id = o.lane_id AND NOT blocked AND run_at < o.hold_until AND claim IS NULL;
        IF o.alerts THEN
            PERFORM onegate.raise_alert(o.lane_id, 'schedule.failing', jsonb_build_object(
                'consecutiveFailures', o.consecutive_failures, 'jobId', (p_outcomes[o.newest]).job_id,
                'errorMessage', (p_outcomes[o.newest]).error_message), p_now);
        END IF;
    END LOOP;
END $$;

-- Applies each outcome whose claim still stands. Returns those of them that have effects.
--
-- Rows are found by a scalar subquery on the id: a join that was planned on an empty table may
-- scan all of it once it is large.
CREATE FUNCTION onegate.record_outcomes(p_outcomes onegate.outcome[], p_now timestamptz, p_owned smallint[])
RETURNS onegate.outcome[] LANGUAGE plpgsql AS $$
DECLARE
    last_instant timestamptz := onegate.ensure_partition(p_now) - interval '1 microsecond';
    noteworthy onegate.outcome[];
BEGIN
    WITH ended AS (
        DELETE FROM onegate.jobs j USING unnest(p_outcomes) WITH ORDINALITY o
        WHERE o.status <> 'pending' AND j.ctid = (SELECT ctid FROM onegate.jobs WHERE id = o.job_id)
          AND j.claim IS NOT DISTINCT FROM o.claim
        RETURNING o.of_schedule OR o.follow_ups IS NOT NULL AS is_noteworthy, j.order_key,
                  j.id, j.lane_id, o.type_id, o.shard, o.ordinality, j.run_at, j.scheduled_at, j.created_at,
                  coalesce(o.started_at, j.started_at) AS started_at, j.run_id, j.order_position, o.status, j.trigger,
                  j.attempts + (o.attempt IS NOT NULL)::integer AS attempts, j.body, j.user_sub, j.scheduled_by,
                  j.traceparent, j.attempt_log || coalesce(o.attempt, '') AS attempt_log,
                  o.error_message, o.summary, o.result
    ), kept AS (
        -- Distinct times, so that a page of history never has to sort a whole batch.
        INSERT INTO onegate.job_history
        SELECT id, lane_id, type_id, least(p_now + ordinality * interval '1 microsecond', last_instant), run_at,
               scheduled_at, created_at, started_at, run_id, order_position, status, trigger, attempts, body,
               user_sub, scheduled_by, traceparent, order_key, attempt_log, error_message, summary, result
        FROM ended
    ), put_back AS (
        UPDATE onegate.jobs j
        SET claim = NULL, claimed_by = NULL, claimed_at = NULL, run_at = o.run_at,
            debounce_key = CASE WHEN o.attempt IS NULL AND NOT EXISTS (
                SELECT FROM onegate.jobs WHERE lane_id = j.lane_id AND debounce_key = j.claimed_debounce_key
            ) THEN j.claimed_debounce_key END,
            failures = o.failures, interruptions = o.interruptions,
            attempts = j.attempts + (o.attempt IS NOT NULL)::integer,
            attempt_log = j.attempt_log || coalesce(o.attempt, ''), started_at = coalesce(o.started_at, j.started_at),
            error_message = coalesce(o.error_message, j.error_message),
            summary = coalesce(o.summary, j.summary), result = coalesce(o.result, j.result)
        FROM unnest(p_outcomes) WITH ORDINALITY o
        WHERE o.status = 'pending' AND j.ctid = (SELECT ctid FROM onegate.jobs WHERE id = o.job_id) AND j.claim = o.claim
        RETURNING o.lane_id, o.shard, o.run_at, o.ordinality, o.of_schedule
    ), woken AS (
        INSERT INTO onegate.wakeups (lane_id, shard, order_key, run_at)
        SELECT lane_id, shard, order_key, NULL FROM ended WHERE order_key IS NOT NULL
        UNION ALL
        SELECT lane_id, shard, NULL, min(run_at) FROM put_back WHERE shard <> ALL (p_owned) GROUP BY 1, 2
    )
    SELECT array_agg(p_outcomes[ordinality] ORDER BY ordinality) INTO noteworthy
    FROM (SELECT ordinality FROM ended WHERE is_noteworthy
          UNION ALL SELECT ordinality FROM put_back WHERE of_schedule) applied;

    IF noteworthy IS NOT NULL THEN
        PERFORM onegate.update_schedules(noteworthy, p_now);
    END IF;
    RETURN ARRAY(SELECT o FROM unnest(noteworthy) o WHERE follow_ups IS NOT NULL);
END $$;

-- Ends those of the given jobs that are pending and belong to the installation (null: to any).
CREATE FUNCTION onegate.end_pending(
    p_ids uuid[], p_installation bigint, p_status onegate.job_status, p_reason text, p_now timestamptz)
RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    job record;
    lane record;
    o onegate.outcome;
    outcomes onegate.outcome[] := '{}';
BEGIN
    o.status := p_status;
    o.error_message := p_reason;
    FOR job IN SELECT id, lane_id FROM onegate.jobs WHERE id = ANY (p_ids) ORDER BY id LOOP
        IF job.lane_id IS DISTINCT FROM o.lane_id THEN
            SELECT l.installation_id, l.type_id,
                   (SELECT shard FROM onegate.installations WHERE id = l.installation_id) AS shard,
                   (SELECT kind FROM onegate.job_types WHERE id = l.type_id) AS kind
            INTO lane FROM onegate.lanes l WHERE l.id = job.lane_id;
            o.lane_id := job.lane_id;
            o.type_id := lane.type_id;
            o.shard := lane.shard;
            o.of_schedule := lane.kind = 'schedule';
        END IF;
        -- Checked before locking, so that nobody can hold up another tenant's job.
        CONTINUE WHEN o.type_id IS NULL OR lane.installation_id <> p_installation;
        SELECT id INTO o.job_id FROM onegate.jobs WHERE id = job.id AND claim IS NULL FOR UPDATE;
        IF FOUND THEN
            outcomes := outcomes || o;
        END IF;
    END LOOP;
    PERFORM onegate.record_outcomes(outcomes, p_now, '{}');
    RETURN cardinality(outcomes);
END $$;

-- Cancels what the handlers' answers ask for, each within its own installation.
CREATE FUNCTION onegate.apply_cancels(p_outcomes onegate.outcome[], p_now timestamptz) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    o onegate.outcome;
    lane onegate.named_lanes;
    cancelled integer;
BEGIN
    FOR o IN SELECT * FROM unnest(p_outcomes) WHERE cardinality(cancels) > 0 LOOP
        SELECT * INTO lane FROM onegate.named_lanes WHERE id = o.lane_id;
        CONTINUE WHEN NOT FOUND;
        cancelled := onegate.end_pending(o.cancels, lane.installation_id, 'cancelled', NULL, p_now);
        CONTINUE WHEN cancelled = 0;
        INSERT INTO onegate.audit (at, actor, action, app, env, portal, detail)
        VALUES (p_now, 'app:' || lane.app, 'jobs.cancel', lane.app, lane.env, lane.portal,
                json_build_object('byJob', o.job_id, 'ids', o.cancels, 'count', cancelled));
    END LOOP;
END $$;

-- Returns whether it left wake-ups.
CREATE FUNCTION onegate.finish_if_claimed(p_node bigint, p_now timestamptz, p_outcomes onegate.outcome[])
RETURNS boolean LANGUAGE plpgsql SET lock_timeout = '1s' AS $$
DECLARE
    owned smallint[] := onegate.lock_owned_shards(p_node);
    with_effects onegate.outcome[] := onegate.record_outcomes(p_outcomes, p_now, owned);
BEGIN
    IF cardinality(with_effects) > 0 THEN
        -- Before, or a follow-up could debounce into a job that is then cancelled. And after, for
        -- a handler that cancels a follow-up of its own.
        PERFORM onegate.apply_cancels(with_effects, p_now);
        PERFORM onegate.insert_jobs(
            ARRAY(SELECT unnest(follow_ups) FROM unnest(with_effects)), p_now, owned, NULL, NULL);
        PERFORM onegate.apply_cancels(with_effects, p_now);
    END IF;
    RETURN onegate.left_wakeups();
END $$;
