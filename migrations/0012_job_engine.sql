-- Explicit job states, shard groups, a table of claims, and standard names.
-- History is not rewritten: it only gains columns, and keeps its indexes.

DO $$
DECLARE
    holder text := (SELECT name FROM onegate.nodes WHERE lease_until > clock_timestamp() LIMIT 1);
    partition regclass;
    routine regprocedure;
BEGIN
    IF holder IS NOT NULL THEN
        RAISE object_in_use USING MESSAGE = format(
            'the gateway "%s" still holds a lease, and release 0.1.0 cannot run on the new schema; stop every '
            '0.1.0 gateway and start this one again (the lease of a killed gateway expires after 10 seconds)', holder);
    END IF;

    -- onegate.enqueue and onegate.cancel read this table first, so locking it first cannot deadlock with them.
    LOCK TABLE onegate.tokens;

    -- A partition whose detachment was interrupted cannot be altered.
    FOR partition IN
        SELECT inhrelid FROM pg_inherits WHERE inhparent = 'onegate.job_history'::regclass AND inhdetachpending
    LOOP
        EXECUTE format('ALTER TABLE onegate.job_history DETACH PARTITION %s FINALIZE', partition);
    END LOOP;

    -- From here on, functions are defined in migrations/functions. The two that apps call are
    -- replaced there and not dropped, so that their privileges and dependent objects remain.
    FOR routine IN
        SELECT oid FROM pg_proc WHERE pronamespace = 'onegate'::regnamespace AND proname NOT IN ('enqueue', 'cancel')
    LOOP
        EXECUTE format('DROP ROUTINE %s', routine);
    END LOOP;
END $$;

ALTER TABLE onegate.settings ADD functions_checksum bytea;

-- Names ------------------------------------------------------------------------------------------

ALTER TABLE onegate.lanes RENAME TO tenant_queues;
ALTER TABLE onegate.lane_flow RENAME TO queue_flow;
ALTER TABLE onegate.tallies RENAME TO attempt_stats;
ALTER VIEW onegate.named_lanes RENAME TO named_queues;
ALTER TABLE onegate.jobs RENAME lane_id TO queue_id;
ALTER TABLE onegate.job_history RENAME lane_id TO queue_id;
ALTER TABLE onegate.idempotency_keys RENAME lane_id TO queue_id;
ALTER TABLE onegate.schedules RENAME lane_id TO queue_id;
ALTER TABLE onegate.schedules RENAME held_until TO cooldown_until;
ALTER TABLE onegate.queue_flow RENAME lane_id TO queue_id;
ALTER TABLE onegate.queue_flow RENAME held_since TO circuit_open_since;
ALTER TABLE onegate.wakeups RENAME lane_id TO queue_id;
ALTER TABLE onegate.attempt_stats RENAME worst_lateness_seconds TO max_lateness_seconds;
ALTER TYPE onegate.new_job RENAME ATTRIBUTE lane_id TO queue_id;

DO $$
DECLARE
    object record;
BEGIN
    FOR object IN
        SELECT format('ALTER TABLE %s RENAME TO', oid::regclass) AS command, relname AS name FROM pg_class
        WHERE relnamespace = 'onegate'::regnamespace AND relkind IN ('i', 'I', 'S') AND relname ~ 'lane|tallies'
        UNION ALL
        SELECT format('ALTER TABLE %s RENAME CONSTRAINT %I TO', conrelid::regclass, conname), conname FROM pg_constraint
        WHERE connamespace = 'onegate'::regnamespace AND contype = 'f' AND conname ~ 'lane|tallies'
    LOOP
        EXECUTE format('%s %I', object.command, replace(replace(replace(replace(object.name,
            'tallies', 'attempt_stats'), 'worst_', 'max_'), 'lanes', 'tenant_queues'), 'lane', 'queue'));
    END LOOP;
END $$;

-- Shard groups -----------------------------------------------------------------------------------
-- All of an installation's job rows are in one group, and a hot statement touches one group.

ALTER TABLE onegate.installations ADD shard_group smallint NOT NULL DEFAULT 0;
ALTER TABLE onegate.job_history ADD shard_group smallint NOT NULL DEFAULT 0;

ALTER TABLE onegate.jobs ADD shard_group smallint NOT NULL DEFAULT 0,
    DROP CONSTRAINT jobs_pkey, ADD PRIMARY KEY (shard_group, id);
DROP INDEX onegate.jobs_debounced;
CREATE UNIQUE INDEX jobs_debounced ON onegate.jobs (shard_group, queue_id, debounce_key)
    WHERE debounce_key IS NOT NULL;

ALTER TABLE onegate.idempotency_keys ADD shard_group smallint NOT NULL DEFAULT 0,
    DROP CONSTRAINT idempotency_keys_pkey, ADD PRIMARY KEY (shard_group, queue_id, key);

ALTER TABLE onegate.wakeups ADD shard_group smallint NOT NULL DEFAULT 0;
DROP INDEX onegate.wakeups_written_in_idx;
CREATE INDEX ON onegate.wakeups (shard_group, written_in);

-- In these two keys the queue leads, because a foreign key and managing calls know only the queue.
ALTER TABLE onegate.schedules ADD shard_group smallint NOT NULL DEFAULT 0,
    DROP CONSTRAINT schedules_pkey, ADD PRIMARY KEY (queue_id, shard_group);
ALTER TABLE onegate.queue_flow ADD shard_group smallint NOT NULL DEFAULT 0,
    DROP CONSTRAINT queue_flow_pkey, ADD PRIMARY KEY (queue_id, shard_group);

-- States and transitions -------------------------------------------------------------------------

-- The states of a live job. A job that has ended is in job_history, with a job_status.
CREATE TYPE onegate.job_state AS ENUM ('pending', 'running', 'waiting');
ALTER TYPE onegate.job_status ADD VALUE 'waiting' AFTER 'running';

-- Not indexed, so that a claim stays a HOT update.
ALTER TABLE onegate.jobs ADD state onegate.job_state NOT NULL DEFAULT 'pending';
UPDATE onegate.jobs SET state = 'running' WHERE claim IS NOT NULL;
ALTER TABLE onegate.jobs
    ADD CONSTRAINT running_job_has_claim CHECK ((state = 'running') = (claim IS NOT NULL)),
    ADD CONSTRAINT blocked_job_is_pending CHECK (state = 'pending' OR NOT blocked);

-- One row for each statement that claimed jobs. It stands in for an index on jobs.claim, which would
-- cost an entry in every index for each claimed job. A listed job is running if it still shows the token.
CREATE TABLE onegate.claims (
    shard_group smallint NOT NULL,
    token bigint NOT NULL,
    node_id bigint NOT NULL,
    shards smallint[] NOT NULL,
    -- Parallel arrays.
    queue_ids bigint[] NOT NULL,
    job_ids uuid[] NOT NULL,
    PRIMARY KEY (shard_group, token)
) WITH (autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false, toast.vacuum_truncate = false);
ALTER TABLE onegate.claims ALTER queue_ids SET STORAGE EXTERNAL, ALTER job_ids SET STORAGE EXTERNAL;

INSERT INTO onegate.claims
SELECT 0, j.claim, min(j.claimed_by), array_agg(DISTINCT q.shard), array_agg(j.queue_id), array_agg(j.id)
FROM onegate.jobs j JOIN onegate.named_queues q ON q.id = j.queue_id WHERE j.claim IS NOT NULL GROUP BY j.claim;

DROP TYPE onegate.outcome, onegate.lane_want, onegate.firing;

CREATE TYPE onegate.transition_kind AS ENUM ('release', 'retry', 'suspend', 'complete', 'fail', 'cancel');

CREATE TYPE onegate.transition AS (
    kind onegate.transition_kind,
    job_id uuid,
    -- The transition applies only while the job's row shows this claim. Null for a job that is not running.
    claim bigint,
    -- Where the claim left the job's row, if known. It saves an index lookup, and may be out of date.
    row_hint tid,
    queue_id bigint,
    type_id bigint,
    shard smallint,
    is_schedule boolean,
    -- For retry and suspend: when the job is due again.
    run_at timestamptz,
    -- The rest describes the attempt, and is null if none was made.
    failures smallint,
    interruptions smallint,
    attempt_log_line text,
    started_at timestamptz,
    error_message text,
    summary text,
    result text,
    -- The schedule's handler may still be running until then.
    cooldown_until timestamptz,
    -- For complete: the response's effects.
    follow_ups onegate.new_job[],
    cancels uuid[]
);

-- What a schedule's run or a replayed job has in addition to a new_job.
CREATE TYPE onegate.job_origin AS (
    trigger onegate.job_trigger,
    run_id bigint,
    scheduled_at timestamptz,
    created_at timestamptz,
    started_at timestamptz,
    attempts integer,
    attempt_log text
);

CREATE TYPE onegate.claim_request AS (
    queue_id bigint,
    shard smallint,
    is_schedule boolean,
    job_count integer,
    -- The queue's cursor. Starting at the head of the index would walk every dead row that vacuum has left.
    from_run_at timestamptz,
    from_id uuid,
    -- For a rate-limited queue: the time between two starts.
    min_interval interval
);

CREATE TYPE onegate.firing AS (
    queue_id bigint,
    type_id bigint,
    revision bigint,
    next_run_at timestamptz,
    -- The run, if there is one.
    job_id uuid,
    scheduled_at timestamptz,
    claimed boolean,
    -- The record of missed times, if there is one.
    skipped_id uuid,
    skipped_from timestamptz,
    skipped_reason text
);

CREATE TYPE onegate.order_key_ref AS (queue_id bigint, shard smallint, order_key text COLLATE "C");

-- Isolation --------------------------------------------------------------------------------------

-- Order keys that exceeded their environment's share of a poll, and await a later one.
CREATE TABLE onegate.deferred_wakeups (
    shard_group smallint NOT NULL,
    environment_id bigint,
    queue_id bigint NOT NULL,
    shard smallint NOT NULL,
    order_keys text[] COLLATE "C" NOT NULL
) WITH (autovacuum_vacuum_cost_delay = 0);

-- Queues that no longer exist, and whose jobs, keys and history have yet to be purged.
CREATE TABLE onegate.deleted_queues (
    shard_group smallint NOT NULL,
    queue_id bigint NOT NULL,
    -- Null for a queue that was found by its orphaned jobs.
    type_id bigint,
    deleted_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (shard_group, queue_id)
);

-- Installations that onegate.enqueue has found at limits.maxPending. Not unique, so that no insert waits.
CREATE TABLE onegate.full_installations (shard_group smallint NOT NULL, installation_id bigint NOT NULL);
CREATE INDEX ON onegate.full_installations (shard_group, installation_id);

-- Workflows, keys and tags -----------------------------------------------------------------------
-- A plain job leaves all of these null or empty, and none is indexed.

ALTER TABLE onegate.jobs
    ADD parent_id uuid,
    ADD tags text[] COLLATE "C",
    ADD limit_key text COLLATE "C",
    ADD schedule_key text COLLATE "C",
    ADD expires_at timestamptz,
    -- The latest time to which a debounce may move the job.
    ADD debounce_deadline timestamptz,
    -- When the current series of attempts that reached no handler began.
    ADD unavailable_since timestamptz;

ALTER TABLE onegate.job_history
    ADD parent_id uuid,
    ADD tags text[] COLLATE "C",
    ADD limit_key text COLLATE "C",
    ADD schedule_key text COLLATE "C";

-- Alerts -----------------------------------------------------------------------------------------
-- Alerts are delivered round robin by tenant. Those that are already queued share the ids 0.

ALTER TABLE onegate.alerts
    ADD environment_id bigint NOT NULL DEFAULT 0,
    ADD installation_id bigint NOT NULL DEFAULT 0;
CREATE INDEX ON onegate.alerts (installation_id, next_attempt_at);
