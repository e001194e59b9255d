-- Fails up to p_limit pending jobs of those of p_queues that are removed, and returns how many.
CREATE OR REPLACE FUNCTION onegate.fail_jobs_of_removed_queues(
    p_group smallint, p_queues bigint[], p_limit integer, p_skip_locked boolean, p_now timestamptz)
RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    ids uuid[] := ARRAY(
        SELECT job.id FROM unnest(p_queues) queue, LATERAL (
            SELECT id FROM onegate.jobs
            WHERE shard_group = p_group AND queue_id = queue AND run_at IS NOT NULL AND state <> 'running'
              AND (SELECT removed_at IS NOT NULL FROM onegate.tenant_queues q WHERE q.id = queue)
            ORDER BY blocked, run_at OFFSET 0) job
        LIMIT p_limit);
BEGIN
    IF p_skip_locked THEN
        ids := ARRAY(SELECT job.id FROM unnest(ids) job_id, LATERAL (
            SELECT id FROM onegate.jobs WHERE shard_group = p_group AND id = job_id FOR UPDATE SKIP LOCKED) job);
    END IF;
    RETURN onegate.end_pending_jobs(
        p_group, ids, NULL, 'fail', 'its queue or schedule was removed; declare that again to replay the job', p_now);
END $$;
