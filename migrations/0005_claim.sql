-- Claiming due jobs.

CREATE TYPE onegate.lane_want AS (
    lane_id bigint,
    shard smallint,
    of_schedule boolean,
    count integer,
    -- The lane's cursor. Starting from the head would walk every dead row that vacuum has left.
    from_run_at timestamptz,
    from_id uuid,
    -- For a rate-limited lane: the time between two starts.
    spacing interval
);

-- Returns the claimed jobs. A lane that had fewer than wanted also gets a row without a body,
-- whose run_at says when to look again, unless the lane is empty.
CREATE FUNCTION onegate.claim(p_node bigint, p_claim bigint, p_now timestamptz, p_wants onegate.lane_want[])
RETURNS TABLE (
    lane_id bigint, run_at timestamptz, id uuid, body text, scheduled_at timestamptz,
    trigger onegate.job_trigger, attempts integer, failures smallint, interruptions smallint,
    user_sub text, scheduled_by text, traceparent text, run_id bigint)
LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    owned smallint[] := onegate.lock_owned_shards(p_node);
    want onegate.lane_want;
    picked tid[];
BEGIN
    FOREACH want IN ARRAY p_wants LOOP
        lane_id := want.lane_id;
        IF want.shard <> ALL (owned) THEN
            run_at := want.from_run_at;
            RETURN NEXT;
            CONTINUE;
        END IF;

        picked := ARRAY(
            SELECT ctid FROM onegate.jobs
            WHERE lane_id = want.lane_id AND NOT blocked AND claim IS NULL
              AND (run_at, id) >= (want.from_run_at, want.from_id) AND run_at <= p_now
            ORDER BY run_at, id LIMIT want.count FOR UPDATE SKIP LOCKED);

        IF cardinality(picked) > 0 THEN
            IF want.of_schedule THEN
                UPDATE onegate.schedules SET running_job = (SELECT id FROM onegate.jobs WHERE ctid = picked[1])
                WHERE lane_id = (SELECT lane_id FROM onegate.schedules
                                 WHERE lane_id = want.lane_id AND running_job IS NULL FOR UPDATE SKIP LOCKED);
            END IF;
            IF want.spacing IS NOT NULL THEN
                INSERT INTO onegate.lane_flow (lane_id, next_start_at)
                VALUES (want.lane_id, p_now + want.spacing * cardinality(picked))
                ON CONFLICT (lane_id) DO UPDATE SET next_start_at = excluded.next_start_at;
            END IF;
            RETURN QUERY
                UPDATE onegate.jobs SET claim = p_claim, claimed_by = p_node, claimed_at = p_now,
                                        debounce_key = NULL, claimed_debounce_key = debounce_key
                WHERE ctid = ANY (picked)
                RETURNING lane_id, run_at, id, body, scheduled_at, trigger, attempts, failures, interruptions,
                          user_sub, scheduled_by, traceparent, run_id;
        END IF;

        IF cardinality(picked) < want.count THEN
            run_at := (SELECT run_at FROM onegate.jobs
                       WHERE lane_id = want.lane_id AND NOT blocked AND run_at > p_now ORDER BY run_at LIMIT 1);
            IF run_at IS NOT NULL THEN
                RETURN NEXT;
            END IF;
        END IF;
    END LOOP;
END $$;

-- Reads the whole table, but only ever on one core, and without the cost of compiling the plan.
CREATE FUNCTION onegate.survey()
RETURNS TABLE (lane_id bigint, claim bigint, claimed_by bigint, count bigint, first_due timestamptz, claimed uuid[])
LANGUAGE sql SET jit = off SET max_parallel_workers_per_gather = 0 SET enable_indexscan = off AS $$
    SELECT lane_id, claim, claimed_by, count(*), min(run_at) FILTER (WHERE NOT blocked),
           coalesce(array_agg(id) FILTER (WHERE claim IS NOT NULL), '{}')
    FROM onegate.jobs GROUP BY lane_id, claim, claimed_by
$$;

-- STABLE, so that it shares its caller's snapshot. With its own, a job that is just ending is in neither table.
CREATE FUNCTION onegate.live_jobs(p_ids uuid[]) RETURNS SETOF onegate.jobs
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY SELECT * FROM onegate.jobs WHERE id = ANY (p_ids);
END $$;

-- A null cause ends the circuit breaker's hold.
CREATE FUNCTION onegate.set_held(p_lane bigint, p_cause text, p_now timestamptz) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO onegate.lane_flow AS flow (lane_id, held_since) VALUES (p_lane, CASE WHEN p_cause IS NOT NULL THEN p_now END)
    ON CONFLICT (lane_id) DO UPDATE SET held_since = excluded.held_since
    WHERE flow.held_since IS NULL OR p_cause IS NULL;
    IF FOUND AND p_cause IS NOT NULL THEN
        PERFORM onegate.raise_alert(p_lane, 'queue.held', jsonb_build_object('errorMessage', p_cause), p_now);
    END IF;
END $$;
