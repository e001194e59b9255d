-- For each of p_jobs: the job that owns its idempotency key, else its entry in p_ids, else its own id.
CREATE OR REPLACE FUNCTION onegate.resolve_job_ids(p_group smallint, p_jobs onegate.new_job[], p_ids uuid[])
RETURNS uuid[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        SELECT coalesce((SELECT k.job_id FROM onegate.idempotency_keys k
                         WHERE k.shard_group = p_group AND k.queue_id = j.queue_id AND k.key = j.idempotency_key),
                        p_ids[j.ordinality], j.id)
        FROM unnest(p_jobs) WITH ORDINALITY j);
END $$;
