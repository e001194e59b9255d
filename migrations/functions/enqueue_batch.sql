-- The batch writer's statement for enqueue calls. See insert_jobs for `ids`.
CREATE OR REPLACE FUNCTION onegate.enqueue_batch(
    p_group smallint, p_node bigint, p_lock_timeout_ms integer, p_claim bigint, p_now timestamptz, p_jobs onegate.new_job[],
    OUT ids uuid[], OUT owned smallint[], OUT wrote_wakeups boolean)
LANGUAGE plpgsql AS $$
BEGIN
    owned := onegate.begin_batch(p_node, p_lock_timeout_ms);
    ids := onegate.insert_jobs(p_group, p_jobs, p_now, NULL, owned, p_node, p_claim);
    wrote_wakeups := onegate.has_written_wakeups(p_group);
END $$;
