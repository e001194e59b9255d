-- Moves due jobs to the state `running`, and returns them. A queue that had fewer than requested also
-- gets a row without an id, whose run_at says when to claim again, unless the queue is empty.
CREATE OR REPLACE FUNCTION onegate.claim_jobs(
    p_group smallint, p_node bigint, p_claim bigint, p_now timestamptz, p_requests onegate.claim_request[])
RETURNS TABLE (
    queue_id bigint, run_at timestamptz, id uuid, body text, scheduled_at timestamptz,
    trigger onegate.job_trigger, attempts integer, failures smallint, interruptions smallint,
    user_sub text, scheduled_by text, traceparent text, run_id bigint, row_hint tid)
LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    owned smallint[] := onegate.lock_owned_shards(p_node);
    request onegate.claim_request;
    row_ids tid[];
    job_ids uuid[];
    job_count integer;
    claimed_ids uuid[];
    claimed_queue_ids bigint[];
BEGIN
    FOREACH request IN ARRAY p_requests LOOP
        queue_id := request.queue_id;
        IF request.shard <> ALL (owned) THEN
            run_at := request.from_run_at;
            RETURN NEXT;
            CONTINUE;
        END IF;

        SELECT array_agg(ctid), array_agg(id), count(*) INTO row_ids, job_ids, job_count FROM (
            SELECT ctid, id FROM onegate.jobs
            WHERE shard_group = p_group AND queue_id = request.queue_id AND NOT blocked AND state <> 'running'
              AND (run_at, id) >= (request.from_run_at, request.from_id) AND run_at <= p_now
            ORDER BY run_at, id LIMIT request.job_count FOR UPDATE SKIP LOCKED) due;

        IF job_count > 0 THEN
            claimed_ids := claimed_ids || job_ids;
            claimed_queue_ids := claimed_queue_ids || array_fill(request.queue_id, ARRAY[job_count]);
            IF request.is_schedule THEN
                UPDATE onegate.schedules SET running_job = job_ids[1]
                WHERE shard_group = p_group AND queue_id = (
                    SELECT queue_id FROM onegate.schedules
                    WHERE shard_group = p_group AND queue_id = request.queue_id AND running_job IS NULL FOR UPDATE SKIP LOCKED);
            END IF;
            IF request.min_interval IS NOT NULL THEN
                INSERT INTO onegate.queue_flow (shard_group, queue_id, next_start_at)
                VALUES (p_group, request.queue_id, p_now + request.min_interval * job_count)
                ON CONFLICT (queue_id, shard_group) DO UPDATE SET next_start_at = excluded.next_start_at;
            END IF;
            RETURN QUERY
                UPDATE onegate.jobs SET state = 'running', claim = p_claim, claimed_by = p_node, claimed_at = p_now,
                                        debounce_key = NULL, claimed_debounce_key = debounce_key
                WHERE ctid = ANY (row_ids)
                RETURNING queue_id, run_at, id, body, scheduled_at, trigger, attempts, failures, interruptions,
                          user_sub, scheduled_by, traceparent, run_id, ctid;
        END IF;

        IF job_count < request.job_count THEN
            run_at := (SELECT run_at FROM onegate.jobs
                       WHERE shard_group = p_group AND queue_id = request.queue_id AND NOT blocked AND run_at > p_now
                       ORDER BY run_at LIMIT 1);
            IF run_at IS NOT NULL THEN
                RETURN NEXT;
            END IF;
        END IF;
    END LOOP;

    IF claimed_ids IS NOT NULL THEN
        INSERT INTO onegate.claims
        VALUES (p_group, p_claim, p_node, ARRAY(SELECT DISTINCT shard FROM unnest(p_requests)), claimed_queue_ids, claimed_ids);
    END IF;
END $$;
