-- Which gateway owns which shards, and how others tell an owner about work.

CREATE TABLE onegate.nodes (
    id bigint PRIMARY KEY,
    name text NOT NULL,
    started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- Real time: the movable clock does not touch leases.
    lease_until timestamptz NOT NULL,
    leaving boolean NOT NULL,
    shards smallint[] NOT NULL DEFAULT '{}'
);

-- Overrides synchronous_commit = off for this transaction, and leaves any stronger setting alone.
CREATE FUNCTION onegate.commit_durably() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
END $$;

-- The fence. Shards leave a node only under the exclusive form of this lock, so the answer holds
-- until the caller commits. Unlike a row lock, it writes nothing.
CREATE FUNCTION onegate.lock_owned_shards(p_node bigint) RETURNS smallint[]
LANGUAGE plpgsql AS $$
BEGIN
    -- Here, because every statement that stores, claims or ends jobs for a gateway takes the fence.
    PERFORM pg_advisory_xact_lock_shared(p_node), onegate.commit_durably();
    RETURN coalesce((SELECT shards FROM onegate.nodes WHERE id = p_node), '{}');
END $$;

-- How many shards p_node should take (above zero) or give up (below zero).
CREATE FUNCTION onegate.shards_wanted(p_node bigint) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    share integer;
BEGIN
    SELECT 256 / total + (place <= 256 % total)::integer INTO share
    FROM (SELECT id, row_number() OVER (ORDER BY id) AS place, count(*) OVER () AS total
          FROM onegate.nodes WHERE NOT leaving AND lease_until > clock_timestamp()) live
    WHERE id = p_node;
    RETURN (SELECT least(coalesce(share, 0) - sum(cardinality(shards)) FILTER (WHERE id = p_node),
                         256 - sum(cardinality(shards)))
            FROM onegate.nodes);
END $$;

-- Frees the shards of nodes whose lease has run out. With p_bury it also declares them dead,
-- which makes their attempts count as interrupted.
CREATE FUNCTION onegate.evict_expired(p_bury boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    expired bigint;
BEGIN
    FOR expired IN
        SELECT id FROM onegate.nodes WHERE lease_until < clock_timestamp() FOR UPDATE SKIP LOCKED
    LOOP
        IF pg_try_advisory_xact_lock(expired) THEN
            DELETE FROM onegate.nodes WHERE id = expired AND p_bury;
            UPDATE onegate.nodes SET shards = '{}' WHERE id = expired;
        ELSIF p_bury THEN
            -- A frozen gateway that stopped reading a large reply would hold the fence for ever.
            PERFORM pg_terminate_backend(pid)
            FROM pg_locks JOIN pg_stat_activity USING (pid)
            WHERE locktype = 'advisory' AND objsubid = 1 AND usename = session_user
              AND (classid::bigint << 32 | objid::bigint) = expired;
        END IF;
    END LOOP;
END $$;

-- Renews the lease and evens out the shards. `kept` is what the node owned when it called.
CREATE FUNCTION onegate.heartbeat(
    p_node bigint, p_name text, p_lease interval, p_leaving boolean, p_bury boolean,
    OUT kept smallint[], OUT owned smallint[])
LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
    wanted integer;
BEGIN
    INSERT INTO onegate.nodes (id, name, lease_until, leaving)
    VALUES (p_node, p_name, clock_timestamp() + p_lease, p_leaving)
    ON CONFLICT (id) DO UPDATE SET lease_until = excluded.lease_until, leaving = excluded.leaving
    RETURNING shards INTO kept;
    owned := kept;
    IF NOT pg_try_advisory_xact_lock(hashtext('onegate.rebalance'), 0) THEN
        RETURN;
    END IF;

    PERFORM onegate.evict_expired(p_bury);
    wanted := onegate.shards_wanted(p_node);
    IF wanted > 0 THEN
        owned := kept || ARRAY(SELECT generate_series(0, 255)::smallint
                               EXCEPT SELECT unnest(shards) FROM onegate.nodes
                               ORDER BY 1 LIMIT wanted);
    ELSIF wanted < 0 THEN
        BEGIN
            PERFORM pg_advisory_xact_lock(p_node);
            owned := trim_array(kept, -wanted);
        EXCEPTION WHEN lock_not_available THEN
            -- A slow statement of this node holds the fence. The lease must be renewed all the same.
        END;
    END IF;
    UPDATE onegate.nodes SET shards = owned WHERE id = p_node AND shards <> owned;
END $$;

-- "This lane has a job at run_at", or "this order key may have a new first job".
CREATE TABLE onegate.wakeups (
    written_in xid8 NOT NULL DEFAULT pg_current_xact_id(),
    lane_id bigint NOT NULL,
    run_at timestamptz,
    shard smallint NOT NULL,
    order_key text COLLATE "C"
) WITH (autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);
CREATE INDEX ON onegate.wakeups (written_in);

CREATE FUNCTION onegate.left_wakeups() RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    this_transaction xid8 := pg_current_xact_id_if_assigned();
BEGIN
    RETURN EXISTS (SELECT FROM onegate.wakeups WHERE written_in = this_transaction);
END $$;

-- Unblocks a key's first job unless one is already under way, and returns when that job is due.
-- Only the owner calls it, after the write that it was woken for, so order keys need no locks.
CREATE FUNCTION onegate.unblock_first(p_lane bigint, p_shard smallint, p_key text) RETURNS timestamptz
LANGUAGE plpgsql AS $$
DECLARE
    first_job record;
    due timestamptz;
BEGIN
    SELECT id, blocked INTO first_job FROM onegate.jobs
    WHERE lane_id = p_lane AND order_key = p_key ORDER BY blocked, order_position LIMIT 1;
    IF first_job.blocked THEN
        UPDATE onegate.jobs SET blocked = false
        WHERE id = (SELECT id FROM onegate.jobs WHERE id = first_job.id FOR UPDATE SKIP LOCKED)
        RETURNING run_at INTO due;
        IF NOT FOUND THEN
            -- Perhaps a cancel that may yet roll back. Look again at the next poll.
            INSERT INTO onegate.wakeups (lane_id, shard, order_key) VALUES (p_lane, p_shard, p_key);
        END IF;
    END IF;
    RETURN due;
END $$;

-- Everything that a node learns from the others, in one round trip.
--
-- `seen` is the snapshot of the last poll that took every wake-up for `shards`. Passing both back
-- limits the search to transactions that have committed since, however many dead rows an old
-- snapshot elsewhere keeps in the table.
CREATE FUNCTION onegate.poll(
    p_node bigint, INOUT seen text, INOUT shards smallint[],
    OUT lanes bigint[], OUT run_ats timestamptz[], OUT more boolean, OUT should_rebalance boolean,
    OUT config_version bigint, OUT clock_offset_micros bigint, OUT now timestamptz)
LANGUAGE plpgsql AS $$
DECLARE
    most constant integer := 5000;
    owned smallint[] := onegate.lock_owned_shards(p_node);
    since pg_snapshot := coalesce(CASE WHEN owned = shards THEN seen END, '1:1:');
    before_taking text := pg_current_snapshot();
    were_open xid8[] := ARRAY(SELECT pg_snapshot_xip(since));
    taken bigint;
BEGIN
    -- A poll that this node gave up on may still be running.
    PERFORM pg_advisory_xact_lock(hashtext('onegate.poll'), hashint8(p_node));
    WITH wakeup AS (
        DELETE FROM onegate.wakeups WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM onegate.wakeups WHERE written_in = ANY (were_open) AND shard = ANY (owned)
            UNION ALL
            SELECT ctid FROM onegate.wakeups WHERE written_in >= pg_snapshot_xmax(since) AND shard = ANY (owned)
            LIMIT most))
        RETURNING *
    ), merged AS MATERIALIZED (
        SELECT lane_id, count(*) AS merged_rows,
               CASE WHEN order_key IS NULL THEN min(run_at)
                    ELSE onegate.unblock_first(lane_id, shard, order_key) END AS due
        FROM wakeup GROUP BY lane_id, shard, order_key
    )
    SELECT coalesce(array_agg(lane_id) FILTER (WHERE due IS NOT NULL), '{}'),
           coalesce(array_agg(due) FILTER (WHERE due IS NOT NULL), '{}'), coalesce(sum(merged_rows), 0)
    INTO lanes, run_ats, taken FROM merged;

    more := taken = most;
    seen := CASE WHEN more THEN since::text ELSE before_taking END;
    shards := owned;
    should_rebalance := onegate.shards_wanted(p_node) <> 0;
    -- Read last, so that it covers every lane named above.
    SELECT s.config_version, s.clock_offset_micros INTO config_version, clock_offset_micros
    FROM onegate.settings s WHERE only_row;
    now := clock_timestamp();
END $$;
