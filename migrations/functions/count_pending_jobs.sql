-- Counts an installation's live jobs that are not running, up to p_limit.
CREATE OR REPLACE FUNCTION onegate.count_pending_jobs(p_group smallint, p_installation bigint, p_limit bigint)
RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT count(*) FROM (
        SELECT FROM onegate.tenant_queues q, LATERAL (
            SELECT FROM onegate.jobs
            WHERE shard_group = p_group AND queue_id = q.id AND run_at IS NOT NULL AND state <> 'running'
            ORDER BY blocked, run_at OFFSET 0) job
        WHERE q.installation_id = p_installation LIMIT p_limit) pending);
END $$;
