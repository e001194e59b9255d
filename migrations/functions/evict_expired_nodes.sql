-- Frees the shards of nodes whose lease has expired. With p_mark_dead it also deletes those nodes,
-- which makes their attempts count as interrupted.
CREATE OR REPLACE FUNCTION onegate.evict_expired_nodes(p_mark_dead boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    expired bigint;
BEGIN
    FOR expired IN
        SELECT id FROM onegate.nodes WHERE lease_until < clock_timestamp() FOR UPDATE SKIP LOCKED
    LOOP
        IF pg_try_advisory_xact_lock(expired) THEN
            DELETE FROM onegate.nodes WHERE id = expired AND p_mark_dead;
            UPDATE onegate.nodes SET shards = '{}' WHERE id = expired;
        ELSIF p_mark_dead THEN
            -- A frozen gateway that stopped reading a large result would hold the fence indefinitely.
            PERFORM pg_terminate_backend(pid)
            FROM pg_locks JOIN pg_stat_activity USING (pid)
            WHERE locktype = 'advisory' AND objsubid = 1 AND usename = session_user
              AND (classid::bigint << 32 | objid::bigint) = expired;
        END IF;
    END LOOP;
END $$;
