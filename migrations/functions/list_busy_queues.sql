-- The queues that have live jobs. It skips through the index, so its cost follows their number.
CREATE OR REPLACE FUNCTION onegate.list_busy_queues(p_group smallint) RETURNS SETOF bigint
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    WITH RECURSIVE busy (id) AS (
        SELECT 0::bigint
        UNION ALL
        SELECT (SELECT queue_id FROM onegate.jobs WHERE shard_group = p_group AND queue_id > busy.id AND run_at IS NOT NULL
                ORDER BY queue_id LIMIT 1)
        FROM busy WHERE id IS NOT NULL)
    SELECT id FROM busy WHERE id > 0;
END $$;
