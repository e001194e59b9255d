-- STABLE, so that it shares its caller's snapshot. With its own, a job that is just ending is in neither table.
CREATE OR REPLACE FUNCTION onegate.get_live_jobs(p_group smallint, p_ids uuid[]) RETURNS SETOF onegate.jobs
LANGUAGE plpgsql STABLE AS $$
BEGIN
    -- A lookup for each id: the planner may apply `id = ANY` as a filter on the whole group.
    RETURN QUERY SELECT job.* FROM unnest(p_ids) job_id, LATERAL (
        SELECT * FROM onegate.jobs WHERE shard_group = p_group AND id = job_id OFFSET 0) job;
END $$;
