-- Written by generate.ts with onegate 0.1.0. Do not edit.


SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA onegate;

CREATE TYPE onegate.firing AS (
	lane_id bigint,
	type_id bigint,
	revision bigint,
	next_run_at timestamp with time zone,
	job_id uuid,
	scheduled_at timestamp with time zone,
	claimed boolean,
	skipped_id uuid,
	skipped_from timestamp with time zone,
	skipped_reason text
);

CREATE TYPE onegate.job_kind AS ENUM (
    'schedule',
    'queue'
);

CREATE TYPE onegate.job_status AS ENUM (
    'pending',
    'running',
    'done',
    'failed',
    'cancelled',
    'skipped'
);

CREATE TYPE onegate.job_trigger AS ENUM (
    'enqueue',
    'schedule',
    'manual'
);

CREATE TYPE onegate.lane_want AS (
	lane_id bigint,
	shard smallint,
	of_schedule boolean,
	count integer,
	from_run_at timestamp with time zone,
	from_id uuid,
	spacing interval
);

CREATE TYPE onegate.new_job AS (
	id uuid,
	lane_id bigint,
	shard smallint,
	claimed boolean,
	run_at timestamp with time zone,
	body text,
	user_sub text,
	scheduled_by text,
	traceparent text,
	idempotency_key text COLLATE pg_catalog."C",
	debounce_key text COLLATE pg_catalog."C",
	order_key text COLLATE pg_catalog."C"
);

CREATE TYPE onegate.outcome AS (
	job_id uuid,
	claim bigint,
	lane_id bigint,
	type_id bigint,
	shard smallint,
	of_schedule boolean,
	status onegate.job_status,
	run_at timestamp with time zone,
	failures smallint,
	interruptions smallint,
	attempt text,
	started_at timestamp with time zone,
	error_message text,
	summary text,
	result text,
	hold_until timestamp with time zone,
	follow_ups onegate.new_job[],
	cancels uuid[]
);

CREATE TYPE onegate.token_role AS ENUM (
    'operator',
    'write',
    'read',
    'enqueue'
);

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE onegate.tokens (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    hash bytea NOT NULL,
    name text NOT NULL,
    role onegate.token_role NOT NULL,
    app text,
    env text,
    portal text,
    from_settings boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone NOT NULL
);

CREATE FUNCTION onegate.app_token(p_token text) RETURNS onegate.tokens
    LANGUAGE plpgsql
    AS $$
DECLARE
    found_token onegate.tokens;
BEGIN
    SELECT * INTO found_token FROM onegate.tokens WHERE hash = sha256(convert_to(p_token, 'UTF8')) AND role = 'enqueue';
    IF NOT FOUND THEN
        RAISE invalid_authorization_specification USING MESSAGE = 'ONE-OUT-E-010: this is not an app token';
    END IF;
    RETURN found_token;
END $$;

CREATE FUNCTION onegate.apply_cancels(p_outcomes onegate.outcome[], p_now timestamp with time zone) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    o onegate.outcome;
    lane onegate.named_lanes;
    cancelled integer;
BEGIN
    FOR o IN SELECT * FROM unnest(p_outcomes) WHERE cardinality(cancels) > 0 LOOP
        SELECT * INTO lane FROM onegate.named_lanes WHERE id = o.lane_id;
        CONTINUE WHEN NOT FOUND;
        cancelled := onegate.end_pending(o.cancels, lane.installation_id, 'cancelled', NULL, p_now);
        CONTINUE WHEN cancelled = 0;
        INSERT INTO onegate.audit (at, actor, action, app, env, portal, detail)
        VALUES (p_now, 'app:' || lane.app, 'jobs.cancel', lane.app, lane.env, lane.portal,
                json_build_object('byJob', o.job_id, 'ids', o.cancels, 'count', cancelled));
    END LOOP;
END $$;

CREATE FUNCTION onegate.cancel(token text, id uuid) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET work_mem TO '64MB'
    AS $$
DECLARE
    caller onegate.tokens := onegate.app_token(token);
    now timestamptz := onegate.gateway_now();
    lane onegate.named_lanes;
BEGIN
    SELECT * INTO lane FROM onegate.named_lanes l
    WHERE l.id = (SELECT lane_id FROM onegate.jobs j WHERE j.id = cancel.id);
    IF (lane.app, lane.env, lane.portal) IS DISTINCT FROM (caller.app, caller.env, coalesce(caller.portal, lane.portal)) THEN
        RETURN false;
    ELSIF onegate.end_pending(ARRAY[id], NULL, 'cancelled', NULL, now) = 0 THEN
        RETURN false;
    END IF;
    INSERT INTO onegate.audit (at, actor, action, app, env, portal, detail)
    VALUES (now, caller.name, 'job.cancel', lane.app, lane.env, lane.portal, json_build_object('id', id, 'cancelled', true));
    RETURN true;
END $$;

CREATE FUNCTION onegate.claim(p_node bigint, p_claim bigint, p_now timestamp with time zone, p_wants onegate.lane_want[]) RETURNS TABLE(lane_id bigint, run_at timestamp with time zone, id uuid, body text, scheduled_at timestamp with time zone, trigger onegate.job_trigger, attempts integer, failures smallint, interruptions smallint, user_sub text, scheduled_by text, traceparent text, run_id bigint)
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET work_mem TO '64MB'
    AS $$
#variable_conflict use_column
DECLARE
    owned smallint[] := onegate.lock_owned_shards(p_node);
    want onegate.lane_want;
    picked tid[];
BEGIN
    FOREACH want IN ARRAY p_wants LOOP
        lane_id := want.lane_id;
        IF want.shard <> ALL (owned) THEN
            run_at := want.from_run_at;
            RETURN NEXT;
            CONTINUE;
        END IF;

        picked := ARRAY(
            SELECT ctid FROM onegate.jobs
            WHERE lane_id = want.lane_id AND NOT blocked AND claim IS NULL
              AND (run_at, id) >= (want.from_run_at, want.from_id) AND run_at <= p_now
            ORDER BY run_at, id LIMIT want.count FOR UPDATE SKIP LOCKED);

        IF cardinality(picked) > 0 THEN
            IF want.of_schedule THEN
                UPDATE onegate.schedules SET running_job = (SELECT id FROM onegate.jobs WHERE ctid = picked[1])
                WHERE lane_id = (SELECT lane_id FROM onegate.schedules
                                 WHERE lane_id = want.lane_id AND running_job IS NULL FOR UPDATE SKIP LOCKED);
            END IF;
            IF want.spacing IS NOT NULL THEN
                INSERT INTO onegate.lane_flow (lane_id, next_start_at)
                VALUES (want.lane_id, p_now + want.spacing * cardinality(picked))
                ON CONFLICT (lane_id) DO UPDATE SET next_start_at = excluded.next_start_at;
            END IF;
            RETURN QUERY
                UPDATE onegate.jobs SET claim = p_claim, claimed_by = p_node, claimed_at = p_now,
                                        debounce_key = NULL, claimed_debounce_key = debounce_key
                WHERE ctid = ANY (picked)
                RETURNING lane_id, run_at, id, body, scheduled_at, trigger, attempts, failures, interruptions,
                          user_sub, scheduled_by, traceparent, run_id;
        END IF;

        IF cardinality(picked) < want.count THEN
            run_at := (SELECT run_at FROM onegate.jobs
                       WHERE lane_id = want.lane_id AND NOT blocked AND run_at > p_now ORDER BY run_at LIMIT 1);
            IF run_at IS NOT NULL THEN
                RETURN NEXT;
            END IF;
        END IF;
    END LOOP;
END $$;

CREATE FUNCTION onegate.commit_durably() RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
END $$;

CREATE TABLE onegate.schedules (
    lane_id bigint NOT NULL,
    shard smallint NOT NULL,
    cron text NOT NULL,
    time_zone text NOT NULL,
    runs_in_gap boolean NOT NULL,
    catches_up boolean NOT NULL,
    cron_override text,
    time_zone_override text,
    body text DEFAULT 'null'::text NOT NULL,
    enabled boolean DEFAULT true NOT NULL,
    suspended boolean DEFAULT false NOT NULL,
    next_run_at timestamp with time zone,
    revision bigint DEFAULT 0 NOT NULL,
    timed_from timestamp with time zone NOT NULL,
    runs bigint DEFAULT 0 NOT NULL,
    running_job uuid,
    held_until timestamp with time zone,
    last_run_at timestamp with time zone,
    last_status onegate.job_status,
    consecutive_failures integer DEFAULT 0 NOT NULL,
    fire_at timestamp with time zone GENERATED ALWAYS AS (
CASE
    WHEN (enabled AND (NOT suspended) AND (running_job IS NULL) AND (next_run_at IS NOT NULL)) THEN GREATEST(next_run_at, held_until)
    ELSE NULL::timestamp with time zone
END) STORED
)
WITH (fillfactor='70', autovacuum_vacuum_cost_delay='0');

CREATE FUNCTION onegate.due_schedules(p_shards smallint[], p_until timestamp with time zone, p_most integer) RETURNS SETOF onegate.schedules
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET work_mem TO '64MB'
    AS $$
BEGIN
    RETURN QUERY SELECT * FROM onegate.schedules
                 WHERE fire_at <= p_until AND shard = ANY (p_shards) ORDER BY fire_at LIMIT p_most;
END $$;

CREATE FUNCTION onegate.end_pending(p_ids uuid[], p_installation bigint, p_status onegate.job_status, p_reason text, p_now timestamp with time zone) RETURNS integer
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET work_mem TO '64MB'
    AS $$
DECLARE
    job record;
    lane record;
    o onegate.outcome;
    outcomes onegate.outcome[] := '{}';
BEGIN
    o.status := p_status;
    o.error_message := p_reason;
    FOR job IN SELECT id, lane_id FROM onegate.jobs WHERE id = ANY (p_ids) ORDER BY id LOOP
        IF job.lane_id IS DISTINCT FROM o.lane_id THEN
            SELECT l.installation_id, l.type_id,
                   (SELECT shard FROM onegate.installations WHERE id = l.installation_id) AS shard,
                   (SELECT kind FROM onegate.job_types WHERE id = l.type_id) AS kind
            INTO lane FROM onegate.lanes l WHERE l.id = job.lane_id;
            o.lane_id := job.lane_id;
            o.type_id := lane.type_id;
            o.shard := lane.shard;
            o.of_schedule := lane.kind = 'schedule';
        END IF;
        -- Checked before locking, so that nobody can hold up another tenant's job.
        CONTINUE WHEN o.type_id IS NULL OR lane.installation_id <> p_installation;
        SELECT id INTO o.job_id FROM onegate.jobs WHERE id = job.id AND claim IS NULL FOR UPDATE;
        IF FOUND THEN
            outcomes := outcomes || o;
        END IF;
    END LOOP;
    PERFORM onegate.record_outcomes(outcomes, p_now, '{}');
    RETURN cardinality(outcomes);
END $$;

CREATE FUNCTION onegate.enqueue(token text, queue text, body text, run_at timestamp with time zone DEFAULT NULL::timestamp with time zone, portal text DEFAULT NULL::text) RETURNS uuid
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET work_mem TO '64MB'
    AS $$
DECLARE
    caller onegate.tokens := onegate.app_token(token);
    installation onegate.installations := onegate.installation_for(caller, portal);
    now timestamptz := onegate.gateway_now();
    job onegate.new_job;
BEGIN
    SELECT id INTO job.lane_id FROM onegate.lanes
    WHERE installation_id = installation.id AND removed_at IS NULL AND type_id = (
        SELECT id FROM onegate.job_types
        WHERE environment_id = installation.environment_id AND kind = 'queue' AND name = queue);
    IF NOT FOUND THEN
        RAISE undefined_object USING MESSAGE = format('ONE-OUT-E-012: the manifest declares no queue %L', queue);
    ELSIF octet_length(body) > 65536 THEN
        RAISE program_limit_exceeded USING MESSAGE = 'ONE-OUT-E-014: the body is larger than 64 KiB';
    ELSIF run_at > now + interval '3653 days' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'ONE-OUT-E-015: run_at is more than 10 years ahead';
    END IF;
    BEGIN
        job.body := coalesce(body, 'null')::json;
    EXCEPTION WHEN invalid_text_representation THEN
        RAISE invalid_parameter_value USING MESSAGE = 'ONE-OUT-E-013: the body is not JSON';
    END;

    -- A version 7 UUID: milliseconds, the version, then the random tail of a version 4 one.
    job.id := lpad(to_hex((extract(epoch FROM clock_timestamp()) * 1000)::bigint), 12, '0') || '7'
              || right(replace(gen_random_uuid()::text, '-', ''), 19);
    job.shard := installation.shard;
    job.claimed := false;
    job.run_at := greatest(run_at, now);
    job.scheduled_by := caller.name;
    PERFORM onegate.insert_jobs(ARRAY[job], now, '{}', NULL, NULL);
    RETURN job.id;
END $$;

CREATE FUNCTION onegate.enqueue(token text, queue text, body json, run_at timestamp with time zone DEFAULT NULL::timestamp with time zone, portal text DEFAULT NULL::text) RETURNS uuid
    LANGUAGE sql
    RETURN onegate.enqueue(token, queue, (body)::text, run_at, portal);

CREATE FUNCTION onegate.enqueue(token text, queue text, body jsonb, run_at timestamp with time zone DEFAULT NULL::timestamp with time zone, portal text DEFAULT NULL::text) RETURNS uuid
    LANGUAGE sql
    RETURN onegate.enqueue(token, queue, (body)::text, run_at, portal);

CREATE FUNCTION onegate.enqueue_batch(p_node bigint, p_claim bigint, p_now timestamp with time zone, p_jobs onegate.new_job[], OUT ids uuid[], OUT owned smallint[], OUT left_wakeups boolean) RETURNS record
    LANGUAGE plpgsql
    SET lock_timeout TO '1s'
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET work_mem TO '64MB'
    AS $$
BEGIN
    owned := onegate.lock_owned_shards(p_node);
    ids := onegate.insert_jobs(p_jobs, p_now, owned, p_node, p_claim);
    left_wakeups := onegate.left_wakeups();
END $$;

CREATE FUNCTION onegate.ensure_partition(p_time timestamp with time zone) RETURNS timestamp with time zone
    LANGUAGE plpgsql
    AS $$
DECLARE
    day_start timestamptz := date_trunc('day', p_time, 'UTC');
    day_end timestamptz := day_start + interval '24 hours';
    name text := 'onegate.job_history_' || to_char(p_time AT TIME ZONE 'UTC', 'YYYYMMDD');
BEGIN
    IF to_regclass(name) IS NULL THEN
        LOCK TABLE ONLY onegate.job_history IN SHARE UPDATE EXCLUSIVE MODE;
        IF to_regclass(name) IS NULL THEN
            -- CREATE TABLE ... PARTITION OF would stall every outcome behind a running pg_dump.
            EXECUTE format('CREATE TABLE %s (LIKE onegate.job_history INCLUDING ALL)', name);
            EXECUTE format('ALTER TABLE onegate.job_history ATTACH PARTITION %s FOR VALUES FROM (%L) TO (%L)',
                           name, day_start, day_end);
        END IF;
    END IF;
    RETURN day_end;
END $$;

CREATE FUNCTION onegate.evict_expired(p_bury boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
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

CREATE FUNCTION onegate.finish_if_claimed(p_node bigint, p_now timestamp with time zone, p_outcomes onegate.outcome[]) RETURNS boolean
    LANGUAGE plpgsql
    SET lock_timeout TO '1s'
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET work_mem TO '64MB'
    AS $$
DECLARE
    owned smallint[] := onegate.lock_owned_shards(p_node);
    with_effects onegate.outcome[] := onegate.record_outcomes(p_outcomes, p_now, owned);
BEGIN
    IF cardinality(with_effects) > 0 THEN
        -- Before, or a follow-up could debounce into a job that is then cancelled. And after, for
        -- a handler that cancels a follow-up of its own.
        PERFORM onegate.apply_cancels(with_effects, p_now);
        PERFORM onegate.insert_jobs(
            ARRAY(SELECT unnest(follow_ups) FROM unnest(with_effects)), p_now, owned, NULL, NULL);
        PERFORM onegate.apply_cancels(with_effects, p_now);
    END IF;
    RETURN onegate.left_wakeups();
END $$;

CREATE FUNCTION onegate.fire_if_unchanged(p_node bigint, p_claim bigint, p_now timestamp with time zone, p_firings onegate.firing[]) RETURNS TABLE(lane_id bigint, run_id bigint)
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET work_mem TO '64MB'
    AS $$
#variable_conflict use_column
DECLARE
    owned smallint[] := onegate.lock_owned_shards(p_node);
BEGIN
    PERFORM onegate.ensure_partition(p_now);
    RETURN QUERY
    WITH firing AS MATERIALIZED (
        SELECT f.*, (SELECT ctid FROM onegate.schedules s WHERE s.lane_id = f.lane_id FOR UPDATE SKIP LOCKED) AS schedule_row
        FROM unnest(p_firings) f
    ), advanced AS (
        UPDATE onegate.schedules s
        SET next_run_at = f.next_run_at, revision = s.revision + 1, timed_from = p_now,
            running_job = f.job_id, runs = s.runs + (f.job_id IS NOT NULL)::integer,
            last_status = CASE WHEN f.job_id IS NULL THEN 'skipped' ELSE s.last_status END
        FROM firing f
        WHERE s.ctid = f.schedule_row AND s.revision = f.revision AND s.shard = ANY (owned)
          -- Not a plain comparison, which would let the planner walk every due schedule.
          AND coalesce(s.fire_at <= p_now, false)
        RETURNING f.*, s.runs, s.body
    ), runs AS (
        INSERT INTO onegate.jobs (id, lane_id, run_at, scheduled_at, created_at, trigger, body, run_id,
                                  claim, claimed_by, claimed_at)
        SELECT job_id, lane_id, p_now, scheduled_at, p_now, 'schedule', body, runs,
               CASE WHEN claimed THEN p_claim END, CASE WHEN claimed THEN p_node END, CASE WHEN claimed THEN p_now END
        FROM advanced WHERE job_id IS NOT NULL
    ), skipped AS (
        INSERT INTO onegate.job_history (id, lane_id, type_id, finished_at, run_at, scheduled_at, created_at,
                                         status, trigger, attempts, body, attempt_log, error_message)
        SELECT skipped_id, lane_id, type_id, p_now, skipped_from, skipped_from, p_now,
               'skipped', 'schedule', 0, 'null', '', skipped_reason
        FROM advanced WHERE skipped_id IS NOT NULL
    )
    SELECT lane_id, runs FROM advanced;
END $$;

CREATE FUNCTION onegate.gateway_now() RETURNS timestamp with time zone
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN (SELECT clock_timestamp() + clock_offset_micros * interval '1 microsecond' FROM onegate.settings WHERE only_row);
END $$;

CREATE FUNCTION onegate.heartbeat(p_node bigint, p_name text, p_lease interval, p_leaving boolean, p_bury boolean, OUT kept smallint[], OUT owned smallint[]) RETURNS record
    LANGUAGE plpgsql
    SET lock_timeout TO '2s'
    AS $$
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

CREATE FUNCTION onegate.insert_debounced(j onegate.new_job, p_position bigint, p_now timestamp with time zone) RETURNS uuid
    LANGUAGE plpgsql
    AS $$
DECLARE
    stored uuid;
BEGIN
    INSERT INTO onegate.jobs (id, lane_id, run_at, scheduled_at, created_at, body, user_sub, scheduled_by,
                              traceparent, debounce_key, order_key, order_position, blocked)
    VALUES (j.id, j.lane_id, j.run_at, j.run_at, p_now, j.body, j.user_sub, j.scheduled_by,
            j.traceparent, j.debounce_key, j.order_key, p_position, j.order_key IS NOT NULL)
    ON CONFLICT (lane_id, debounce_key) WHERE debounce_key IS NOT NULL DO UPDATE
    SET run_at = j.run_at, scheduled_at = j.run_at, body = j.body, user_sub = j.user_sub,
        scheduled_by = j.scheduled_by, traceparent = j.traceparent
    RETURNING id INTO stored;

    IF stored <> j.id THEN
        UPDATE onegate.idempotency_keys SET job_id = stored WHERE lane_id = j.lane_id AND key = j.idempotency_key;
    END IF;
    RETURN stored;
END $$;

CREATE FUNCTION onegate.insert_jobs(p_jobs onegate.new_job[], p_now timestamp with time zone, p_owned smallint[], p_node bigint, p_claim bigint) RETURNS uuid[]
    LANGUAGE plpgsql
    AS $$
DECLARE
    has record;
    ids uuid[];
    first_position bigint;
    debounced record;
    stored uuid;
BEGIN
    SELECT bool_or(idempotency_key IS NOT NULL) AS idempotency, bool_or(debounce_key IS NOT NULL) AS debounce,
           bool_or(order_key IS NOT NULL) AS ordering, array_agg(DISTINCT shard) <@ p_owned AS only_owned
    INTO has FROM unnest(p_jobs);
    IF has.idempotency OR has.debounce THEN
        ids := onegate.take_idempotency_keys(p_jobs, p_now);
    END IF;
    IF has.ordering THEN
        first_position := nextval('onegate.order_batches') << 20;
    END IF;

    INSERT INTO onegate.jobs (id, lane_id, run_at, scheduled_at, created_at, body, user_sub, scheduled_by,
                              traceparent, order_key, order_position, blocked, claim, claimed_by, claimed_at)
    SELECT id, lane_id, run_at, run_at, p_now, body, user_sub, scheduled_by,
           traceparent, order_key, first_position + ordinality, order_key IS NOT NULL,
           CASE WHEN ours THEN p_claim END, CASE WHEN ours THEN p_node END, CASE WHEN ours THEN p_now END
    FROM unnest(p_jobs) WITH ORDINALITY,
         LATERAL (SELECT claimed AND (has.only_owned OR shard = ANY (p_owned)) AS ours) fence
    WHERE debounce_key IS NULL AND (ids IS NULL OR ids[ordinality] = id);

    IF has.debounce THEN
        FOR debounced IN
            SELECT id, ordinality FROM unnest(p_jobs) WITH ORDINALITY
            WHERE debounce_key IS NOT NULL AND ids[ordinality] = id ORDER BY lane_id, debounce_key, ordinality
        LOOP
            stored := onegate.insert_debounced(
                p_jobs[debounced.ordinality], first_position + debounced.ordinality, p_now);
            ids := array_replace(ids, debounced.id, stored);
        END LOOP;
    END IF;

    IF has.ordering OR NOT has.only_owned THEN
        -- A debounce may move a job whose order key differs, so it wakes the lane as well.
        INSERT INTO onegate.wakeups (lane_id, shard, order_key, run_at)
        SELECT lane_id, shard, NULL, min(run_at) FROM unnest(p_jobs)
        WHERE (order_key IS NULL OR debounce_key IS NOT NULL) AND shard <> ALL (p_owned) GROUP BY 1, 2
        UNION ALL
        SELECT DISTINCT lane_id, shard, order_key, NULL::timestamptz FROM unnest(p_jobs) WHERE order_key IS NOT NULL;
    END IF;
    RETURN ids;
END $$;

CREATE TABLE onegate.installations (
    id bigint NOT NULL,
    environment_id bigint NOT NULL,
    portal_id uuid NOT NULL,
    shard smallint GENERATED ALWAYS AS (((id * 157) % (256)::bigint)) STORED NOT NULL,
    active boolean DEFAULT true NOT NULL,
    approved_services jsonb DEFAULT '[]'::jsonb NOT NULL,
    alert_target bytea,
    concurrency integer DEFAULT 64 NOT NULL,
    enqueue_per_second integer DEFAULT 5000 NOT NULL,
    max_pending bigint DEFAULT 1000000 NOT NULL
);

CREATE FUNCTION onegate.installation_for(p_token onegate.tokens, p_portal text) RETURNS onegate.installations
    LANGUAGE plpgsql
    AS $$
DECLARE
    environment bigint := (SELECT id FROM onegate.environments WHERE app = p_token.app AND name = p_token.env);
    portal_key text := coalesce(p_portal, p_token.portal);
    matches onegate.installations[];
BEGIN
    IF portal_key IS NULL THEN
        matches := ARRAY(SELECT i FROM onegate.installations i WHERE environment_id = environment LIMIT 2);
    ELSIF portal_key = coalesce(p_token.portal, portal_key) THEN
        matches := ARRAY(SELECT i FROM onegate.installations i WHERE environment_id = environment
                         AND portal_id = (SELECT id FROM onegate.portals WHERE key = portal_key));
    END IF;
    IF cardinality(matches) > 1 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'ONE-OUT-E-013: the app is in several portals; pass portal => ''key''';
    ELSIF coalesce(cardinality(matches), 0) = 0 THEN
        RAISE undefined_object USING MESSAGE = 'ONE-OUT-E-012: the app is not installed in that portal';
    ELSIF NOT (matches[1]).active THEN
        RAISE insufficient_privilege USING MESSAGE = 'ONE-OUT-E-011: the installation is inactive';
    END IF;
    RETURN matches[1];
END $$;

CREATE FUNCTION onegate.left_wakeups() RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
    this_transaction xid8 := pg_current_xact_id_if_assigned();
BEGIN
    RETURN EXISTS (SELECT FROM onegate.wakeups WHERE written_in = this_transaction);
END $$;

CREATE TABLE onegate.jobs (
    id uuid NOT NULL,
    lane_id bigint NOT NULL,
    run_at timestamp with time zone,
    scheduled_at timestamp with time zone NOT NULL,
    created_at timestamp with time zone NOT NULL,
    claim bigint,
    claimed_by bigint,
    claimed_at timestamp with time zone,
    started_at timestamp with time zone,
    run_id bigint,
    order_position bigint,
    trigger onegate.job_trigger DEFAULT 'enqueue'::onegate.job_trigger NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    failures smallint DEFAULT 0 NOT NULL,
    interruptions smallint DEFAULT 0 NOT NULL,
    blocked boolean DEFAULT false NOT NULL,
    body text NOT NULL,
    user_sub text,
    scheduled_by text,
    traceparent text,
    debounce_key text COLLATE pg_catalog."C",
    claimed_debounce_key text COLLATE pg_catalog."C",
    order_key text COLLATE pg_catalog."C",
    attempt_log text DEFAULT ''::text NOT NULL,
    error_message text,
    summary text,
    result text
)
WITH (fillfactor='50', autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');

CREATE FUNCTION onegate.live_jobs(p_ids uuid[]) RETURNS SETOF onegate.jobs
    LANGUAGE plpgsql STABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET work_mem TO '64MB'
    AS $$
BEGIN
    RETURN QUERY SELECT * FROM onegate.jobs WHERE id = ANY (p_ids);
END $$;

CREATE FUNCTION onegate.live_page(p_lanes bigint[], p_running boolean, p_after timestamp with time zone, p_after_id uuid, p_most bigint) RETURNS SETOF onegate.jobs
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET work_mem TO '64MB'
    AS $$
DECLARE
    -- A running job was due and unblocked, which spares the search all that waits for later.
    latest timestamptz := CASE WHEN p_running THEN onegate.gateway_now() ELSE 'infinity' END;
    blocked_or_not boolean[] := CASE WHEN p_running THEN '{f}' ELSE '{f,t}' END;
BEGIN
    RETURN QUERY
    SELECT job.* FROM unnest(p_lanes) lane, unnest(blocked_or_not) is_blocked, LATERAL (
        SELECT * FROM onegate.jobs
        WHERE lane_id = lane AND blocked = is_blocked AND (run_at, id) > (p_after, p_after_id) AND run_at <= latest
          AND coalesce((claim IS NOT NULL) = p_running, true)
        ORDER BY run_at, id LIMIT p_most) job
    ORDER BY run_at, id LIMIT p_most;
END $$;

CREATE FUNCTION onegate.lock_owned_shards(p_node bigint) RETURNS smallint[]
    LANGUAGE plpgsql
    AS $$
BEGIN
    -- Here, because every statement that stores, claims or ends jobs for a gateway takes the fence.
    PERFORM pg_advisory_xact_lock_shared(p_node), onegate.commit_durably();
    RETURN coalesce((SELECT shards FROM onegate.nodes WHERE id = p_node), '{}');
END $$;

CREATE PROCEDURE onegate.pin_functions()
    LANGUAGE plpgsql
    AS $$
DECLARE
    entry_point regprocedure;
BEGIN
    -- A statement first planned on an empty table keeps that plan when the table is large, so only
    -- index plans may be chosen. Set on the functions, since a session's SET leaks through a pooler.
    -- What these functions call inherits the settings.
    FOR entry_point IN
        SELECT oid FROM pg_proc WHERE pronamespace = 'onegate'::regnamespace AND (prosecdef OR proname IN (
            'enqueue_batch', 'claim', 'live_jobs', 'finish_if_claimed', 'end_pending', 'poll',
            'due_schedules', 'fire_if_unchanged', 'live_page'))
    LOOP
        EXECUTE format(
            'ALTER FUNCTION %s SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan '
            'SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off '
            'SET enable_mergejoin = off SET work_mem = ''64MB''', entry_point);
    END LOOP;

    GRANT USAGE ON SCHEMA onegate TO PUBLIC;
    REVOKE ALL ON ALL ROUTINES IN SCHEMA onegate FROM PUBLIC;
    FOR entry_point IN
        SELECT oid FROM pg_proc WHERE pronamespace = 'onegate'::regnamespace AND proname IN ('enqueue', 'cancel')
    LOOP
        EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', entry_point);
    END LOOP;
END $$;

CREATE FUNCTION onegate.poll(p_node bigint, INOUT seen text, INOUT shards smallint[], OUT lanes bigint[], OUT run_ats timestamp with time zone[], OUT more boolean, OUT should_rebalance boolean, OUT config_version bigint, OUT clock_offset_micros bigint, OUT now timestamp with time zone) RETURNS record
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET work_mem TO '64MB'
    AS $$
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

CREATE FUNCTION onegate.raise_alert(p_lane bigint, p_type text, p_details jsonb, p_now timestamp with time zone) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO onegate.alerts (target, payload, next_attempt_at)
    SELECT target, p_details || jsonb_build_object(
               'type', p_type, 'app', l.app, 'environment', l.env, 'portal', i.portal_id,
               'portalKey', l.portal, 'kind', l.kind, 'name', l.name,
               'timestamp', to_char(p_now AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')), p_now
    FROM onegate.named_lanes l
    JOIN onegate.installations i ON i.id = l.installation_id
    JOIN onegate.environments e ON e.id = i.environment_id,
    unnest(ARRAY[i.alert_target, e.alert_target]) target
    WHERE l.id = p_lane AND target IS NOT NULL;
END $$;

CREATE FUNCTION onegate.record_outcomes(p_outcomes onegate.outcome[], p_now timestamp with time zone, p_owned smallint[]) RETURNS onegate.outcome[]
    LANGUAGE plpgsql
    AS $$
DECLARE
    last_instant timestamptz := onegate.ensure_partition(p_now) - interval '1 microsecond';
    noteworthy onegate.outcome[];
BEGIN
    WITH ended AS (
        DELETE FROM onegate.jobs j USING unnest(p_outcomes) WITH ORDINALITY o
        WHERE o.status <> 'pending' AND j.ctid = (SELECT ctid FROM onegate.jobs WHERE id = o.job_id)
          AND j.claim IS NOT DISTINCT FROM o.claim
        RETURNING o.of_schedule OR o.follow_ups IS NOT NULL AS is_noteworthy, j.order_key,
                  j.id, j.lane_id, o.type_id, o.shard, o.ordinality, j.run_at, j.scheduled_at, j.created_at,
                  coalesce(o.started_at, j.started_at) AS started_at, j.run_id, j.order_position, o.status, j.trigger,
                  j.attempts + (o.attempt IS NOT NULL)::integer AS attempts, j.body, j.user_sub, j.scheduled_by,
                  j.traceparent, j.attempt_log || coalesce(o.attempt, '') AS attempt_log,
                  o.error_message, o.summary, o.result
    ), kept AS (
        -- Distinct times, so that a page of history never has to sort a whole batch.
        INSERT INTO onegate.job_history
        SELECT id, lane_id, type_id, least(p_now + ordinality * interval '1 microsecond', last_instant), run_at,
               scheduled_at, created_at, started_at, run_id, order_position, status, trigger, attempts, body,
               user_sub, scheduled_by, traceparent, order_key, attempt_log, error_message, summary, result
        FROM ended
    ), put_back AS (
        UPDATE onegate.jobs j
        SET claim = NULL, claimed_by = NULL, claimed_at = NULL, run_at = o.run_at,
            debounce_key = CASE WHEN o.attempt IS NULL AND NOT EXISTS (
                SELECT FROM onegate.jobs WHERE lane_id = j.lane_id AND debounce_key = j.claimed_debounce_key
            ) THEN j.claimed_debounce_key END,
            failures = o.failures, interruptions = o.interruptions,
            attempts = j.attempts + (o.attempt IS NOT NULL)::integer,
            attempt_log = j.attempt_log || coalesce(o.attempt, ''), started_at = coalesce(o.started_at, j.started_at),
            error_message = coalesce(o.error_message, j.error_message),
            summary = coalesce(o.summary, j.summary), result = coalesce(o.result, j.result)
        FROM unnest(p_outcomes) WITH ORDINALITY o
        WHERE o.status = 'pending' AND j.ctid = (SELECT ctid FROM onegate.jobs WHERE id = o.job_id) AND j.claim = o.claim
        RETURNING o.lane_id, o.shard, o.run_at, o.ordinality, o.of_schedule
    ), woken AS (
        INSERT INTO onegate.wakeups (lane_id, shard, order_key, run_at)
        SELECT lane_id, shard, order_key, NULL FROM ended WHERE order_key IS NOT NULL
        UNION ALL
        SELECT lane_id, shard, NULL, min(run_at) FROM put_back WHERE shard <> ALL (p_owned) GROUP BY 1, 2
    )
    SELECT array_agg(p_outcomes[ordinality] ORDER BY ordinality) INTO noteworthy
    FROM (SELECT ordinality FROM ended WHERE is_noteworthy
          UNION ALL SELECT ordinality FROM put_back WHERE of_schedule) applied;

    IF noteworthy IS NOT NULL THEN
        PERFORM onegate.update_schedules(noteworthy, p_now);
    END IF;
    RETURN ARRAY(SELECT o FROM unnest(noteworthy) o WHERE follow_ups IS NOT NULL);
END $$;

CREATE FUNCTION onegate.replay(p_lanes bigint[], p_id uuid, p_statuses onegate.job_status[], p_after timestamp with time zone, p_before timestamp with time zone, p_now timestamp with time zone) RETURNS bigint
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_custom_plan'
    SET jit TO 'off'
    AS $$
DECLARE
    replayed bigint;
BEGIN
    WITH taken AS (
        DELETE FROM onegate.job_history
        WHERE lane_id = ANY (p_lanes) AND (p_id IS NULL OR id = p_id) AND status = ANY (p_statuses)
          AND finished_at > p_after AND finished_at < p_before
        RETURNING *
    ), revived AS (
        INSERT INTO onegate.jobs (id, lane_id, run_at, scheduled_at, created_at, started_at, run_id, trigger, attempts,
                                  body, user_sub, scheduled_by, traceparent, attempt_log, order_key, blocked, order_position)
        SELECT id, lane_id,
               greatest(p_now, CASE WHEN run_id IS NOT NULL THEN
                                   (SELECT held_until FROM onegate.schedules s WHERE s.lane_id = t.lane_id) END),
               scheduled_at, created_at, started_at, run_id, trigger, attempts,
               body, user_sub, scheduled_by, traceparent, attempt_log, order_key, order_key IS NOT NULL,
               CASE WHEN order_key IS NOT NULL THEN nextval('onegate.order_batches') << 20 END
        FROM taken t ORDER BY t.order_position
        RETURNING lane_id, order_key
    ), woken AS (
        INSERT INTO onegate.wakeups (lane_id, shard, order_key, run_at)
        SELECT lane_id, (SELECT shard FROM onegate.named_lanes WHERE id = lane_id), order_key, p_now
        FROM revived GROUP BY lane_id, order_key
    )
    SELECT count(*) INTO replayed FROM revived;
    RETURN replayed;
END $$;

CREATE FUNCTION onegate.set_held(p_lane bigint, p_cause text, p_now timestamp with time zone) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO onegate.lane_flow AS flow (lane_id, held_since) VALUES (p_lane, CASE WHEN p_cause IS NOT NULL THEN p_now END)
    ON CONFLICT (lane_id) DO UPDATE SET held_since = excluded.held_since
    WHERE flow.held_since IS NULL OR p_cause IS NULL;
    IF FOUND AND p_cause IS NOT NULL THEN
        PERFORM onegate.raise_alert(p_lane, 'queue.held', jsonb_build_object('errorMessage', p_cause), p_now);
    END IF;
END $$;

CREATE FUNCTION onegate.shards_wanted(p_node bigint) RETURNS integer
    LANGUAGE plpgsql
    AS $$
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

CREATE FUNCTION onegate.survey() RETURNS TABLE(lane_id bigint, claim bigint, claimed_by bigint, count bigint, first_due timestamp with time zone, claimed uuid[])
    LANGUAGE sql
    SET jit TO 'off'
    SET max_parallel_workers_per_gather TO '0'
    SET enable_indexscan TO 'off'
    AS $$
    SELECT lane_id, claim, claimed_by, count(*), min(run_at) FILTER (WHERE NOT blocked),
           coalesce(array_agg(id) FILTER (WHERE claim IS NOT NULL), '{}')
    FROM onegate.jobs GROUP BY lane_id, claim, claimed_by
$$;

CREATE FUNCTION onegate.take_idempotency_keys(p_jobs onegate.new_job[], p_now timestamp with time zone) RETURNS uuid[]
    LANGUAGE plpgsql
    AS $$
BEGIN
    -- Sorted, so that two gateways never wait for each other's keys.
    INSERT INTO onegate.idempotency_keys AS held (lane_id, key, job_id, expires_at)
    SELECT DISTINCT ON (lane_id, idempotency_key) lane_id, idempotency_key, id, p_now + interval '24 hours'
    FROM unnest(p_jobs) WITH ORDINALITY WHERE idempotency_key IS NOT NULL
    ORDER BY lane_id, idempotency_key, ordinality
    ON CONFLICT (lane_id, key) DO UPDATE SET job_id = excluded.job_id, expires_at = excluded.expires_at
    WHERE held.expires_at <= p_now;

    RETURN ARRAY(
        SELECT coalesce((SELECT k.job_id FROM onegate.idempotency_keys k
                         WHERE k.lane_id = j.lane_id AND k.key = j.idempotency_key), j.id)
        FROM unnest(p_jobs) j);
END $$;

CREATE FUNCTION onegate.unblock_first(p_lane bigint, p_shard smallint, p_key text) RETURNS timestamp with time zone
    LANGUAGE plpgsql
    AS $$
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

CREATE FUNCTION onegate.update_schedules(p_outcomes onegate.outcome[], p_now timestamp with time zone) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    o record;
BEGIN
    -- In lane order, as a deploy locks them.
    PERFORM FROM onegate.schedules WHERE lane_id = ANY (ARRAY(SELECT lane_id FROM unnest(p_outcomes) WHERE of_schedule))
    ORDER BY lane_id FOR NO KEY UPDATE;

    FOR o IN
        WITH by_lane AS MATERIALIZED (
            SELECT (SELECT ctid FROM onegate.schedules s WHERE s.lane_id = e.lane_id) AS schedule_row,
                   array_agg(job_id) AS job_ids, max(hold_until) AS hold_until, max(started_at) AS started_at,
                   max(ordinality) AS newest, bool_or(status = 'done') AS succeeded,
                   -- A run that a removal failed raises no alert, so it must not take the count past three.
                   count(*) FILTER (WHERE status = 'failed' AND attempt IS NOT NULL) AS failed
            FROM unnest(p_outcomes) WITH ORDINALITY e
            WHERE of_schedule AND (status <> 'pending' OR attempt IS NOT NULL) GROUP BY lane_id
        ), updated AS (
            UPDATE onegate.schedules s
            SET running_job = CASE WHEN s.running_job <> ALL (b.job_ids) THEN s.running_job END,
                held_until = greatest(s.held_until, b.hold_until),
                last_run_at = coalesce(b.started_at, s.last_run_at),
                last_status = (p_outcomes[b.newest]).status,
                consecutive_failures = CASE WHEN b.succeeded THEN 0 ELSE s.consecutive_failures + b.failed END
            FROM by_lane b WHERE s.ctid = b.schedule_row
            RETURNING s.lane_id, b.hold_until, b.newest, s.consecutive_failures,
                      3 BETWEEN s.consecutive_failures - b.failed + 1 AND s.consecutive_failures AS alerts
        )
        SELECT * FROM updated WHERE hold_until IS NOT NULL OR alerts
    LOOP
        UPDATE onegate.jobs SET run_at = o.hold_until
        WHERE lane_id = o.lane_id AND NOT blocked AND run_at < o.hold_until AND claim IS NULL;
        IF o.alerts THEN
            PERFORM onegate.raise_alert(o.lane_id, 'schedule.failing', jsonb_build_object(
                'consecutiveFailures', o.consecutive_failures, 'jobId', (p_outcomes[o.newest]).job_id,
                'errorMessage', (p_outcomes[o.newest]).error_message), p_now);
        END IF;
    END LOOP;
END $$;

CREATE TABLE onegate.alerts (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    target bytea NOT NULL,
    payload text NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    next_attempt_at timestamp with time zone NOT NULL,
    sending_until timestamp with time zone
);

CREATE TABLE onegate.audit (
    id bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    app text,
    env text,
    portal text,
    detail json NOT NULL
);

ALTER TABLE onegate.audit ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME onegate.audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE onegate.config_changes (
    version bigint NOT NULL,
    installations bigint[] NOT NULL,
    tokens uuid[] NOT NULL
);

CREATE TABLE onegate.environments (
    id bigint NOT NULL,
    app text NOT NULL,
    name text NOT NULL,
    url text NOT NULL,
    manifest jsonb NOT NULL,
    previous_manifest jsonb,
    secrets bytea NOT NULL,
    alert_target bytea,
    paused boolean DEFAULT false NOT NULL,
    deployed_at timestamp with time zone NOT NULL,
    revision bigint DEFAULT 0 NOT NULL
);

ALTER TABLE onegate.environments ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME onegate.environments_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE onegate.hosts (
    host text NOT NULL,
    installation_id bigint NOT NULL
);

CREATE TABLE onegate.idempotency_keys (
    lane_id bigint NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    job_id uuid NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C"
);

ALTER TABLE onegate.installations ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME onegate.installations_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE onegate.job_history (
    id uuid NOT NULL,
    lane_id bigint NOT NULL,
    type_id bigint NOT NULL,
    finished_at timestamp with time zone NOT NULL,
    run_at timestamp with time zone NOT NULL,
    scheduled_at timestamp with time zone NOT NULL,
    created_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    run_id bigint,
    order_position bigint,
    status onegate.job_status NOT NULL,
    trigger onegate.job_trigger NOT NULL,
    attempts integer NOT NULL,
    body text NOT NULL,
    user_sub text,
    scheduled_by text,
    traceparent text,
    order_key text COLLATE pg_catalog."C",
    attempt_log text NOT NULL,
    error_message text,
    summary text,
    result text
)
PARTITION BY RANGE (finished_at);

CREATE TABLE onegate.job_history_20900301 (
    id uuid NOT NULL,
    lane_id bigint NOT NULL,
    type_id bigint NOT NULL,
    finished_at timestamp with time zone NOT NULL,
    run_at timestamp with time zone NOT NULL,
    scheduled_at timestamp with time zone NOT NULL,
    created_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    run_id bigint,
    order_position bigint,
    status onegate.job_status NOT NULL,
    trigger onegate.job_trigger NOT NULL,
    attempts integer NOT NULL,
    body text NOT NULL,
    user_sub text,
    scheduled_by text,
    traceparent text,
    order_key text COLLATE pg_catalog."C",
    attempt_log text NOT NULL,
    error_message text,
    summary text,
    result text
);

CREATE TABLE onegate.job_history_20900302 (
    id uuid NOT NULL,
    lane_id bigint NOT NULL,
    type_id bigint NOT NULL,
    finished_at timestamp with time zone NOT NULL,
    run_at timestamp with time zone NOT NULL,
    scheduled_at timestamp with time zone NOT NULL,
    created_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    run_id bigint,
    order_position bigint,
    status onegate.job_status NOT NULL,
    trigger onegate.job_trigger NOT NULL,
    attempts integer NOT NULL,
    body text NOT NULL,
    user_sub text,
    scheduled_by text,
    traceparent text,
    order_key text COLLATE pg_catalog."C",
    attempt_log text NOT NULL,
    error_message text,
    summary text,
    result text
);

CREATE TABLE onegate.job_history_20900303 (
    id uuid NOT NULL,
    lane_id bigint NOT NULL,
    type_id bigint NOT NULL,
    finished_at timestamp with time zone NOT NULL,
    run_at timestamp with time zone NOT NULL,
    scheduled_at timestamp with time zone NOT NULL,
    created_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    run_id bigint,
    order_position bigint,
    status onegate.job_status NOT NULL,
    trigger onegate.job_trigger NOT NULL,
    attempts integer NOT NULL,
    body text NOT NULL,
    user_sub text,
    scheduled_by text,
    traceparent text,
    order_key text COLLATE pg_catalog."C",
    attempt_log text NOT NULL,
    error_message text,
    summary text,
    result text
);

CREATE TABLE onegate.job_history_20900304 (
    id uuid NOT NULL,
    lane_id bigint NOT NULL,
    type_id bigint NOT NULL,
    finished_at timestamp with time zone NOT NULL,
    run_at timestamp with time zone NOT NULL,
    scheduled_at timestamp with time zone NOT NULL,
    created_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    run_id bigint,
    order_position bigint,
    status onegate.job_status NOT NULL,
    trigger onegate.job_trigger NOT NULL,
    attempts integer NOT NULL,
    body text NOT NULL,
    user_sub text,
    scheduled_by text,
    traceparent text,
    order_key text COLLATE pg_catalog."C",
    attempt_log text NOT NULL,
    error_message text,
    summary text,
    result text
);

CREATE TABLE onegate.job_history_20900305 (
    id uuid NOT NULL,
    lane_id bigint NOT NULL,
    type_id bigint NOT NULL,
    finished_at timestamp with time zone NOT NULL,
    run_at timestamp with time zone NOT NULL,
    scheduled_at timestamp with time zone NOT NULL,
    created_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    run_id bigint,
    order_position bigint,
    status onegate.job_status NOT NULL,
    trigger onegate.job_trigger NOT NULL,
    attempts integer NOT NULL,
    body text NOT NULL,
    user_sub text,
    scheduled_by text,
    traceparent text,
    order_key text COLLATE pg_catalog."C",
    attempt_log text NOT NULL,
    error_message text,
    summary text,
    result text
);

CREATE TABLE onegate.job_types (
    id bigint NOT NULL,
    environment_id bigint NOT NULL,
    kind onegate.job_kind NOT NULL,
    name text NOT NULL
);

ALTER TABLE onegate.job_types ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME onegate.job_types_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE onegate.lane_flow (
    lane_id bigint NOT NULL,
    next_start_at timestamp with time zone,
    held_since timestamp with time zone
);

CREATE TABLE onegate.lanes (
    id bigint NOT NULL,
    installation_id bigint NOT NULL,
    type_id bigint NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    removed_at timestamp with time zone,
    own_spec jsonb,
    own_queue text
);

ALTER TABLE onegate.lanes ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME onegate.lanes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE onegate.migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);

CREATE TABLE onegate.portals (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    key text NOT NULL,
    name text NOT NULL,
    identity bytea
);

CREATE VIEW onegate.named_installations AS
 SELECT i.id,
    i.environment_id,
    i.portal_id,
    i.shard,
    i.active,
    i.approved_services,
    i.alert_target,
    i.concurrency,
    i.enqueue_per_second,
    i.max_pending,
    e.app,
    e.name AS env,
    e.paused AS environment_paused,
    p.key AS portal
   FROM ((onegate.installations i
     JOIN onegate.environments e ON ((e.id = i.environment_id)))
     JOIN onegate.portals p ON ((p.id = i.portal_id)));

CREATE VIEW onegate.named_lanes AS
 SELECT l.id,
    l.installation_id,
    l.type_id,
    l.paused,
    l.removed_at,
    l.own_spec,
    l.own_queue,
    t.kind,
    t.name,
    i.app,
    i.env,
    i.portal,
    i.shard,
    i.active,
    (i.active AND (NOT i.environment_paused) AND (NOT l.paused) AND (l.removed_at IS NULL)) AS delivers
   FROM ((onegate.lanes l
     JOIN onegate.job_types t ON ((t.id = l.type_id)))
     JOIN onegate.named_installations i ON ((i.id = l.installation_id)));

CREATE TABLE onegate.nodes (
    id bigint NOT NULL,
    name text NOT NULL,
    started_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    lease_until timestamp with time zone NOT NULL,
    leaving boolean NOT NULL,
    shards smallint[] DEFAULT '{}'::smallint[] NOT NULL
);

CREATE SEQUENCE onegate.order_batches
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE onegate.services (
    name text NOT NULL,
    url text NOT NULL,
    methods text[] NOT NULL,
    in_jobs boolean NOT NULL,
    secret bytea NOT NULL
);

CREATE TABLE onegate.settings (
    only_row boolean DEFAULT true NOT NULL,
    config_version bigint DEFAULT 0 NOT NULL,
    oldest_change bigint DEFAULT 1 NOT NULL,
    clock_offset_micros bigint DEFAULT 0 NOT NULL,
    key_check bytea,
    zone_data text,
    CONSTRAINT settings_only_row_check CHECK (only_row)
);

CREATE TABLE onegate.sign_ins (
    hash bytea NOT NULL,
    token_id uuid NOT NULL,
    is_link boolean NOT NULL,
    expires_at timestamp with time zone NOT NULL
);

CREATE TABLE onegate.tallies (
    environment_id bigint NOT NULL,
    installation_id bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    done bigint NOT NULL,
    retried bigint NOT NULL,
    failed bigint NOT NULL,
    total_lateness_seconds double precision NOT NULL,
    worst_lateness_seconds double precision NOT NULL,
    span_seconds integer NOT NULL
)
WITH (fillfactor='70');

CREATE TABLE onegate.wakeups (
    written_in xid8 DEFAULT pg_current_xact_id() NOT NULL,
    lane_id bigint NOT NULL,
    run_at timestamp with time zone,
    shard smallint NOT NULL,
    order_key text COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');

ALTER TABLE ONLY onegate.job_history ATTACH PARTITION onegate.job_history_20900301 FOR VALUES FROM ('2090-03-01 00:00:00+00') TO ('2090-03-02 00:00:00+00');

ALTER TABLE ONLY onegate.job_history ATTACH PARTITION onegate.job_history_20900302 FOR VALUES FROM ('2090-03-02 00:00:00+00') TO ('2090-03-03 00:00:00+00');

ALTER TABLE ONLY onegate.job_history ATTACH PARTITION onegate.job_history_20900303 FOR VALUES FROM ('2090-03-03 00:00:00+00') TO ('2090-03-04 00:00:00+00');

ALTER TABLE ONLY onegate.job_history ATTACH PARTITION onegate.job_history_20900304 FOR VALUES FROM ('2090-03-04 00:00:00+00') TO ('2090-03-05 00:00:00+00');

ALTER TABLE ONLY onegate.job_history ATTACH PARTITION onegate.job_history_20900305 FOR VALUES FROM ('2090-03-05 00:00:00+00') TO ('2090-03-06 00:00:00+00');

INSERT INTO onegate.audit OVERRIDING SYSTEM VALUE VALUES
	(4, '2090-03-01 00:00:00.009353+00', 'admin', 'clock.move', NULL, NULL, NULL, '{"mode":"run","to":"2090-03-01T00:00:00.009Z"}'),
	(5, '2090-03-01 00:00:00.019342+00', 'admin', 'environment.deploy', 'crm', 'live', NULL, '{"changes":{"added":[{"kind":"schedule","name":"daily"},{"kind":"schedule","name":"report"},{"kind":"queue","name":"legacy"},{"kind":"queue","name":"mail"},{"kind":"queue","name":"once"},{"kind":"queue","name":"work"}],"changed":[],"failedJobs":0,"removed":[]},"installedIn":["acme","globex"],"url":"http://127.0.0.1:36715","version":"1.0.0"}'),
	(6, '2090-03-01 00:00:00.051272+00', 'admin', 'environment.deploy', 'shop', 'live', NULL, '{"changes":{"added":[{"kind":"queue","name":"sync"}],"changed":[],"failedJobs":0,"removed":[]},"installedIn":["acme","initech"],"url":"http://127.0.0.1:36715","version":"2.0.0"}'),
	(7, '2090-03-01 00:00:00.080236+00', 'admin', 'environment.rotate', 'crm', 'live', NULL, '{"overlapSeconds":1,"revokeTokens":false}'),
	(8, '2090-03-01 00:00:00.09561+00', 'admin', 'service.put', NULL, NULL, NULL, '{"inJobs":true,"methods":["POST"],"name":"mail.send","url":"http://127.0.0.1:36715"}'),
	(9, '2090-03-01 00:00:00.105606+00', 'admin', 'portal.update', NULL, NULL, 'acme', '{"identitySet":true,"install":[],"name":"Acme"}'),
	(10, '2090-03-01 00:00:00.117232+00', 'admin', 'installation.update', 'crm', 'live', 'acme', '{"active":null,"addApprovals":null,"alertUrlSet":true,"app":"crm","approvedServices":[{"name":"mail.send","options":{"from":"crm"}}],"env":"live","hosts":["crm.example"],"limits":{"concurrency":16,"enqueuePerSecond":500,"maxPending":10000},"removeApprovals":null}'),
	(11, '2090-03-01 00:00:00.129072+00', 'admin', 'environment.update', 'shop', 'live', NULL, '{"alertUrlSet":true,"paused":null}'),
	(12, '2090-03-01 00:00:00.137303+00', 'admin', 'installation.update', 'shop', 'live', 'initech', '{"active":false,"addApprovals":null,"alertUrlSet":false,"app":"shop","approvedServices":null,"env":"live","hosts":null,"limits":null,"removeApprovals":null}'),
	(13, '2090-03-01 00:00:00.147572+00', 'admin', 'token.create', NULL, NULL, NULL, '{"app":null,"env":null,"id":"68d1c242-1f91-483b-9090-756ce139a30d","name":"operator","portal":null,"role":"operator"}'),
	(14, '2090-03-01 00:00:00.15158+00', 'admin', 'token.create', 'crm', NULL, NULL, '{"app":"crm","env":null,"id":"4ee83066-3c76-4c64-bf58-b5ed4c300df1","name":"write","portal":null,"role":"write"}'),
	(15, '2090-03-01 00:00:00.155631+00', 'admin', 'token.create', NULL, NULL, 'globex', '{"app":null,"env":null,"id":"d8176fb8-3d77-4afe-88c0-ab037489768b","name":"read","portal":"globex","role":"read"}'),
	(16, '2090-03-01 00:00:00.159984+00', 'admin', 'token.create', 'crm', 'live', 'acme', '{"app":"crm","env":"live","id":"8700e80d-a14e-4e8e-9a29-04585cba1ae7","name":"enqueue","portal":"acme","role":"enqueue"}'),
	(17, '2090-03-01 00:00:00.164169+00', 'admin', 'token.create', NULL, NULL, NULL, '{"app":null,"env":null,"id":"580c20fe-f665-4094-8ff6-f3a8e4083379","name":"revoked","portal":null,"role":"read"}'),
	(18, '2090-03-01 00:00:00.168021+00', 'admin', 'token.revoke', NULL, NULL, NULL, '{"app":null,"env":null,"id":"580c20fe-f665-4094-8ff6-f3a8e4083379","name":"revoked","portal":null,"role":"read"}'),
	(19, '2090-03-01 00:00:00.171427+00', 'admin', 'clock.move', NULL, NULL, NULL, '{"mode":"jump","to":"2090-03-01T07:00:00Z"}'),
	(20, '2090-03-01 07:00:00.001965+00', 'admin', 'clock.move', NULL, NULL, NULL, '{"mode":"run","to":"2090-03-01T07:00:00.001Z"}'),
	(21, '2090-03-01 07:00:00.055446+00', 'admin', 'job.cancel', 'crm', 'live', 'acme', '{"cancelled":true,"id":"01a2f542-6e8e-7266-8e92-2e59bfe702b8"}'),
	(22, '2090-03-01 07:00:00.060486+00', 'admin', 'schedule.run', 'crm', 'live', 'acme', '{"id":"01a2f542-6ea0-7774-aaad-069bb1321ad0","name":"daily"}'),
	(23, '2090-03-01 07:00:00.063051+00', 'admin', 'clock.move', NULL, NULL, NULL, '{"mode":"run","to":"2090-03-01T07:00:00.062Z"}'),
	(24, '2090-03-01 07:00:00.082677+00', 'admin', 'clock.move', NULL, NULL, NULL, '{"mode":"jump","to":"2090-03-02T07:00:00Z"}'),
	(25, '2090-03-02 07:00:00.00422+00', 'admin', 'clock.move', NULL, NULL, NULL, '{"mode":"run","to":"2090-03-02T07:00:00.003Z"}'),
	(26, '2090-03-02 07:00:00.022077+00', 'admin', 'job.cancel', 'crm', 'live', 'acme', '{"cancelled":true,"id":"01a2f542-6ec5-72c2-af1b-8370ce7eea7b"}'),
	(27, '2090-03-02 07:00:00.025479+00', 'admin', 'schedule.run', 'crm', 'live', 'acme', '{"id":"01a2f542-6ed0-7157-88df-8779af3d5771","name":"daily"}'),
	(28, '2090-03-02 07:00:00.027716+00', 'admin', 'clock.move', NULL, NULL, NULL, '{"mode":"run","to":"2090-03-02T07:00:00.027Z"}'),
	(29, '2090-03-02 07:00:00.034658+00', 'admin', 'environment.deploy', 'crm', 'live', NULL, '{"changes":{"added":[],"changed":[],"failedJobs":1,"removed":[{"kind":"queue","name":"legacy"}]},"installedIn":[],"url":"http://127.0.0.1:36715","version":"1.0.0"}'),
	(30, '2090-03-02 07:00:00.049323+00', 'admin', 'schedule.update', 'crm', 'live', 'acme', '{"name":"daily","set":{"cron":"30 20 * * *","timeZone":"Asia/Tokyo"}}'),
	(31, '2090-03-02 07:00:00.057918+00', 'admin', 'schedule.update', 'crm', 'live', 'globex', '{"name":"daily","set":{"enabled":false}}'),
	(32, '2090-03-02 07:00:00.065974+00', 'admin', 'schedule.create', 'crm', 'live', 'globex', '{"cron":"0 12 * * *","name":"export","queue":"work","timeZone":"UTC"}'),
	(33, '2090-03-02 07:00:00.074364+00', 'admin', 'schedule.run', 'crm', 'live', 'acme', '{"id":"01a2f542-6f01-7700-9d02-6b23a08fb284","name":"report"}'),
	(34, '2090-03-02 07:00:03.570677+00', 'admin', 'environment.update', 'shop', 'live', NULL, '{"alertUrlSet":false,"paused":true}'),
	(35, '2090-03-02 07:00:03.847391+00', 'admin', 'queue.pause', 'crm', 'live', 'acme', '{"name":"mail"}'),
	(36, '2090-03-02 07:00:03.902063+00', 'admin', 'schedule.run', 'crm', 'live', 'globex', '{"id":"01a2f542-7df4-734d-b721-b389dc35ff60","name":"report"}'),
	(37, '2090-03-02 07:00:03.927136+00', 'admin', 'environment.update', 'crm', 'live', NULL, '{"alertUrlSet":false,"paused":true}'),
	(38, '2090-03-02 07:00:04.091419+00', 'crm/live', 'job.cancel', 'crm', 'live', 'globex', '{"id" : "01a2f542-7deb-7782-85d5-191471267022", "cancelled" : true}');

INSERT INTO onegate.config_changes VALUES
	(1, '{}', '{}'),
	(2, '{}', '{f667c6f5-ca57-4fbd-800c-14946af87938}'),
	(3, '{1,2}', '{221ebc5a-9eea-496f-8abf-853a679baede}'),
	(4, '{3,4}', '{b95cab28-a3fc-49a0-bc8b-2208e83336c3}'),
	(5, '{1,2}', '{}'),
	(6, '{}', '{}'),
	(7, '{1,3}', '{}'),
	(8, '{1}', '{}'),
	(9, '{3,4}', '{}'),
	(10, '{4}', '{}'),
	(11, '{}', '{68d1c242-1f91-483b-9090-756ce139a30d}'),
	(12, '{}', '{4ee83066-3c76-4c64-bf58-b5ed4c300df1}'),
	(13, '{}', '{d8176fb8-3d77-4afe-88c0-ab037489768b}'),
	(14, '{}', '{8700e80d-a14e-4e8e-9a29-04585cba1ae7}'),
	(15, '{}', '{580c20fe-f665-4094-8ff6-f3a8e4083379}'),
	(16, '{}', '{580c20fe-f665-4094-8ff6-f3a8e4083379}'),
	(17, '{1,2}', '{}'),
	(18, '{1}', '{}'),
	(19, '{2}', '{}'),
	(20, '{2}', '{}'),
	(21, '{3,4}', '{}'),
	(22, '{1}', '{}'),
	(23, '{1,2}', '{}');

INSERT INTO onegate.environments OVERRIDING SYSTEM VALUE VALUES
	(1, 'crm', 'live', 'http://127.0.0.1:36715', '{"slug": "crm", "queues": [{"name": "work", "delivery": "at-least-once", "priority": 0, "services": ["mail.send"], "rateLimit": null, "maxRetries": 3, "concurrency": 8, "description": null, "circuitBreaker": true, "timeoutSeconds": 3600, "retryDelaySeconds": 3600}, {"name": "mail", "delivery": "at-least-once", "priority": 5, "services": ["mail.send"], "rateLimit": {"count": 10, "perSeconds": 1}, "maxRetries": 3, "concurrency": null, "description": null, "circuitBreaker": true, "timeoutSeconds": 600, "retryDelaySeconds": 30}, {"name": "once", "delivery": "at-most-once", "priority": 0, "services": ["mail.send"], "rateLimit": null, "maxRetries": 3, "concurrency": null, "description": null, "circuitBreaker": true, "timeoutSeconds": 3600, "retryDelaySeconds": 30}], "version": "1.0.0", "schedules": [{"cron": "0 6 * * *", "name": "daily", "dstGap": "skip", "catchUp": "skip", "handler": null, "delivery": "at-least-once", "services": ["mail.send"], "timeZone": "UTC", "maxRetries": 3, "description": null, "timeoutSeconds": 600, "retryDelaySeconds": 30}, {"cron": "0 0 1 7 *", "name": "report", "dstGap": "skip", "catchUp": "skip", "handler": null, "delivery": "at-least-once", "services": ["mail.send"], "timeZone": "Europe/Berlin", "maxRetries": 3, "description": null, "timeoutSeconds": 3600, "retryDelaySeconds": 30}], "actingSessions": "read", "defaultServices": ["mail.send"]}', '{"slug": "crm", "queues": [{"name": "work", "delivery": "at-least-once", "priority": 0, "services": ["mail.send"], "rateLimit": null, "maxRetries": 3, "concurrency": 8, "description": null, "circuitBreaker": true, "timeoutSeconds": 3600, "retryDelaySeconds": 3600}, {"name": "mail", "delivery": "at-least-once", "priority": 5, "services": ["mail.send"], "rateLimit": {"count": 10, "perSeconds": 1}, "maxRetries": 3, "concurrency": null, "description": null, "circuitBreaker": true, "timeoutSeconds": 600, "retryDelaySeconds": 30}, {"name": "once", "delivery": "at-most-once", "priority": 0, "services": ["mail.send"], "rateLimit": null, "maxRetries": 3, "concurrency": null, "description": null, "circuitBreaker": true, "timeoutSeconds": 3600, "retryDelaySeconds": 30}, {"name": "legacy", "delivery": "at-least-once", "priority": 0, "services": ["mail.send"], "rateLimit": null, "maxRetries": 3, "concurrency": null, "description": null, "circuitBreaker": true, "timeoutSeconds": 600, "retryDelaySeconds": 30}], "version": "1.0.0", "schedules": [{"cron": "0 6 * * *", "name": "daily", "dstGap": "skip", "catchUp": "skip", "handler": null, "delivery": "at-least-once", "services": ["mail.send"], "timeZone": "UTC", "maxRetries": 3, "description": null, "timeoutSeconds": 600, "retryDelaySeconds": 30}, {"cron": "0 0 1 7 *", "name": "report", "dstGap": "skip", "catchUp": "skip", "handler": null, "delivery": "at-least-once", "services": ["mail.send"], "timeZone": "Europe/Berlin", "maxRetries": 3, "description": null, "timeoutSeconds": 3600, "retryDelaySeconds": 30}], "actingSessions": "read", "defaultServices": ["mail.send"]}', '\x39575621c1edb6aa880cb2c3ec49ee43c6179700886018a107198624ef5e6b005271d779386f081573b4c456abb326cecca3de48173d6e2dd86e84f9b6326063e60d2f7a72f708c48a11a2183b3d3f8641b1f4f740cc95f15422e014825648def79f353674cfba79ca92f893b39b9878d959ba202c24093a12f3c9038475561d7436f4211cfffcb0351e6c95cf93ebad76060de10e56aaa7d38bd82e531b274ed2e04ff8d280ef7f6575a8b88947b6487bfd8b67e4772edc45eeb943a1c027a4fa8c26a62450cb812ec0e170200f99d28c2fc0aed752a3954558c13194717c4ce68703530d8e2de836c1cb41278f8ee22a8532389aedca3c85cd00635ed34d681c9135dbb27ac2209678ab01ce1b04dc5138ce7aac3c6d5961e9f93929f412be48b89a3385af1bfbfd0abe6db4a968c6b731a1f45f27a7ff94e6a210dc0c855647837f862ff4957a7b6ed9ca18e62797ed057ca0b0a26b9e5116722ca642d983b3f0047d6f4522a2549a7845d0c82484f1db93ee46932ab47bf48793d8e1ef477d4a7c4c68aa48df799ea0165ff7fbc145e23d8d223b3eccc2ae11beca335ea212211aa9c83b8d1d90affc695f39565c58ad095fce27045f0040d50ec908152166381678932d7500eb6e8cf7790bda14247bfff54b04829f87d71a447d8503990b6365d868be7368fd60553e92fb', NULL, true, '2090-03-02 07:00:00.034658+00', 3),
	(2, 'shop', 'live', 'http://127.0.0.1:36715', '{"slug": "shop", "queues": [{"name": "sync", "delivery": "at-least-once", "priority": 0, "services": [], "rateLimit": null, "maxRetries": 10, "concurrency": 1, "description": null, "circuitBreaker": true, "timeoutSeconds": 600, "retryDelaySeconds": 1}], "version": "2.0.0", "schedules": [], "actingSessions": "read", "defaultServices": []}', NULL, '\xb4b2961b09da28cd257055fe579686e3e443d0c2d5b21cfa2dfc7bc64e3674adc1790c593b44c3f8778307c119741ead4ac369e859e5f93e4d9ad3f4fc31c54f303de4c89a794726109879663036a1e7cbd23b1bd217001079b36a37c2f329d912bd7c7a96d50da8da52949335432a591bd191b81322a015e952a5edffd2889c1421761e422fe8d3e4c65739b640a94bdf523cf5decb0a865351cd31b32b2c729a74335660cc0e73d29f5097b4a4c27aa25d5c511063fbfdff6b843a64ef6be1c6c581934a796edee2951619e430bf97ce085a9883ee96be1b2042f145b6aadce64812c792900e4d691d84e986ede53ca39e469c23f0fc964ecc97f830770ce80e433bfa4acc552b0631c43a652a230f451fd2fc5eba34ed3138fb18c2c704ca11a0bf5062fd350e66de715012c84b82c0d0ff196046367616f9e06bb59ef0049b45f4e8148a28', '\xbb4cf057506282f4b98db305cc881ad67a61de29649c296066cc1e6e0fb3d71421ea0cb53f2fc28ea832c77fbbbcf69a0e2140665f421a71f50e635d6ea8451c472e2f77673ea8a10ef2fcff6daae60874eb5322716f0f93a8345666115b6fc25bb68e4500ab94781220c43d9df6881b036694356bd8767e0e32a155d26f2f5dd2836fb9fa3ba03680ecadd666bd482d1df3e87a1a5593d4384a42ba2e2bdde1f53a7f60cfe8e0242624446c78e21a4d280dd16296b0b9c84097f5d39022035bf7e627d553123b69902a0634ca84c025eef6a1a88ddf09a2dd75ceffef890f79e328295a4ac0ec', true, '2090-03-01 00:00:00.051272+00', 2);

INSERT INTO onegate.hosts VALUES
	('crm.example', 1);

INSERT INTO onegate.idempotency_keys VALUES
	(7, '2090-03-03 07:00:00.008244+00', '01a2f542-6ec0-7547-b697-f05071c67c93', 'day-2'),
	(7, '2090-03-03 07:00:03.944784+00', '01a2f542-7e20-72c6-87fd-61e448879cfb', 'pending');

INSERT INTO onegate.installations OVERRIDING SYSTEM VALUE VALUES
	(2, 1, '00b8310c-2752-49c4-8d2a-bad9ff1d7898', DEFAULT, true, '[]', NULL, 64, 5000, 1000000),
	(3, 2, '4d9905a7-cac5-4fbb-b2d8-9a64a5a9f6d6', DEFAULT, true, '[]', NULL, 64, 5000, 1000000),
	(1, 1, '4d9905a7-cac5-4fbb-b2d8-9a64a5a9f6d6', DEFAULT, true, '[{"name": "mail.send", "options": {"from": "crm"}}]', '\x7ad8650e0442ad41af2d41691049058b47e01e40316fd8a764d90b150e1c2fa2719bf6249eb7b348bddbb9a57d3cfc8bcc0bfa8aeb17f8200b3c77428a3458746248bde8f792b701a2ba2b9464c6734038d41c7f3fbac667ac7076a5fb176cc7a9b0e1ce2d537e52d21b6cedcd9ed48b9d62af5f2510238760eba97ab0d38d3905ae0a31f4466dbb3b95be94d417e8e93ea897a2fc871f2a866204169ef1b48b9654f736f7d8fe2f2238fa15a2f552e5a0e2a84394cd58427e301b95ab640c441bbb6ead3309cd393443372c88ccd33a7cbcc1a5cc7c8e437993626deb232ed8930146b44e', 16, 500, 10000),
	(4, 2, '674ffe20-5a9c-480a-8114-75665528029e', DEFAULT, false, '[]', NULL, 64, 5000, 1000000);

INSERT INTO onegate.job_history_20900301 VALUES
	('01a2f542-6e67-72d6-b2d1-00431e07a9a8', 5, 1, '2090-03-01 07:00:00.00183+00', '2090-03-01 06:00:00+00', '2090-03-01 06:00:00+00', '2090-03-01 07:00:00.00183+00', NULL, NULL, NULL, 'skipped', 'schedule', 0, 'null', NULL, NULL, NULL, NULL, '', 'the run at 2090-03-01T06:00:00Z was missed: no gateway was up, the schedule was paused, or an earlier run had not ended', NULL, NULL),
	('01a2f542-6e67-72d6-b2d1-004447bf645e', 9, 1, '2090-03-01 07:00:00.00183+00', '2090-03-01 06:00:00+00', '2090-03-01 06:00:00+00', '2090-03-01 07:00:00.00183+00', NULL, NULL, NULL, 'skipped', 'schedule', 0, 'null', NULL, NULL, NULL, NULL, '', 'the run at 2090-03-01T06:00:00Z was missed: no gateway was up, the schedule was paused, or an earlier run had not ended', NULL, NULL),
	('01a2f542-6e8e-7266-8e92-2e59bfe702b8', 2, 4, '2090-03-01 07:00:00.046849+00', '2090-03-01 08:00:00.041003+00', '2090-03-01 08:00:00.041003+00', '2090-03-01 07:00:00.041023+00', NULL, NULL, NULL, 'cancelled', 'enqueue', 0, 'null', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, '', NULL, NULL, NULL),
	('01a2f542-6e74-72a8-9fef-d06ab0fdeb65', 7, 3, '2090-03-01 07:00:00.03559+00', '2090-03-01 07:00:00.015345+00', '2090-03-01 07:00:00.015345+00', '2090-03-01 07:00:00.015364+00', '2090-03-01 07:00:00.027086+00', NULL, NULL, 'done', 'enqueue', 1, '{"day":1}', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, '{"attempt":1,"outcome":"done","httpStatus":200,"startedAt":"2090-03-01T07:00:00.027Z","durationMs":8,"logs":[{"level":"info","message":"handled"}]}
', NULL, 'summary', '{"rows":3}'),
	('01a2f542-6e83-711b-80c5-658582aa02db', 10, 3, '2090-03-01 07:00:00.063017+00', '2090-03-01 07:00:00.029971+00', '2090-03-01 07:00:00.029971+00', '2090-03-01 07:00:00.029994+00', '2090-03-01 07:00:00.030378+00', NULL, NULL, 'failed', 'enqueue', 1, '{"status":422}', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, '{"attempt":1,"outcome":"rejected","httpStatus":422,"startedAt":"2090-03-01T07:00:00.030Z","durationMs":8,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
', 'detail', 'summary', '{"rows":3}'),
	('01a2f542-6ea0-7774-aaad-069bb1321ad0', 9, 1, '2090-03-01 07:00:00.076607+00', '2090-03-01 07:00:00.059629+00', '2090-03-01 07:00:00.059629+00', '2090-03-01 07:00:00.059629+00', '2090-03-01 07:00:00.075599+00', 1, NULL, 'done', 'manual', 1, 'null', NULL, 'admin', NULL, NULL, '{"attempt":1,"outcome":"done","httpStatus":200,"startedAt":"2090-03-01T07:00:00.075Z","durationMs":0,"logs":[{"level":"info","message":"handled"}]}
', NULL, 'summary', '{"rows":3}');

INSERT INTO onegate.job_history_20900302 VALUES
	('01a2f542-6eb8-7636-b03f-db88d614658c', 5, 1, '2090-03-02 07:00:00.000059+00', '2090-03-02 06:00:00+00', '2090-03-02 06:00:00+00', '2090-03-02 07:00:00.000059+00', NULL, NULL, NULL, 'skipped', 'schedule', 0, 'null', NULL, NULL, NULL, NULL, '', 'the run at 2090-03-02T06:00:00Z was missed: no gateway was up, the schedule was paused, or an earlier run had not ended', NULL, NULL),
	('01a2f542-6eb8-7636-b03f-db898cb633e8', 9, 1, '2090-03-02 07:00:00.000059+00', '2090-03-02 06:00:00+00', '2090-03-02 06:00:00+00', '2090-03-02 07:00:00.000059+00', NULL, NULL, NULL, 'skipped', 'schedule', 0, 'null', NULL, NULL, NULL, NULL, '', 'the run at 2090-03-02T06:00:00Z was missed: no gateway was up, the schedule was paused, or an earlier run had not ended', NULL, NULL),
	('01a2f542-6ec0-7547-b697-f05071c67c93', 7, 3, '2090-03-02 07:00:00.009867+00', '2090-03-02 07:00:00.008222+00', '2090-03-02 07:00:00.008222+00', '2090-03-02 07:00:00.008244+00', '2090-03-02 07:00:00.00884+00', NULL, NULL, 'done', 'enqueue', 1, '{"day":2}', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, '{"attempt":1,"outcome":"done","httpStatus":200,"startedAt":"2090-03-02T07:00:00.008Z","durationMs":0,"logs":[{"level":"info","message":"handled"}]}
', NULL, 'summary', '{"rows":3}'),
	('01a2f542-6ec3-70f2-8bc8-b1aed775b6c9', 10, 3, '2090-03-02 07:00:00.014012+00', '2090-03-02 07:00:00.011748+00', '2090-03-02 07:00:00.011748+00', '2090-03-02 07:00:00.011764+00', '2090-03-02 07:00:00.012166+00', NULL, NULL, 'failed', 'enqueue', 1, '{"status":422}', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, '{"attempt":1,"outcome":"rejected","httpStatus":422,"startedAt":"2090-03-02T07:00:00.012Z","durationMs":1,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
', 'detail', 'summary', '{"rows":3}'),
	('01a2f542-6ec5-72c2-af1b-8370ce7eea7b', 2, 4, '2090-03-02 07:00:00.018153+00', '2090-03-02 08:00:00.013167+00', '2090-03-02 08:00:00.013167+00', '2090-03-02 07:00:00.013213+00', NULL, NULL, NULL, 'cancelled', 'enqueue', 0, 'null', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, '', NULL, NULL, NULL),
	('01a2f542-6ed0-7157-88df-8779af3d5771', 9, 1, '2090-03-02 07:00:00.029757+00', '2090-03-02 07:00:00.024708+00', '2090-03-02 07:00:00.024708+00', '2090-03-02 07:00:00.024708+00', '2090-03-02 07:00:00.027759+00', 2, NULL, 'done', 'manual', 1, 'null', NULL, 'admin', NULL, NULL, '{"attempt":1,"outcome":"done","httpStatus":200,"startedAt":"2090-03-02T07:00:00.027Z","durationMs":1,"logs":[{"level":"info","message":"handled"}]}
', NULL, 'summary', '{"rows":3}'),
	('01a2f542-6ed9-7203-bb42-e04afeab2f54', 6, 6, '2090-03-02 07:00:00.034659+00', '2090-03-02 08:00:00.032997+00', '2090-03-02 08:00:00.032997+00', '2090-03-02 07:00:00.033059+00', NULL, NULL, NULL, 'failed', 'enqueue', 0, 'null', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, '', 'its queue or schedule was removed; declare that again to replay the job', NULL, NULL),
	('01a2f542-7deb-7782-85d5-191471267022', 10, 3, '2090-03-02 07:00:04.09142+00', '2090-03-02 08:00:03.891184+00', '2090-03-02 08:00:03.891184+00', '2090-03-02 07:00:03.891199+00', NULL, NULL, 4194305, 'cancelled', 'enqueue', 0, 'null', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', 'b', '', NULL, NULL, NULL);

INSERT INTO onegate.job_types OVERRIDING SYSTEM VALUE VALUES
	(6, 1, 'queue', 'legacy'),
	(7, 2, 'queue', 'sync'),
	(1, 1, 'schedule', 'daily'),
	(2, 1, 'schedule', 'report'),
	(3, 1, 'queue', 'work'),
	(4, 1, 'queue', 'mail'),
	(5, 1, 'queue', 'once'),
	(13, 1, 'schedule', 'export');

INSERT INTO onegate.jobs VALUES
	('01a2f542-6fb8-7586-ae2b-912eeda3cbb0', 14, '2090-03-02 07:00:07.741727+00', '2090-03-02 07:00:00.256521+00', '2090-03-02 07:00:00.256568+00', NULL, NULL, NULL, '2090-03-02 07:00:03.372346+00', NULL, NULL, 'enqueue', 3, 3, 0, false, '{"status":503}', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, NULL, NULL, '{"attempt":1,"outcome":"error","httpStatus":503,"startedAt":"2090-03-02T07:00:00.283Z","durationMs":0,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
{"attempt":2,"outcome":"error","httpStatus":503,"startedAt":"2090-03-02T07:00:01.301Z","durationMs":0,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
{"attempt":3,"outcome":"error","httpStatus":503,"startedAt":"2090-03-02T07:00:03.372Z","durationMs":0,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
', 'detail', 'summary', '{"rows":3}'),
	('01a2f542-6f01-7700-9d02-6b23a08fb284', 8, '2090-03-02 08:00:00.076469+00', '2090-03-02 07:00:00.073878+00', '2090-03-02 07:00:00.073878+00', NULL, NULL, NULL, '2090-03-02 07:00:00.076469+00', 1, NULL, 'manual', 1, 0, 1, false, '"hang"', NULL, 'admin', NULL, NULL, NULL, NULL, '{"attempt":1,"outcome":"interrupted","httpStatus":null,"startedAt":"2090-03-02T07:00:00.076Z","durationMs":5,"logs":[],"errorMessage":"the gateway stopped before the app had answered"}
', 'the gateway stopped before the app had answered', NULL, NULL),
	('01a2f542-6fb7-7007-9d23-9b495ed64f41', 14, '2090-03-02 07:00:03.548049+00', '2090-03-02 07:00:00.254953+00', '2090-03-02 07:00:00.255008+00', NULL, NULL, NULL, '2090-03-02 07:00:01.359354+00', NULL, NULL, 'enqueue', 2, 2, 0, false, '{"status":503}', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, NULL, NULL, '{"attempt":1,"outcome":"error","httpStatus":503,"startedAt":"2090-03-02T07:00:00.281Z","durationMs":1,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
{"attempt":2,"outcome":"error","httpStatus":503,"startedAt":"2090-03-02T07:00:01.359Z","durationMs":0,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
', 'detail', 'summary', '{"rows":3}'),
	('01a2f542-6fba-722b-888d-446e11a1923e', 14, '2090-03-02 07:00:07.624701+00', '2090-03-02 07:00:00.258564+00', '2090-03-02 07:00:00.258611+00', NULL, NULL, NULL, '2090-03-02 07:00:03.472387+00', NULL, NULL, 'enqueue', 3, 3, 0, false, '{"status":503}', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, NULL, NULL, '{"attempt":1,"outcome":"error","httpStatus":503,"startedAt":"2090-03-02T07:00:00.284Z","durationMs":0,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
{"attempt":2,"outcome":"error","httpStatus":503,"startedAt":"2090-03-02T07:00:01.352Z","durationMs":0,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
{"attempt":3,"outcome":"error","httpStatus":503,"startedAt":"2090-03-02T07:00:03.472Z","durationMs":0,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
', 'detail', 'summary', '{"rows":3}'),
	('01a2f542-6fb5-7283-bf62-d83e352b3033', 14, '2090-03-02 07:00:07.573768+00', '2090-03-02 07:00:00.253277+00', '2090-03-02 07:00:00.253325+00', NULL, NULL, NULL, '2090-03-02 07:00:03.37122+00', NULL, NULL, 'enqueue', 3, 3, 0, false, '{"status":503}', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, NULL, NULL, '{"attempt":1,"outcome":"error","httpStatus":503,"startedAt":"2090-03-02T07:00:00.258Z","durationMs":3,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
{"attempt":2,"outcome":"error","httpStatus":503,"startedAt":"2090-03-02T07:00:01.336Z","durationMs":0,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
{"attempt":3,"outcome":"error","httpStatus":503,"startedAt":"2090-03-02T07:00:03.371Z","durationMs":0,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
', 'detail', 'summary', '{"rows":3}'),
	('01a2f542-6fae-7734-a26b-64364000c3ef', 14, '2090-03-02 07:00:07.57975+00', '2090-03-02 07:00:00.246146+00', '2090-03-02 07:00:00.246749+00', NULL, NULL, NULL, '2090-03-02 07:00:03.383313+00', NULL, NULL, 'enqueue', 3, 3, 0, false, '{"status":503}', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, NULL, NULL, '{"attempt":1,"outcome":"error","httpStatus":503,"startedAt":"2090-03-02T07:00:00.247Z","durationMs":1,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
{"attempt":2,"outcome":"error","httpStatus":503,"startedAt":"2090-03-02T07:00:01.299Z","durationMs":0,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
{"attempt":3,"outcome":"error","httpStatus":503,"startedAt":"2090-03-02T07:00:03.383Z","durationMs":0,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
', 'detail', 'summary', '{"rows":3}'),
	('01a2f542-6f9f-7699-95c5-9709e734faa6', 14, '2090-03-02 07:00:07.465731+00', '2090-03-02 07:00:00.231464+00', '2090-03-02 07:00:00.231535+00', NULL, NULL, NULL, '2090-03-02 07:00:03.399299+00', NULL, NULL, 'enqueue', 3, 3, 0, false, '{"status":503}', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, NULL, NULL, '{"attempt":1,"outcome":"error","httpStatus":503,"startedAt":"2090-03-02T07:00:00.242Z","durationMs":3,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
{"attempt":2,"outcome":"error","httpStatus":503,"startedAt":"2090-03-02T07:00:01.327Z","durationMs":0,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
{"attempt":3,"outcome":"error","httpStatus":503,"startedAt":"2090-03-02T07:00:03.399Z","durationMs":0,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
', 'detail', 'summary', '{"rows":3}'),
	('01a2f542-6fb2-741c-930e-ed9f4b40b58d', 14, '2090-03-02 07:00:07.799184+00', '2090-03-02 07:00:00.250423+00', '2090-03-02 07:00:00.250478+00', NULL, NULL, NULL, '2090-03-02 07:00:03.460033+00', NULL, NULL, 'enqueue', 3, 3, 0, false, '{"status":503}', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, NULL, NULL, '{"attempt":1,"outcome":"error","httpStatus":503,"startedAt":"2090-03-02T07:00:00.250Z","durationMs":0,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
{"attempt":2,"outcome":"error","httpStatus":503,"startedAt":"2090-03-02T07:00:01.317Z","durationMs":0,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
{"attempt":3,"outcome":"error","httpStatus":503,"startedAt":"2090-03-02T07:00:03.460Z","durationMs":1,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
', 'detail', 'summary', '{"rows":3}'),
	('01a2f542-7da4-774e-a699-6163889060be', 7, '2090-03-02 08:00:03.831755+00', '2090-03-02 07:00:03.820593+00', '2090-03-02 07:00:03.820679+00', NULL, NULL, NULL, '2090-03-02 07:00:03.82163+00', NULL, NULL, 'enqueue', 1, 1, 0, false, '{"status":500}', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, NULL, NULL, '{"attempt":1,"outcome":"error","httpStatus":500,"startedAt":"2090-03-02T07:00:03.821Z","durationMs":10,"logs":[{"level":"info","message":"handled"}],"errorMessage":"detail"}
', 'detail', 'summary', '{"rows":3}'),
	('01a2f542-7db4-7735-82de-6a79a8fc37e6', 10, '2090-03-02 10:00:00+00', '2090-03-02 10:00:00+00', '2090-03-02 07:00:03.836591+00', NULL, NULL, NULL, NULL, NULL, NULL, 'enqueue', 0, 0, 0, false, 'null', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, NULL, NULL, '', NULL, NULL, NULL),
	('01a2f542-7db7-74e6-ae16-c1c54e1a4526', 7, '2090-03-02 09:00:03.83939+00', '2090-03-02 09:00:03.83939+00', '2090-03-02 07:00:03.839407+00', NULL, NULL, NULL, NULL, NULL, NULL, 'enqueue', 0, 0, 0, false, '"first"', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', 'd', NULL, NULL, '', NULL, NULL, NULL),
	('01a2f542-7dcf-77d3-a230-f07bdfdee624', 2, '2090-03-02 07:00:03.863783+00', '2090-03-02 07:00:03.863783+00', '2090-03-02 07:00:03.863828+00', NULL, NULL, NULL, NULL, NULL, NULL, 'enqueue', 0, 0, 0, false, 'null', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, NULL, NULL, '', NULL, NULL, NULL),
	('01a2f542-7dd4-744c-8bcc-2869632473da', 7, '2090-03-02 07:00:03.868697+00', '2090-03-02 07:00:03.868697+00', '2090-03-02 07:00:03.868718+00', -816405213676817708, 4237810409600320469, '2090-03-02 07:00:03.869221+00', NULL, NULL, NULL, 'enqueue', 0, 0, 0, false, '"hang"', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, 'claimed', NULL, '', NULL, NULL, NULL),
	('01a2f542-7dde-73e1-9e65-ebc84438eea6', 4, '2090-03-02 07:00:03.878888+00', '2090-03-02 07:00:03.878888+00', '2090-03-02 07:00:03.878913+00', -7215096637118327728, 4237810409600320469, '2090-03-02 07:00:03.878913+00', NULL, NULL, NULL, 'enqueue', 0, 0, 0, false, '"hang"', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, NULL, NULL, '', NULL, NULL, NULL),
	('01a2f542-7de1-74b4-811b-1a4f042f1310', 7, '2090-03-02 07:00:03.881234+00', '2090-03-02 07:00:03.881234+00', '2090-03-02 07:00:03.881248+00', 6824959648752306116, 4237810409600320469, '2090-03-02 07:00:03.8851+00', NULL, NULL, 1048577, 'enqueue', 0, 0, 0, false, '"hang"', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, NULL, 'a', '', NULL, NULL, NULL),
	('01a2f542-7de5-7722-9ee0-578c20c3cf9b', 7, '2090-03-02 07:00:03.88529+00', '2090-03-02 07:00:03.88529+00', '2090-03-02 07:00:03.885305+00', NULL, NULL, NULL, NULL, NULL, 2097153, 'enqueue', 0, 0, 0, true, 'null', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, NULL, 'a', '', NULL, NULL, NULL),
	('01a2f542-7de7-7579-9560-647be7ef5eff', 7, '2090-03-02 07:00:03.88779+00', '2090-03-02 07:00:03.88779+00', '2090-03-02 07:00:03.887862+00', NULL, NULL, NULL, NULL, NULL, 3145729, 'enqueue', 0, 0, 0, true, 'null', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, NULL, 'a', '', NULL, NULL, NULL),
	('01a2f542-7ded-779c-9529-a41987150204', 10, '2090-03-02 07:00:03.893462+00', '2090-03-02 07:00:03.893462+00', '2090-03-02 07:00:03.893538+00', NULL, NULL, NULL, NULL, NULL, 5242881, 'enqueue', 0, 0, 0, true, 'null', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, NULL, 'b', '', NULL, NULL, NULL),
	('01a2f542-7df3-74bb-8593-93068665985e', 10, '2090-03-02 07:00:03.899094+00', '2090-03-02 07:00:03.899094+00', '2090-03-02 07:00:03.899111+00', NULL, NULL, NULL, NULL, NULL, 6291457, 'enqueue', 0, 0, 0, true, 'null', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, NULL, 'b', '', NULL, NULL, NULL),
	('01a2f542-7df4-734d-b721-b389dc35ff60', 1, '2090-03-02 07:00:03.90082+00', '2090-03-02 07:00:03.90082+00', '2090-03-02 07:00:03.90082+00', 9015303392571241772, 4237810409600320469, '2090-03-02 07:00:03.906293+00', NULL, 1, NULL, 'manual', 0, 0, 0, false, '"hang"', NULL, 'admin', NULL, NULL, NULL, NULL, '', NULL, NULL, NULL),
	('01a2f542-7e20-72c6-87fd-61e448879cfb', 7, '2090-03-02 07:00:03.944761+00', '2090-03-02 07:00:03.944761+00', '2090-03-02 07:00:03.944784+00', NULL, NULL, NULL, NULL, NULL, NULL, 'enqueue', 0, 0, 0, false, '{"z":3889108265204450030, "a":"\u0000 ş"}', NULL, 'admin', '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01', NULL, NULL, NULL, '', NULL, NULL, NULL),
	('01a2f542-7f04-7927-9024-e60d55c0cd11', 10, '2090-03-02 07:00:04.169941+00', '2090-03-02 07:00:04.169941+00', '2090-03-02 07:00:04.169941+00', NULL, NULL, NULL, NULL, NULL, NULL, 'enqueue', 0, 0, 0, false, '"sql"', NULL, 'crm/live', NULL, NULL, NULL, NULL, '', NULL, NULL, NULL);

INSERT INTO onegate.lane_flow VALUES
	(14, NULL, '2090-03-02 07:00:03.4737+00');

INSERT INTO onegate.lanes OVERRIDING SYSTEM VALUE VALUES
	(1, 2, 2, false, NULL, NULL, NULL),
	(3, 2, 4, false, NULL, NULL, NULL),
	(4, 1, 5, false, NULL, NULL, NULL),
	(5, 2, 1, false, NULL, NULL, NULL),
	(7, 1, 3, false, NULL, NULL, NULL),
	(8, 1, 2, false, NULL, NULL, NULL),
	(9, 1, 1, false, NULL, NULL, NULL),
	(10, 2, 3, false, NULL, NULL, NULL),
	(11, 2, 5, false, NULL, NULL, NULL),
	(13, 4, 7, false, NULL, NULL, NULL),
	(14, 3, 7, false, NULL, NULL, NULL),
	(6, 1, 6, false, '2090-03-02 07:00:00.034658+00', NULL, NULL),
	(12, 2, 6, false, '2090-03-02 07:00:00.034658+00', NULL, NULL),
	(15, 2, 13, false, NULL, '{"cron": "0 12 * * *", "name": "export", "dstGap": "skip", "catchUp": "skip", "handler": null, "delivery": "at-least-once", "services": ["mail.send"], "timeZone": "UTC", "maxRetries": 3, "description": null, "timeoutSeconds": 600, "retryDelaySeconds": 30}', 'work'),
	(2, 1, 4, true, NULL, NULL, NULL);

INSERT INTO onegate.migrations VALUES
	(1, 'configuration', '2027-01-08 12:25:00.914753+00', true, '\x885f72bb0791d20424a738d7de5da0ee69a74720a2879e4a0f49e5fce29b04c80cd506d81e395754710d1a41c33fae61', 18073420),
	(2, 'jobs', '2027-01-08 12:25:00.914753+00', true, '\x5a6211ad581db3de3144814253e329b677a9feae0347b850bbe8521b18ea5f8a78fe2308b083e186ff790d026be5739d', 10537981),
	(3, 'cluster', '2027-01-08 12:25:00.914753+00', true, '\xb7417af556cf8b65dfb37e881d1efd88caa1890cf83aedb20e3185e86656b695295dd7e1fdba28b305468f334973de24', 3170786),
	(4, 'enqueue', '2027-01-08 12:25:00.914753+00', true, '\xa6fb944c368da0a54c03a1e669ea05ef6947a1e33699f044981dd2825165f6e853368f096fe794566a92427e49939ceb', 3198097),
	(5, 'claim', '2027-01-08 12:25:00.914753+00', true, '\xa643197ee9a9e7f4f630cd8fc8bc4644b7c352813212689cac8571b34cfc56cebdebd1c00425f41a17937dea21dfc157', 1124689),
	(6, 'finish', '2027-01-08 12:25:00.914753+00', true, '\x2ce5bad3fd1123ebec829bbe8ebd5b141122dceffc508501539485eb802c2d16279ea9738a3b6b481e0300790c31f602', 1651998),
	(7, 'schedules', '2027-01-08 12:25:00.914753+00', true, '\xf8b5a5def1deefeee5d298c2453dbd7538ddfde6ad5e9c7468180fb8b3f8490f1ed5376a91a65562059fa95d8e9caff9', 667903),
	(8, 'app functions', '2027-01-08 12:25:00.914753+00', true, '\x77021cba4ff96197117c08fb3b7b825076ec5f80462810aed1b0494866eecc1c570326ed7d6f38f53fb769082cd30d1e', 1348880),
	(9, 'listing and replay', '2027-01-08 12:25:00.914753+00', true, '\x71ac6ae5f6e4cbdecd3bf60332a0b91eca3b3c58f5c03dbfa6899dd01da9953cb88c95ce1e4c453b21b87bd63ac05c57', 500759),
	(10, 'function settings', '2027-01-08 12:25:00.914753+00', true, '\x861478017e596b58a709681f508ab237ce1f7d15055d2b5a2d3c0b8fc8c1f0e4dd475fd8a62d6eb8cfb1169a6e7d4052', 3024843),
	(11, 'dashboard', '2027-01-08 12:25:00.914753+00', true, '\x1742b3d3389fd656897efc46fe6f9b2bc2039b465ae40f022f0a20488c22e1b6ffd6588efc669662fad6c226cced1aa1', 2542057);

INSERT INTO onegate.nodes VALUES
	(4237810409600320469, 'killed gateway', '2027-01-08 12:25:01.535651+00', '2027-01-08 12:25:14.547106+00', false, '{0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,32,33,34,35,36,37,38,39,40,41,42,43,44,45,46,47,48,49,50,51,52,53,54,55,56,57,58,59,60,61,62,63,64,65,66,67,68,69,70,71,72,73,74,75,76,77,78,79,80,81,82,83,84,85,86,87,88,89,90,91,92,93,94,95,96,97,98,99,100,101,102,103,104,105,106,107,108,109,110,111,112,113,114,115,116,117,118,119,120,121,122,123,124,125,126,127,128,129,130,131,132,133,134,135,136,137,138,139,140,141,142,143,144,145,146,147,148,149,150,151,152,153,154,155,156,157,158,159,160,161,162,163,164,165,166,167,168,169,170,171,172,173,174,175,176,177,178,179,180,181,182,183,184,185,186,187,188,189,190,191,192,193,194,195,196,197,198,199,200,201,202,203,204,205,206,207,208,209,210,211,212,213,214,215,216,217,218,219,220,221,222,223,224,225,226,227,228,229,230,231,232,233,234,235,236,237,238,239,240,241,242,243,244,245,246,247,248,249,250,251,252,253,254,255}');

INSERT INTO onegate.portals VALUES
	('00b8310c-2752-49c4-8d2a-bad9ff1d7898', 'globex', 'globex', NULL),
	('674ffe20-5a9c-480a-8114-75665528029e', 'initech', 'initech', NULL),
	('4d9905a7-cac5-4fbb-b2d8-9a64a5a9f6d6', 'acme', 'Acme', '\x11db24a22b890d3acd1287719fbe845b117513f937ddb96a1fb427d5b85d8a4bd4b9a8f8c7e3a20e9b79b382744ffd879aead118463931c4f2c1d3a63cb8961c67c89a9deb5d8480b639df668d6fc1140563a8322f7fa2826ed9bd2b4d1e4f8249a59f2d069aadedcac58f8578241e41d5e6469fdb3fd92381ae44cfacaf081b23dbeb285d50804371f1dcb186134083b5a5799ff575c1f34c40874025469525d7f9a51de485cb83752b593807564128433643de6c84e2222126c7fcb34cc958');

INSERT INTO onegate.schedules VALUES
	(1, 58, '0 0 1 7 *', 'Europe/Berlin', false, false, NULL, NULL, 'null', true, true, '2090-06-30 22:00:00+00', 1, '2090-03-01 00:00:00.019342+00', 1, '01a2f542-7df4-734d-b721-b389dc35ff60', NULL, NULL, NULL, 0, DEFAULT),
	(5, 58, '0 6 * * *', 'UTC', false, false, NULL, NULL, 'null', false, true, NULL, 4, '2090-03-02 07:00:00.000059+00', 0, NULL, NULL, NULL, 'skipped', 0, DEFAULT),
	(8, 157, '0 0 1 7 *', 'Europe/Berlin', false, false, NULL, NULL, 'null', true, true, '2090-06-30 22:00:00+00', 1, '2090-03-01 00:00:00.019342+00', 1, NULL, '2090-03-02 08:00:00.076469+00', '2090-03-02 07:00:00.076469+00', 'pending', 0, DEFAULT),
	(9, 157, '30 20 * * *', 'Asia/Tokyo', false, false, '30 20 * * *', 'Asia/Tokyo', 'null', true, true, '2090-03-02 11:30:00+00', 4, '2090-03-02 07:00:00.049323+00', 2, NULL, NULL, '2090-03-02 07:00:00.027759+00', 'done', 0, DEFAULT),
	(15, 58, '0 12 * * *', 'UTC', false, false, NULL, NULL, '[7]', true, true, '2090-03-02 12:00:00+00', 2, '2090-03-02 07:00:00.065974+00', 0, NULL, NULL, NULL, NULL, 0, DEFAULT);

INSERT INTO onegate.services VALUES
	('mail.send', 'http://127.0.0.1:36715', '{POST}', true, '\xe30b01d1857dfdec9d17562ef8c2810b34dd132ab9fe02c7256e0aecca5a8cd5c682ad98b6d1644d4a20249e17779f439ed64d2fd1708944bd68c6e9f51780df9da397bd67df99cc9de0270085e36cf710dfa1ac454fdfcd17160e319a1d99c6fc362a370b82053a95e1e8213629f029c9fe3c5ce34cd1d5041c0d295a77d768e3b5c9c6e41af4b0a93ebcd2318efd83ea5cb5e2831f8977bafe66');

INSERT INTO onegate.settings VALUES
	(true, 23, 1, 1992710098631973, '\x4c1f7b14bbd372fe405259744fe856df377508acddcac78f82b9009604836335bb66483651b7d31564e8ccaa', '2026f');

INSERT INTO onegate.sign_ins VALUES
	('\x9281a2069d378afcc634ce5e4d9499e4979ab7ee33e1b8ba08bd6ddf12c50755', 'f667c6f5-ca57-4fbd-800c-14946af87938', true, '2027-01-08 13:25:01.074152+00'),
	('\x942f6617c31f65086b3fbf07ba79d1f22929ab1a7febf9fc1047edb109d0ecae', 'f667c6f5-ca57-4fbd-800c-14946af87938', true, '2027-01-08 13:25:01.57275+00');

INSERT INTO onegate.tallies VALUES
	(0, 0, '2090-03-01 07:00:00+00', 2, 0, 1, 0.028118445000000002, 0.015970846, 3600),
	(1, 0, '2090-03-02 07:00:00+00', 2, 1, 1, 0.006679012000000001, 0.00305118, 60),
	(1, 0, '2090-03-01 07:00:00+00', 2, 0, 1, 0.028118445000000002, 0.015970846, 3600),
	(1, 0, '2090-03-02 07:00:00+00', 2, 1, 1, 0.006679012000000001, 0.00305118, 3600),
	(1, 1, '2090-03-02 07:00:00+00', 2, 1, 0, 0.006260998, 0.00305118, 60),
	(1, 1, '2090-03-01 07:00:00+00', 2, 0, 0, 0.027711782, 0.015970846, 3600),
	(1, 1, '2090-03-02 07:00:00+00', 2, 1, 0, 0.006260998, 0.00305118, 3600),
	(1, 2, '2090-03-02 07:00:00+00', 0, 0, 1, 0.000418014, 0.000418014, 60),
	(1, 2, '2090-03-01 07:00:00+00', 0, 0, 1, 0.000406663, 0.000406663, 3600),
	(1, 2, '2090-03-02 07:00:00+00', 0, 0, 1, 0.000418014, 0.000418014, 3600),
	(0, 0, '2090-03-02 07:00:00+00', 2, 15, 1, 0.11536463100000001, 0.027339228, 60),
	(0, 0, '2090-03-02 07:00:00+00', 2, 15, 1, 0.11536463100000001, 0.027339228, 3600),
	(2, 0, '2090-03-02 07:00:00+00', 0, 14, 0, 0.10868561900000001, 0.027339228, 60),
	(2, 0, '2090-03-02 07:00:00+00', 0, 14, 0, 0.10868561900000001, 0.027339228, 3600),
	(2, 3, '2090-03-02 07:00:00+00', 0, 14, 0, 0.10868561900000001, 0.027339228, 60),
	(2, 3, '2090-03-02 07:00:00+00', 0, 14, 0, 0.10868561900000001, 0.027339228, 3600);

INSERT INTO onegate.tokens VALUES
	('f667c6f5-ca57-4fbd-800c-14946af87938', '\xb4275b247fbb242fe6c9ec880379e8bb22b11e4564a64505243b3b48d8bab9d8', 'admin', 'operator', NULL, NULL, NULL, true, '2027-01-08 12:25:01.028883+00'),
	('221ebc5a-9eea-496f-8abf-853a679baede', '\x475e7d68cfb0280da3ca8c9a8f15bb14394dc7e1c501ff6d17a3041a41ab2d5a', 'crm/live', 'enqueue', 'crm', 'live', NULL, false, '2090-03-01 00:00:00.019342+00'),
	('b95cab28-a3fc-49a0-bc8b-2208e83336c3', '\x141b2a9df21f0d2cf17dd338a217a63c62b238fadf1c1ac6e70f67e275507acf', 'shop/live', 'enqueue', 'shop', 'live', NULL, false, '2090-03-01 00:00:00.051272+00'),
	('68d1c242-1f91-483b-9090-756ce139a30d', '\x2fe7a46a070ebae11005e6affce599f1666516d35f1039bec5f147f37d4d4ce2', 'operator', 'operator', NULL, NULL, NULL, false, '2090-03-01 00:00:00.147572+00'),
	('4ee83066-3c76-4c64-bf58-b5ed4c300df1', '\x8997943fa8b7f81ade1ee8bfc8a9d529a6031967c02715d5a0184788959f5c05', 'write', 'write', 'crm', NULL, NULL, false, '2090-03-01 00:00:00.15158+00'),
	('d8176fb8-3d77-4afe-88c0-ab037489768b', '\xcbb47921d2b4b45a630666a33d7e08dd6747a15452f664164ec821816ed70eea', 'read', 'read', NULL, NULL, 'globex', false, '2090-03-01 00:00:00.155631+00'),
	('8700e80d-a14e-4e8e-9a29-04585cba1ae7', '\xcf2451bd70345a06fde6194b3d4296ec4aa7cd13a26e97a89cd00978c1ec8de4', 'enqueue', 'enqueue', 'crm', 'live', 'acme', false, '2090-03-01 00:00:00.159984+00');

INSERT INTO onegate.wakeups VALUES
	('944', 10, NULL, 58, 'b'),
	('945', 10, '2090-03-02 07:00:04.169941+00', 58, NULL);

SELECT pg_catalog.setval('onegate.audit_id_seq', 38, true);

SELECT pg_catalog.setval('onegate.environments_id_seq', 7, true);

SELECT pg_catalog.setval('onegate.installations_id_seq', 6, true);

SELECT pg_catalog.setval('onegate.job_types_id_seq', 13, true);

SELECT pg_catalog.setval('onegate.lanes_id_seq', 15, true);

SELECT pg_catalog.setval('onegate.order_batches', 6, true);

ALTER TABLE ONLY onegate.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (id);

ALTER TABLE ONLY onegate.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);

ALTER TABLE ONLY onegate.config_changes
    ADD CONSTRAINT config_changes_pkey PRIMARY KEY (version);

ALTER TABLE ONLY onegate.environments
    ADD CONSTRAINT environments_app_name_key UNIQUE (app, name);

ALTER TABLE ONLY onegate.environments
    ADD CONSTRAINT environments_pkey PRIMARY KEY (id);

ALTER TABLE ONLY onegate.hosts
    ADD CONSTRAINT hosts_pkey PRIMARY KEY (host);

ALTER TABLE ONLY onegate.idempotency_keys
    ADD CONSTRAINT idempotency_keys_pkey PRIMARY KEY (lane_id, key);

ALTER TABLE ONLY onegate.installations
    ADD CONSTRAINT installations_environment_id_portal_id_key UNIQUE (environment_id, portal_id);

ALTER TABLE ONLY onegate.installations
    ADD CONSTRAINT installations_pkey PRIMARY KEY (id);

ALTER TABLE ONLY onegate.job_types
    ADD CONSTRAINT job_types_environment_id_kind_name_key UNIQUE (environment_id, kind, name);

ALTER TABLE ONLY onegate.job_types
    ADD CONSTRAINT job_types_pkey PRIMARY KEY (id);

ALTER TABLE ONLY onegate.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);

ALTER TABLE ONLY onegate.lane_flow
    ADD CONSTRAINT lane_flow_pkey PRIMARY KEY (lane_id);

ALTER TABLE ONLY onegate.lanes
    ADD CONSTRAINT lanes_installation_id_type_id_key UNIQUE (installation_id, type_id);

ALTER TABLE ONLY onegate.lanes
    ADD CONSTRAINT lanes_pkey PRIMARY KEY (id);

ALTER TABLE ONLY onegate.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);

ALTER TABLE ONLY onegate.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (id);

ALTER TABLE ONLY onegate.portals
    ADD CONSTRAINT portals_key_key UNIQUE (key);

ALTER TABLE ONLY onegate.portals
    ADD CONSTRAINT portals_pkey PRIMARY KEY (id);

ALTER TABLE ONLY onegate.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (lane_id);

ALTER TABLE ONLY onegate.services
    ADD CONSTRAINT services_pkey PRIMARY KEY (name);

ALTER TABLE ONLY onegate.settings
    ADD CONSTRAINT settings_pkey PRIMARY KEY (only_row);

ALTER TABLE ONLY onegate.sign_ins
    ADD CONSTRAINT sign_ins_pkey PRIMARY KEY (hash);

ALTER TABLE ONLY onegate.tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (environment_id, installation_id, span_seconds, at);

ALTER TABLE ONLY onegate.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);

ALTER TABLE ONLY onegate.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);

CREATE INDEX alerts_next_attempt_at_idx ON onegate.alerts USING btree (next_attempt_at);

CREATE INDEX audit_app_id_idx ON onegate.audit USING btree (app, id);

CREATE INDEX audit_at_idx ON onegate.audit USING btree (at);

CREATE INDEX audit_id_idx ON onegate.audit USING btree (id) WHERE (action = ANY (ARRAY['environment.delete'::text, 'portal.delete'::text]));

CREATE INDEX audit_portal_id_idx ON onegate.audit USING btree (portal, id);

CREATE INDEX hosts_installation_id_idx ON onegate.hosts USING btree (installation_id);

CREATE INDEX idempotency_keys_expires_at_idx ON onegate.idempotency_keys USING btree (expires_at);

CREATE INDEX installations_portal_id_idx ON onegate.installations USING btree (portal_id);

CREATE INDEX job_history_id_idx ON ONLY onegate.job_history USING btree (id);

CREATE INDEX job_history_20900301_id_idx ON onegate.job_history_20900301 USING btree (id);

CREATE INDEX job_history_lane_id_status_finished_at_idx ON ONLY onegate.job_history USING btree (lane_id, status, finished_at);

CREATE INDEX job_history_20900301_lane_id_status_finished_at_idx ON onegate.job_history_20900301 USING btree (lane_id, status, finished_at);

CREATE INDEX job_history_type_id_status_finished_at_idx ON ONLY onegate.job_history USING btree (type_id, status, finished_at);

CREATE INDEX job_history_20900301_type_id_status_finished_at_idx ON onegate.job_history_20900301 USING btree (type_id, status, finished_at);

CREATE INDEX job_history_20900302_id_idx ON onegate.job_history_20900302 USING btree (id);

CREATE INDEX job_history_20900302_lane_id_status_finished_at_idx ON onegate.job_history_20900302 USING btree (lane_id, status, finished_at);

CREATE INDEX job_history_20900302_type_id_status_finished_at_idx ON onegate.job_history_20900302 USING btree (type_id, status, finished_at);

CREATE INDEX job_history_20900303_id_idx ON onegate.job_history_20900303 USING btree (id);

CREATE INDEX job_history_20900303_lane_id_status_finished_at_idx ON onegate.job_history_20900303 USING btree (lane_id, status, finished_at);

CREATE INDEX job_history_20900303_type_id_status_finished_at_idx ON onegate.job_history_20900303 USING btree (type_id, status, finished_at);

CREATE INDEX job_history_20900304_id_idx ON onegate.job_history_20900304 USING btree (id);

CREATE INDEX job_history_20900304_lane_id_status_finished_at_idx ON onegate.job_history_20900304 USING btree (lane_id, status, finished_at);

CREATE INDEX job_history_20900304_type_id_status_finished_at_idx ON onegate.job_history_20900304 USING btree (type_id, status, finished_at);

CREATE INDEX job_history_20900305_id_idx ON onegate.job_history_20900305 USING btree (id);

CREATE INDEX job_history_20900305_lane_id_status_finished_at_idx ON onegate.job_history_20900305 USING btree (lane_id, status, finished_at);

CREATE INDEX job_history_20900305_type_id_status_finished_at_idx ON onegate.job_history_20900305 USING btree (type_id, status, finished_at);

CREATE UNIQUE INDEX jobs_debounced ON onegate.jobs USING btree (lane_id, debounce_key) WHERE (debounce_key IS NOT NULL);

CREATE INDEX jobs_due ON onegate.jobs USING btree (lane_id, blocked, run_at, id) WHERE (run_at IS NOT NULL);

CREATE INDEX jobs_in_order ON onegate.jobs USING btree (lane_id, order_key, blocked, order_position) WHERE (order_key IS NOT NULL);

CREATE INDEX lanes_removed_at_idx ON onegate.lanes USING btree (removed_at) WHERE (removed_at IS NOT NULL);

CREATE INDEX schedules_fire_at_idx ON onegate.schedules USING btree (fire_at) WHERE (fire_at IS NOT NULL);

CREATE INDEX schedules_lane_id_idx ON onegate.schedules USING btree (lane_id) WHERE (consecutive_failures > 0);

CREATE INDEX tallies_span_seconds_at_idx ON onegate.tallies USING btree (span_seconds, at);

CREATE INDEX wakeups_written_in_idx ON onegate.wakeups USING btree (written_in);

ALTER INDEX onegate.job_history_id_idx ATTACH PARTITION onegate.job_history_20900301_id_idx;

ALTER INDEX onegate.job_history_lane_id_status_finished_at_idx ATTACH PARTITION onegate.job_history_20900301_lane_id_status_finished_at_idx;

ALTER INDEX onegate.job_history_type_id_status_finished_at_idx ATTACH PARTITION onegate.job_history_20900301_type_id_status_finished_at_idx;

ALTER INDEX onegate.job_history_id_idx ATTACH PARTITION onegate.job_history_20900302_id_idx;

ALTER INDEX onegate.job_history_lane_id_status_finished_at_idx ATTACH PARTITION onegate.job_history_20900302_lane_id_status_finished_at_idx;

ALTER INDEX onegate.job_history_type_id_status_finished_at_idx ATTACH PARTITION onegate.job_history_20900302_type_id_status_finished_at_idx;

ALTER INDEX onegate.job_history_id_idx ATTACH PARTITION onegate.job_history_20900303_id_idx;

ALTER INDEX onegate.job_history_lane_id_status_finished_at_idx ATTACH PARTITION onegate.job_history_20900303_lane_id_status_finished_at_idx;

ALTER INDEX onegate.job_history_type_id_status_finished_at_idx ATTACH PARTITION onegate.job_history_20900303_type_id_status_finished_at_idx;

ALTER INDEX onegate.job_history_id_idx ATTACH PARTITION onegate.job_history_20900304_id_idx;

ALTER INDEX onegate.job_history_lane_id_status_finished_at_idx ATTACH PARTITION onegate.job_history_20900304_lane_id_status_finished_at_idx;

ALTER INDEX onegate.job_history_type_id_status_finished_at_idx ATTACH PARTITION onegate.job_history_20900304_type_id_status_finished_at_idx;

ALTER INDEX onegate.job_history_id_idx ATTACH PARTITION onegate.job_history_20900305_id_idx;

ALTER INDEX onegate.job_history_lane_id_status_finished_at_idx ATTACH PARTITION onegate.job_history_20900305_lane_id_status_finished_at_idx;

ALTER INDEX onegate.job_history_type_id_status_finished_at_idx ATTACH PARTITION onegate.job_history_20900305_type_id_status_finished_at_idx;

ALTER TABLE ONLY onegate.hosts
    ADD CONSTRAINT hosts_installation_id_fkey FOREIGN KEY (installation_id) REFERENCES onegate.installations(id) ON DELETE CASCADE;

ALTER TABLE ONLY onegate.installations
    ADD CONSTRAINT installations_environment_id_fkey FOREIGN KEY (environment_id) REFERENCES onegate.environments(id);

ALTER TABLE ONLY onegate.installations
    ADD CONSTRAINT installations_portal_id_fkey FOREIGN KEY (portal_id) REFERENCES onegate.portals(id);

ALTER TABLE ONLY onegate.job_types
    ADD CONSTRAINT job_types_environment_id_fkey FOREIGN KEY (environment_id) REFERENCES onegate.environments(id) ON DELETE CASCADE;

ALTER TABLE ONLY onegate.lanes
    ADD CONSTRAINT lanes_installation_id_fkey FOREIGN KEY (installation_id) REFERENCES onegate.installations(id) ON DELETE CASCADE;

ALTER TABLE ONLY onegate.schedules
    ADD CONSTRAINT schedules_lane_id_fkey FOREIGN KEY (lane_id) REFERENCES onegate.lanes(id) ON DELETE CASCADE;

ALTER TABLE ONLY onegate.sign_ins
    ADD CONSTRAINT sign_ins_token_id_fkey FOREIGN KEY (token_id) REFERENCES onegate.tokens(id) ON DELETE CASCADE;

GRANT USAGE ON SCHEMA onegate TO PUBLIC;

REVOKE ALL ON FUNCTION onegate.app_token(p_token text) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.apply_cancels(p_outcomes onegate.outcome[], p_now timestamp with time zone) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.claim(p_node bigint, p_claim bigint, p_now timestamp with time zone, p_wants onegate.lane_want[]) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.commit_durably() FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.due_schedules(p_shards smallint[], p_until timestamp with time zone, p_most integer) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.end_pending(p_ids uuid[], p_installation bigint, p_status onegate.job_status, p_reason text, p_now timestamp with time zone) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.enqueue_batch(p_node bigint, p_claim bigint, p_now timestamp with time zone, p_jobs onegate.new_job[], OUT ids uuid[], OUT owned smallint[], OUT left_wakeups boolean) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.ensure_partition(p_time timestamp with time zone) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.evict_expired(p_bury boolean) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.finish_if_claimed(p_node bigint, p_now timestamp with time zone, p_outcomes onegate.outcome[]) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.fire_if_unchanged(p_node bigint, p_claim bigint, p_now timestamp with time zone, p_firings onegate.firing[]) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.gateway_now() FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.heartbeat(p_node bigint, p_name text, p_lease interval, p_leaving boolean, p_bury boolean, OUT kept smallint[], OUT owned smallint[]) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.insert_debounced(j onegate.new_job, p_position bigint, p_now timestamp with time zone) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.insert_jobs(p_jobs onegate.new_job[], p_now timestamp with time zone, p_owned smallint[], p_node bigint, p_claim bigint) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.installation_for(p_token onegate.tokens, p_portal text) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.left_wakeups() FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.live_jobs(p_ids uuid[]) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.live_page(p_lanes bigint[], p_running boolean, p_after timestamp with time zone, p_after_id uuid, p_most bigint) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.lock_owned_shards(p_node bigint) FROM PUBLIC;

REVOKE ALL ON PROCEDURE onegate.pin_functions() FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.poll(p_node bigint, INOUT seen text, INOUT shards smallint[], OUT lanes bigint[], OUT run_ats timestamp with time zone[], OUT more boolean, OUT should_rebalance boolean, OUT config_version bigint, OUT clock_offset_micros bigint, OUT now timestamp with time zone) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.raise_alert(p_lane bigint, p_type text, p_details jsonb, p_now timestamp with time zone) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.record_outcomes(p_outcomes onegate.outcome[], p_now timestamp with time zone, p_owned smallint[]) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.replay(p_lanes bigint[], p_id uuid, p_statuses onegate.job_status[], p_after timestamp with time zone, p_before timestamp with time zone, p_now timestamp with time zone) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.set_held(p_lane bigint, p_cause text, p_now timestamp with time zone) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.shards_wanted(p_node bigint) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.survey() FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.take_idempotency_keys(p_jobs onegate.new_job[], p_now timestamp with time zone) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.unblock_first(p_lane bigint, p_shard smallint, p_key text) FROM PUBLIC;

REVOKE ALL ON FUNCTION onegate.update_schedules(p_outcomes onegate.outcome[], p_now timestamp with time zone) FROM PUBLIC;
