-- Chooses the order keys that one poll unblocks: each environment's share of p_keys, whose excess it
-- defers, and some that earlier polls deferred. Unblocking a key costs ten times as much as deferring it.
CREATE OR REPLACE FUNCTION onegate.select_order_keys(
    p_group smallint, p_owned smallint[], p_keys onegate.order_key_ref[],
    OUT selected onegate.order_key_ref[], OUT has_more boolean)
LANGUAGE plpgsql AS $$
DECLARE
    max_keys constant integer := 1000;
    keys_per_row constant integer := 250;
    resumed onegate.order_key_ref[];
BEGIN
    selected := p_keys;
    IF cardinality(p_keys) > max_keys THEN
        WITH by_queue AS MATERIALIZED (
            SELECT queue_id, shard, array_agg(order_key) AS order_keys,
                   (SELECT environment_id FROM onegate.installations WHERE id = (
                        SELECT installation_id FROM onegate.tenant_queues WHERE id = k.queue_id)) AS environment_id
            FROM unnest(p_keys) k GROUP BY queue_id, shard
        ), ranked AS (
            SELECT environment_id, queue_id, shard, order_key, queue_rank,
                   row_number() OVER (PARTITION BY environment_id ORDER BY queue_rank) > max_keys AS is_excess
            FROM by_queue, unnest(order_keys) WITH ORDINALITY k (order_key, queue_rank)
        ), deferred AS (
            INSERT INTO onegate.deferred_wakeups (shard_group, environment_id, queue_id, shard, order_keys)
            SELECT p_group, environment_id, queue_id, shard, array_agg(order_key) FROM ranked WHERE is_excess
            GROUP BY environment_id, queue_id, shard, queue_rank / keys_per_row
        )
        SELECT array_agg((queue_id, shard, order_key)::onegate.order_key_ref) INTO selected FROM ranked WHERE NOT is_excess;
    END IF;

    has_more := EXISTS (SELECT FROM onegate.deferred_wakeups WHERE shard_group = p_group AND shard = ANY (p_owned));
    IF has_more THEN
        -- Round robin over environments, and at random within each.
        WITH ranked AS (
            SELECT ctid AS row_id, cardinality(order_keys) AS key_count,
                   row_number() OVER (PARTITION BY environment_id ORDER BY random()) + random() AS priority
            FROM onegate.deferred_wakeups WHERE shard_group = p_group AND shard = ANY (p_owned)
        ), taken AS (
            DELETE FROM onegate.deferred_wakeups WHERE ctid = ANY (ARRAY(
                SELECT row_id FROM (SELECT row_id, sum(key_count) OVER (ORDER BY priority ROWS UNBOUNDED PRECEDING) AS total
                                    FROM ranked) summed
                WHERE total <= max_keys))
            RETURNING queue_id, shard, order_keys
        )
        SELECT array_agg((queue_id, shard, order_key)::onegate.order_key_ref) INTO resumed
        FROM taken, unnest(order_keys) order_key;
        selected := selected || resumed;
    END IF;
END $$;
