-- Inserts a manual run, unless one is in progress or the schedule is in its cooldown. Returns whether it did.
CREATE OR REPLACE FUNCTION onegate.run_schedule_if_idle(
    p_group smallint, p_queue bigint, p_job uuid, p_body text, p_scheduled_by text, p_now timestamptz)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    job onegate.new_job;
    origin onegate.job_origin;
BEGIN
    UPDATE onegate.schedules SET running_job = p_job, runs = runs + 1
    WHERE shard_group = p_group AND queue_id = p_queue AND running_job IS NULL AND coalesce(cooldown_until <= p_now, true)
    RETURNING p_job, queue_id, shard, p_now, coalesce(p_body, body), p_scheduled_by, runs
    INTO job.id, job.queue_id, job.shard, job.run_at, job.body, job.scheduled_by, origin.run_id;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    origin.trigger := 'manual';
    PERFORM onegate.insert_jobs(p_group, ARRAY[job], p_now, ARRAY[origin]);
    RETURN true;
END $$;
