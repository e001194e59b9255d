-- Each queue that has live jobs, and when its first claimable job is due (null if it has none).
CREATE OR REPLACE FUNCTION onegate.list_queue_heads(p_group smallint)
RETURNS TABLE (queue_id bigint, first_due timestamptz) LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    SELECT busy, (SELECT j.run_at FROM onegate.jobs j
                  WHERE j.shard_group = p_group AND j.queue_id = busy AND NOT j.blocked AND j.run_at IS NOT NULL
                    AND j.state <> 'running'
                  ORDER BY j.run_at LIMIT 1)
    FROM onegate.list_busy_queues(p_group) busy;
END $$;
