-- Takes the fence for a batch writer's statement, and returns the node's shards. Every later lock
-- gets p_lock_timeout_ms, which stands in for the NOWAIT that ON CONFLICT, UPDATE and DELETE lack.
CREATE OR REPLACE FUNCTION onegate.begin_batch(p_node bigint, p_lock_timeout_ms integer) RETURNS smallint[]
LANGUAGE plpgsql AS $$
DECLARE
    owned smallint[] := onegate.lock_owned_shards(p_node);
BEGIN
    PERFORM set_config('lock_timeout', p_lock_timeout_ms::text, true);
    RETURN owned;
END $$;
