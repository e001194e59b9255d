-- Gives each idempotency key that is new or has expired to the first of p_jobs that has it.
CREATE OR REPLACE FUNCTION onegate.acquire_idempotency_keys(p_group smallint, p_jobs onegate.new_job[], p_now timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- Sorted, so that two gateways cannot deadlock.
    INSERT INTO onegate.idempotency_keys AS existing (shard_group, queue_id, key, job_id, expires_at)
    SELECT DISTINCT ON (queue_id, idempotency_key) p_group, queue_id, idempotency_key, id, p_now + interval '24 hours'
    FROM unnest(p_jobs) WITH ORDINALITY WHERE idempotency_key IS NOT NULL
    ORDER BY queue_id, idempotency_key, ordinality
    ON CONFLICT (shard_group, queue_id, key) DO UPDATE SET job_id = excluded.job_id, expires_at = excluded.expires_at
    WHERE existing.expires_at <= p_now;
END $$;
