-- How many shards p_node should acquire (above zero) or release (below zero).
CREATE OR REPLACE FUNCTION onegate.compute_shard_deficit(p_node bigint) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    share integer;
BEGIN
    SELECT 256 / node_count + (node_rank <= 256 % node_count)::integer INTO share
    FROM (SELECT id, row_number() OVER (ORDER BY id) AS node_rank, count(*) OVER () AS node_count
          FROM onegate.nodes WHERE NOT leaving AND lease_until > clock_timestamp()) live
    WHERE id = p_node;
    RETURN (SELECT least(coalesce(share, 0) - sum(cardinality(shards)) FILTER (WHERE id = p_node),
                         256 - sum(cardinality(shards)))
            FROM onegate.nodes);
END $$;
