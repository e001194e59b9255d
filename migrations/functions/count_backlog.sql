-- Reads the whole live table, but only ever on one core, and without the cost of compiling the plan.
CREATE OR REPLACE FUNCTION onegate.count_backlog(p_group smallint)
RETURNS TABLE (queue_id bigint, pending bigint, running bigint, first_due timestamptz)
LANGUAGE sql SET jit = off SET max_parallel_workers_per_gather = 0 SET enable_indexscan = off SET enable_bitmapscan = off AS $$
    SELECT queue_id, count(*) FILTER (WHERE state <> 'running'), count(*) FILTER (WHERE state = 'running'),
           min(run_at) FILTER (WHERE state <> 'running' AND NOT blocked)
    FROM onegate.jobs WHERE shard_group = p_group GROUP BY queue_id
$$;
