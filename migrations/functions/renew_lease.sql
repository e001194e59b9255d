-- Renews the lease and rebalances the shards. `kept` is what the node owned when it called.
CREATE OR REPLACE FUNCTION onegate.renew_lease(
    p_node bigint, p_name text, p_lease interval, p_leaving boolean, p_mark_dead boolean,
    OUT kept smallint[], OUT owned smallint[])
LANGUAGE plpgsql AS $$
DECLARE
    deficit integer;
BEGIN
    PERFORM set_config('lock_timeout', (extract(epoch FROM p_lease / 5) * 1000)::integer::text, true);
    INSERT INTO onegate.nodes (id, name, lease_until, leaving)
    VALUES (p_node, p_name, clock_timestamp() + p_lease, p_leaving)
    ON CONFLICT (id) DO UPDATE SET lease_until = excluded.lease_until, leaving = excluded.leaving
    RETURNING shards INTO kept;
    owned := kept;
    IF NOT pg_try_advisory_xact_lock(hashtext('onegate.rebalance'), 0) THEN
        RETURN;
    END IF;

    PERFORM onegate.evict_expired_nodes(p_mark_dead);
    deficit := onegate.compute_shard_deficit(p_node);
    IF deficit > 0 THEN
        owned := kept || ARRAY(SELECT generate_series(0, 255)::smallint
                               EXCEPT SELECT unnest(shards) FROM onegate.nodes
                               ORDER BY 1 LIMIT deficit);
    ELSIF deficit < 0 THEN
        BEGIN
            PERFORM pg_advisory_xact_lock(p_node);
            owned := trim_array(kept, -deficit);
        EXCEPTION WHEN lock_not_available THEN
            -- A slow statement of this node holds the fence. The lease must be renewed regardless.
        END;
    END IF;
    UPDATE onegate.nodes SET shards = owned WHERE id = p_node AND shards <> owned;
END $$;
