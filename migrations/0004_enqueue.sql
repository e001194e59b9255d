-- Adding jobs.

CREATE TYPE onegate.new_job AS (
    id uuid,
    lane_id bigint,
    shard smallint,
    -- The caller has room to send it at once. Honoured only if the caller owns the shard.
    claimed boolean,
    run_at timestamptz,
    body text,
    user_sub text,
    scheduled_by text,
    traceparent text,
    idempotency_key text COLLATE "C",
    debounce_key text COLLATE "C",
    order_key text COLLATE "C"
);

-- Takes the idempotency keys, and returns for each job the one that holds its key.
CREATE FUNCTION onegate.take_idempotency_keys(p_jobs onegate.new_job[], p_now timestamptz) RETURNS uuid[]
LANGUAGE plpgsql AS $$
BEGIN
    -- Sorted, so that two gateways never wait for each other's keys.
    INSERT INTO onegate.idempotency_keys AS held (lane_id, key, job_id, expires_at)
    SELECT DISTINCT ON (lane_id, idempotency_key) lane_id, idempotency_key, id, p_now + interval '24 hours'
    FROM unnest(p_jobs) WITH ORDINALITY WHERE idempotency_key IS NOT NULL
    ORDER BY lane_id, idempotency_key, ordinality
    ON CONFLICT (lane_id, key) DO UPDATE SET job_id = excluded.job_id, expires_at = excluded.expires_at
    WHERE held.expires_at <= p_now;

    RETURN ARRAY(
        SELECT coalesce((SELECT k.job_id FROM onegate.idempotency_keys k
                         WHERE k.lane_id = j.lane_id AND k.key = j.idempotency_key), j.id)
        FROM unnest(p_jobs) j);
END $$;

-- Inserts a job or, if one with its debounce key has not started, takes that one over.
CREATE FUNCTION onegate.insert_debounced(j onegate.new_job, p_position bigint, p_now timestamptz) RETURNS uuid
LANGUAGE plpgsql AS $$
DECLARE
    stored uuid;
BEGIN
    INSERT INTO onegate.jobs (id, lane_id, run_at, scheduled_at, created_at, body, user_sub, scheduled_by,
                              traceparent, debounce_key, order_key, order_position, blocked)
    VALUES (j.id, j.lane_id, j.run_at, j.run_at, p_now, j.body, j.user_sub, j.scheduled_by,
            j.traceparent, j.debounce_key, j.order_key, p_position, j.order_key IS NOT NULL)
    ON CONFLICT (lane_id, debounce_key) WHERE debounce_key IS NOT NULL DO UPDATE
    SET run_at = j.run_at, scheduled_at = j.run_at, body = j.body, user_sub = j.user_sub,
        scheduled_by = j.scheduled_by, traceparent = j.traceparent
    RETURNING id INTO stored;

    IF stored <> j.id THEN
        UPDATE onegate.idempotency_keys SET job_id = stored WHERE lane_id = j.lane_id AND key = j.idempotency_key;
    END IF;
    RETURN stored;
END $$;

-- Returns each job's id, which is another job's where a key matched, or null if no job has such a key.
-- The caller wakes the lanes of p_owned itself; every other owner gets a wake-up row.
CREATE FUNCTION onegate.insert_jobs(
    p_jobs onegate.new_job[], p_now timestamptz, p_owned smallint[], p_node bigint, p_claim bigint)
RETURNS uuid[] LANGUAGE plpgsql AS $$
DECLARE
    has record;
    ids uuid[];
    first_position bigint;
    debounced record;
    stored uuid;
BEGIN
    SELECT bool_or(idempotency_key IS NOT NULL) AS idempotency, bool_or(debounce_key IS NOT NULL) AS debounce,
           bool_or(order_key IS NOT NULL) AS ordering, array_agg(DISTINCT shard) <@ p_owned AS only_owned
    INTO has FROM unnest(p_jobs);
    IF has.idempotency OR has.debounce THEN
        ids := onegate.take_idempotency_keys(p_jobs, p_now);
    END IF;
    IF has.ordering THEN
        first_position := nextval('onegate.order_batches') << 20;
    END IF;

    INSERT INTO onegate.jobs (id, lane_id, run_at, scheduled_at, created_at, body, user_sub, scheduled_by,
                              traceparent, order_key, order_position, blocked, claim, claimed_by, claimed_at)
    SELECT id, lane_id, run_at, run_at, p_now, body, user_sub, scheduled_by,
           traceparent, order_key, first_position + ordinality, order_key IS NOT NULL,
           CASE WHEN ours THEN p_claim END, CASE WHEN ours THEN p_node END, CASE WHEN ours THEN p_now END
    FROM unnest(p_jobs) WITH ORDINALITY,
         LATERAL (SELECT claimed AND (has.only_owned OR shard = ANY (p_owned)) AS ours) fence
    WHERE debounce_key IS NULL AND (ids IS NULL OR ids[ordinality] = id);

    IF has.debounce THEN
        FOR debounced IN
            SELECT id, ordinality FROM unnest(p_jobs) WITH ORDINALITY
            WHERE debounce_key IS NOT NULL AND ids[ordinality] = id ORDER BY lane_id, debounce_key, ordinality
        LOOP
            stored := onegate.insert_debounced(
                p_jobs[debounced.ordinality], first_position + debounced.ordinality, p_now);
            ids := array_replace(ids, debounced.id, stored);
        END LOOP;
    END IF;

    IF has.ordering OR NOT has.only_owned THEN
        -- A debounce may move a job whose order key differs, so it wakes the lane as well.
        INSERT INTO onegate.wakeups (lane_id, shard, order_key, run_at)
        SELECT lane_id, shard, NULL, min(run_at) FROM unnest(p_jobs)
        WHERE (order_key IS NULL OR debounce_key IS NOT NULL) AND shard <> ALL (p_owned) GROUP BY 1, 2
        UNION ALL
        SELECT DISTINCT lane_id, shard, order_key, NULL::timestamptz FROM unnest(p_jobs) WHERE order_key IS NOT NULL;
    END IF;
    RETURN ids;
END $$;

CREATE FUNCTION onegate.enqueue_batch(
    p_node bigint, p_claim bigint, p_now timestamptz, p_jobs onegate.new_job[],
    OUT ids uuid[], OUT owned smallint[], OUT left_wakeups boolean)
LANGUAGE plpgsql SET lock_timeout = '1s' AS $$
BEGIN
    owned := onegate.lock_owned_shards(p_node);
    ids := onegate.insert_jobs(p_jobs, p_now, owned, p_node, p_claim);
    left_wakeups := onegate.left_wakeups();
END $$;
