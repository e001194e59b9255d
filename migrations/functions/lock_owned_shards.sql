-- The fence. Shards leave a node only under the exclusive form of this lock, so the result holds
-- until the caller commits. Unlike a row lock, it writes nothing.
CREATE OR REPLACE FUNCTION onegate.lock_owned_shards(p_node bigint) RETURNS smallint[]
LANGUAGE plpgsql AS $$
BEGIN
    -- Every statement that stores, claims or ends jobs for a gateway takes the fence, so durability is set here.
    PERFORM pg_advisory_xact_lock_shared(p_node), onegate.commit_durably();
    RETURN coalesce((SELECT shards FROM onegate.nodes WHERE id = p_node), '{}');
END $$;
