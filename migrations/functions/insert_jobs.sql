-- The only function that adds rows to onegate.jobs.
--
-- p_origins is null or parallel to p_jobs. A job that is marked `claimed` starts as running if its shard
-- is in p_owned. The caller wakes the queues of p_owned itself; every other owner gets a wake-up row.
-- Returns each job's id, which is another job's where a key matched, or null if no job has such a key.
CREATE OR REPLACE FUNCTION onegate.insert_jobs(
    p_group smallint, p_jobs onegate.new_job[], p_now timestamptz, p_origins onegate.job_origin[] DEFAULT NULL,
    p_owned smallint[] DEFAULT '{}', p_node bigint DEFAULT NULL, p_claim bigint DEFAULT NULL)
RETURNS uuid[] LANGUAGE plpgsql AS $$
DECLARE
    batch record;
    is_all_owned boolean;
    ids uuid[];
    first_position bigint;
    debounced_ids uuid[];
    merged record;
BEGIN
    SELECT bool_or(idempotency_key IS NOT NULL) AS has_idempotency_key, bool_or(debounce_key IS NOT NULL) AS has_debounce_key,
           bool_or(order_key IS NOT NULL) AS has_order_key, array_agg(DISTINCT shard) AS shards,
           array_agg(queue_id) FILTER (WHERE claimed) AS claimed_queue_ids, array_agg(id) FILTER (WHERE claimed) AS claimed_ids
    INTO batch FROM unnest(p_jobs);
    is_all_owned := batch.shards <@ p_owned;
    IF batch.has_idempotency_key THEN
        PERFORM onegate.acquire_idempotency_keys(p_group, p_jobs, p_now);
    END IF;
    IF batch.has_idempotency_key OR batch.has_debounce_key THEN
        ids := onegate.resolve_job_ids(p_group, p_jobs, NULL);
    END IF;
    IF batch.has_order_key THEN
        first_position := nextval('onegate.order_batches') << 20;
    END IF;

    INSERT INTO onegate.jobs (shard_group, id, queue_id, run_at, body, user_sub, scheduled_by, traceparent,
                              order_key, order_position, blocked, trigger, run_id, scheduled_at, created_at,
                              started_at, attempts, attempt_log, state, claim, claimed_by, claimed_at)
    SELECT p_group, id, queue_id, run_at, body, user_sub, scheduled_by, traceparent,
           order_key, first_position + ordinality, order_key IS NOT NULL, coalesce(trigger, 'enqueue'), run_id,
           coalesce(scheduled_at, run_at), coalesce(created_at, p_now), started_at, coalesce(attempts, 0),
           coalesce(attempt_log, ''), CASE WHEN is_running THEN 'running'::onegate.job_state ELSE 'pending' END,
           CASE WHEN is_running THEN p_claim END, CASE WHEN is_running THEN p_node END, CASE WHEN is_running THEN p_now END
    FROM unnest(p_jobs, p_origins) WITH ORDINALITY,
         LATERAL (SELECT claimed AND (is_all_owned OR shard = ANY (p_owned)) AS is_running) fence
    WHERE debounce_key IS NULL AND (ids IS NULL OR ids[ordinality] = id);

    IF batch.claimed_ids IS NOT NULL THEN
        INSERT INTO onegate.claims VALUES (p_group, p_claim, p_node, batch.shards, batch.claimed_queue_ids, batch.claimed_ids);
    END IF;

    -- A statement of its own, because ON CONFLICT would slow every plain insert. Of the jobs with one
    -- key, the first (or the existing job) gives the id and order key, and the last the body, time and user.
    IF batch.has_debounce_key THEN
        WITH upserted AS (
            INSERT INTO onegate.jobs (shard_group, id, queue_id, run_at, body, user_sub, scheduled_by, traceparent,
                                      order_key, order_position, blocked, scheduled_at, created_at, debounce_key)
            SELECT DISTINCT ON (queue_id, debounce_key)
                   p_group, first_value(id) OVER same_key, queue_id, run_at, body, user_sub, scheduled_by, traceparent,
                   first_value(order_key) OVER same_key, first_position + first_value(ordinality) OVER same_key,
                   first_value(order_key) OVER same_key IS NOT NULL, run_at, p_now, debounce_key
            FROM unnest(p_jobs) WITH ORDINALITY WHERE debounce_key IS NOT NULL AND ids[ordinality] = id
            WINDOW same_key AS (PARTITION BY queue_id, debounce_key ORDER BY ordinality)
            ORDER BY queue_id, debounce_key, ordinality DESC
            ON CONFLICT (shard_group, queue_id, debounce_key) WHERE debounce_key IS NOT NULL DO UPDATE
            SET run_at = excluded.run_at, scheduled_at = excluded.run_at, body = excluded.body, user_sub = excluded.user_sub,
                scheduled_by = excluded.scheduled_by, traceparent = excluded.traceparent
            RETURNING id, queue_id, debounce_key
        )
        SELECT array_agg(id ORDER BY queue_id, debounce_key) INTO debounced_ids FROM upserted;

        FOR merged IN
            SELECT * FROM (
                SELECT id, ordinality, queue_id, idempotency_key,
                       debounced_ids[dense_rank() OVER (ORDER BY queue_id, debounce_key)] AS stored_id
                FROM unnest(p_jobs) WITH ORDINALITY WHERE debounce_key IS NOT NULL AND ids[ordinality] = id) job
            WHERE stored_id <> id
        LOOP
            ids[merged.ordinality] := merged.stored_id;
            IF merged.idempotency_key IS NOT NULL THEN
                UPDATE onegate.idempotency_keys SET job_id = merged.stored_id
                WHERE shard_group = p_group AND queue_id = merged.queue_id AND key = merged.idempotency_key;
            END IF;
        END LOOP;
        IF batch.has_idempotency_key THEN
            ids := onegate.resolve_job_ids(p_group, p_jobs, ids);
        END IF;
    END IF;

    IF batch.has_order_key OR NOT is_all_owned THEN
        -- A debounce may move a job whose order key differs, so it wakes the queue as well.
        INSERT INTO onegate.wakeups (shard_group, queue_id, shard, order_key, run_at)
        SELECT p_group, queue_id, shard, NULL, min(run_at) FROM unnest(p_jobs)
        WHERE (order_key IS NULL OR debounce_key IS NOT NULL) AND shard <> ALL (p_owned) GROUP BY queue_id, shard
        UNION ALL
        SELECT DISTINCT p_group, queue_id, shard, order_key, NULL::timestamptz FROM unnest(p_jobs) WHERE order_key IS NOT NULL;
    END IF;
    RETURN ids;
END $$;
