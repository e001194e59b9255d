-- The earliest live jobs of the queues. p_running selects running or other ones; null selects both.
CREATE OR REPLACE FUNCTION onegate.list_live_jobs(
    p_group smallint, p_queues bigint[], p_running boolean, p_after timestamptz, p_after_id uuid, p_limit bigint)
RETURNS SETOF onegate.jobs LANGUAGE plpgsql AS $$
BEGIN
    IF p_running THEN
        -- IS TRUE keeps the subquery a hashed lookup, where a join would be a nested loop.
        RETURN QUERY
        SELECT job.* FROM onegate.claims c, unnest(c.queue_ids, c.job_ids) claimed (queue_id, id), LATERAL (
            SELECT * FROM onegate.jobs WHERE shard_group = p_group AND id = claimed.id OFFSET 0) job
        WHERE c.shard_group = p_group AND (claimed.queue_id IN (SELECT unnest(p_queues))) IS TRUE
          AND job.claim = c.token AND (job.run_at, job.id) > (p_after, p_after_id)
        ORDER BY job.run_at, job.id LIMIT p_limit;
    ELSE
        RETURN QUERY
        SELECT job.* FROM unnest(p_queues) queue, unnest('{f,t}'::boolean[]) is_blocked, LATERAL (
            SELECT * FROM onegate.jobs
            WHERE shard_group = p_group AND queue_id = queue AND blocked = is_blocked AND run_at IS NOT NULL
              AND (run_at, id) > (p_after, p_after_id) AND (p_running IS NULL OR state <> 'running')
            ORDER BY run_at, id LIMIT p_limit) job
        ORDER BY run_at, id LIMIT p_limit;
    END IF;
END $$;
