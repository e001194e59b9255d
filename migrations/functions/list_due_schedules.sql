-- The schedules of p_shards that are due by p_until, earliest first, except those of the given environments.
CREATE OR REPLACE FUNCTION onegate.list_due_schedules(
    p_group smallint, p_shards smallint[], p_until timestamptz, p_limit integer, p_skipped_environments bigint[] DEFAULT '{}')
RETURNS SETOF onegate.schedules LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY
    SELECT * FROM onegate.schedules
    WHERE shard_group = p_group AND fire_at <= p_until AND (cardinality(p_skipped_environments) = 0 OR queue_id NOT IN (
              SELECT q.id FROM onegate.installations i JOIN onegate.tenant_queues q ON q.installation_id = i.id
              WHERE i.environment_id = ANY (p_skipped_environments)))
      AND shard = ANY (p_shards)
    ORDER BY fire_at LIMIT p_limit;
END $$;
