-- Jobs, live and ended. No foreign keys: each would cost a look-up and a row lock for every job.

CREATE TYPE onegate.job_status AS ENUM ('pending', 'running', 'done', 'failed', 'cancelled', 'skipped');
CREATE TYPE onegate.job_trigger AS ENUM ('enqueue', 'schedule', 'manual');

-- Pending and running jobs. Claiming changes no indexed column, and half of each page is kept
-- free, so that a whole page of jobs can be claimed without touching an index.
CREATE TABLE onegate.jobs (
    id uuid PRIMARY KEY,
    lane_id bigint NOT NULL,
    -- Never null, but not declared so: see jobs_due.
    run_at timestamptz,
    scheduled_at timestamptz NOT NULL,
    created_at timestamptz NOT NULL,
    claim bigint,
    claimed_by bigint,
    claimed_at timestamptz,
    started_at timestamptz,
    run_id bigint,
    order_position bigint,
    trigger onegate.job_trigger NOT NULL DEFAULT 'enqueue',
    attempts integer NOT NULL DEFAULT 0,
    failures smallint NOT NULL DEFAULT 0,
    interruptions smallint NOT NULL DEFAULT 0,
    -- A job with an order key is blocked until the lane's owner finds it first in line.
    blocked boolean NOT NULL DEFAULT false,
    -- Text, because jsonb would reorder keys, rewrite numbers and refuse \u0000.
    body text NOT NULL,
    user_sub text,
    scheduled_by text,
    traceparent text,
    debounce_key text COLLATE "C",
    -- Claiming moves the key here, so that a job which is put back unsent can have it again.
    claimed_debounce_key text COLLATE "C",
    order_key text COLLATE "C",
    -- One line of JSON for each attempt.
    attempt_log text NOT NULL DEFAULT '',
    error_message text,
    summary text,
    result text
) WITH (fillfactor = 50, autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_cost_delay = 0,
        vacuum_truncate = false);

-- Partial only so that a look-up by id, planned while the table was empty, cannot choose it.
CREATE INDEX jobs_due ON onegate.jobs (lane_id, blocked, run_at, id) WHERE run_at IS NOT NULL;
CREATE INDEX jobs_in_order ON onegate.jobs (lane_id, order_key, blocked, order_position)
    WHERE order_key IS NOT NULL;
CREATE UNIQUE INDEX jobs_debounced ON onegate.jobs (lane_id, debounce_key)
    WHERE debounce_key IS NOT NULL;

-- Each value stands for a batch; the low 20 bits of order_position are the place in that batch.
CREATE SEQUENCE onegate.order_batches;

CREATE TABLE onegate.job_history (
    id uuid NOT NULL,
    lane_id bigint NOT NULL,
    type_id bigint NOT NULL,
    finished_at timestamptz NOT NULL,
    run_at timestamptz NOT NULL,
    scheduled_at timestamptz NOT NULL,
    created_at timestamptz NOT NULL,
    started_at timestamptz,
    run_id bigint,
    order_position bigint,
    status onegate.job_status NOT NULL,
    trigger onegate.job_trigger NOT NULL,
    attempts integer NOT NULL,
    body text NOT NULL,
    user_sub text,
    scheduled_by text,
    traceparent text,
    order_key text COLLATE "C",
    attempt_log text NOT NULL,
    error_message text,
    summary text,
    result text
) PARTITION BY RANGE (finished_at);

CREATE INDEX ON onegate.job_history (id);
-- A listing merges one ordered stream for each status and lane or, across portals, job type.
CREATE INDEX ON onegate.job_history (lane_id, status, finished_at);
CREATE INDEX ON onegate.job_history (type_id, status, finished_at);

DO $$
BEGIN
    ALTER TABLE onegate.jobs ALTER body SET COMPRESSION lz4;
    ALTER TABLE onegate.job_history ALTER body SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    -- This server was built without lz4; its default compression is only slower.
END $$;

-- Makes the partition for the UTC day of p_time, and returns when that day ends.
CREATE FUNCTION onegate.ensure_partition(p_time timestamptz) RETURNS timestamptz
LANGUAGE plpgsql AS $$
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

CREATE TABLE onegate.idempotency_keys (
    lane_id bigint NOT NULL,
    expires_at timestamptz NOT NULL,
    job_id uuid NOT NULL,
    key text COLLATE "C" NOT NULL,
    PRIMARY KEY (lane_id, key)
);
CREATE INDEX ON onegate.idempotency_keys (expires_at);

CREATE TABLE onegate.schedules (
    lane_id bigint PRIMARY KEY REFERENCES onegate.lanes ON DELETE CASCADE,
    shard smallint NOT NULL,
    -- The values in force: the definition's, or an admin's overrides.
    cron text NOT NULL,
    time_zone text NOT NULL,
    runs_in_gap boolean NOT NULL,
    catches_up boolean NOT NULL,
    cron_override text,
    time_zone_override text,
    body text NOT NULL DEFAULT 'null',
    enabled boolean NOT NULL DEFAULT true,
    -- Removed, paused or inactive. next_run_at stays put, so the catch-up rule applies afterwards.
    suspended boolean NOT NULL DEFAULT false,
    next_run_at timestamptz,
    -- Rises whenever next_run_at is written. A firing counts only for the revision that it read.
    revision bigint NOT NULL DEFAULT 0,
    -- next_run_at is the first due time after this, so it can be worked out again under new zone rules.
    timed_from timestamptz NOT NULL,
    runs bigint NOT NULL DEFAULT 0,
    running_job uuid,
    held_until timestamptz,
    last_run_at timestamptz,
    last_status onegate.job_status,
    consecutive_failures integer NOT NULL DEFAULT 0,
    -- Null while the schedule must wait, which keeps it out of the scheduler's way.
    fire_at timestamptz GENERATED ALWAYS AS (
        CASE WHEN enabled AND NOT suspended AND running_job IS NULL AND next_run_at IS NOT NULL
             THEN greatest(next_run_at, held_until) END) STORED
) WITH (fillfactor = 70, autovacuum_vacuum_cost_delay = 0);
CREATE INDEX ON onegate.schedules (fire_at) WHERE fire_at IS NOT NULL;

-- Flow control that must outlive a lane's owner. Apart from lanes, so that no deploy locks it.
CREATE TABLE onegate.lane_flow (
    lane_id bigint PRIMARY KEY,
    next_start_at timestamptz,
    held_since timestamptz
);

CREATE TABLE onegate.alerts (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    target bytea NOT NULL,
    payload text NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    next_attempt_at timestamptz NOT NULL,
    -- A gateway is making an attempt until then at most. Real time, like a lease.
    sending_until timestamptz
);
CREATE INDEX ON onegate.alerts (next_attempt_at);

-- Queues an alert for the installation's alert URL and for its environment's.
CREATE FUNCTION onegate.raise_alert(p_lane bigint, p_type text, p_details jsonb, p_now timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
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
