-- Advances each schedule that is as the caller read it, and inserts its run in the same transaction.
-- Returns the schedules that it advanced, with the number of each one's latest run.
CREATE OR REPLACE FUNCTION onegate.fire_schedules_if_unchanged(
    p_group smallint, p_node bigint, p_claim bigint, p_now timestamptz, p_firings onegate.firing[],
    OUT queue_ids bigint[], OUT run_ids bigint[])
LANGUAGE plpgsql AS $$
DECLARE
    owned smallint[] := onegate.lock_owned_shards(p_node);
    jobs onegate.new_job[];
    origins onegate.job_origin[];
BEGIN
    PERFORM onegate.ensure_partition(p_now);
    WITH firing AS MATERIALIZED (
        SELECT f.*, (SELECT ctid FROM onegate.schedules s WHERE s.shard_group = p_group AND s.queue_id = f.queue_id
                     FOR UPDATE SKIP LOCKED) AS row_id
        FROM unnest(p_firings) f
    ), advanced AS (
        UPDATE onegate.schedules s
        SET next_run_at = f.next_run_at, revision = s.revision + 1, timed_from = p_now,
            running_job = f.job_id, runs = s.runs + (f.job_id IS NOT NULL)::integer,
            last_status = CASE WHEN f.job_id IS NULL THEN 'skipped' ELSE s.last_status END
        FROM firing f
        WHERE s.ctid = f.row_id AND s.revision = f.revision AND s.shard = ANY (owned)
          -- Not a plain comparison, which would let the planner walk every due schedule.
          AND coalesce(s.fire_at <= p_now, false)
        RETURNING f.*, s.shard, s.runs, s.body
    ), skipped AS (
        -- A record of missed times is never a live job.
        INSERT INTO onegate.job_history (shard_group, id, queue_id, type_id, finished_at, run_at, scheduled_at, created_at,
                                         status, trigger, attempts, body, attempt_log, error_message)
        SELECT p_group, skipped_id, queue_id, type_id, p_now, skipped_from, skipped_from, p_now,
               'skipped', 'schedule', 0, 'null', '', skipped_reason
        FROM advanced WHERE skipped_id IS NOT NULL
    )
    SELECT coalesce(array_agg(queue_id), '{}'), coalesce(array_agg(runs), '{}'),
           array_agg((job_id, queue_id, shard, claimed, p_now, body, NULL, NULL, NULL, NULL, NULL, NULL)::onegate.new_job)
               FILTER (WHERE job_id IS NOT NULL),
           array_agg(('schedule', runs, scheduled_at, NULL, NULL, NULL, NULL)::onegate.job_origin)
               FILTER (WHERE job_id IS NOT NULL)
    INTO queue_ids, run_ids, jobs, origins FROM advanced;
    PERFORM onegate.insert_jobs(p_group, jobs, p_now, origins, owned, p_node, p_claim);
END $$;
