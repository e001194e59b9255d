-- Unblocks an order key's first job unless one is already unblocked, and returns when that job is due.
-- Only the owner calls it, after the write that it was woken for, so order keys need no locks.
CREATE OR REPLACE FUNCTION onegate.unblock_first_job(p_group smallint, p_queue bigint, p_shard smallint, p_key text)
RETURNS timestamptz LANGUAGE plpgsql AS $$
DECLARE
    first_job record;
    due_at timestamptz;
BEGIN
    SELECT id, blocked INTO first_job FROM onegate.jobs
    WHERE shard_group = p_group AND queue_id = p_queue AND order_key = p_key
    ORDER BY blocked, order_position LIMIT 1;
    IF first_job.blocked THEN
        UPDATE onegate.jobs SET blocked = false
        WHERE shard_group = p_group
          AND id = (SELECT id FROM onegate.jobs WHERE shard_group = p_group AND id = first_job.id FOR UPDATE SKIP LOCKED)
        RETURNING run_at INTO due_at;
        IF NOT FOUND THEN
            -- The row is locked, perhaps by a cancel that will roll back. Retry at the next poll.
            INSERT INTO onegate.wakeups (shard_group, queue_id, shard, order_key) VALUES (p_group, p_queue, p_shard, p_key);
        END IF;
    END IF;
    RETURN due_at;
END $$;
