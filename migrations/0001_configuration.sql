-- What admins set up. Every bytea column but tokens.hash is sealed with the secret key.

CREATE TYPE onegate.job_kind AS ENUM ('schedule', 'queue');
CREATE TYPE onegate.token_role AS ENUM ('operator', 'write', 'read', 'enqueue');

CREATE TABLE onegate.settings (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    -- Every managing write raises this first, so such writes run, and commit, one at a time.
    config_version bigint NOT NULL DEFAULT 0,
    -- config_changes is complete from this version on.
    oldest_change bigint NOT NULL DEFAULT 1,
    -- Only `onegate dev` moves it.
    clock_offset_micros bigint NOT NULL DEFAULT 0,
    key_check bytea,
    -- The zone rules that the schedules' next times were worked out with.
    zone_data text
);
INSERT INTO onegate.settings DEFAULT VALUES;

-- What each version touched, so that gateways reload only that.
CREATE TABLE onegate.config_changes (
    version bigint PRIMARY KEY,
    installations bigint[] NOT NULL,
    tokens uuid[] NOT NULL
);

CREATE TABLE onegate.environments (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    app text NOT NULL,
    name text NOT NULL,
    url text NOT NULL,
    -- With defaults filled in, so that a gateway's settings cannot change what was deployed.
    manifest jsonb NOT NULL,
    previous_manifest jsonb,
    secrets bytea NOT NULL,
    alert_target bytea,
    paused boolean NOT NULL DEFAULT false,
    deployed_at timestamptz NOT NULL,
    revision bigint NOT NULL DEFAULT 0,
    UNIQUE (app, name)
);

CREATE TABLE onegate.portals (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    key text NOT NULL UNIQUE,
    name text NOT NULL,
    identity bytea
);

CREATE TABLE onegate.installations (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    environment_id bigint NOT NULL REFERENCES onegate.environments,
    portal_id uuid NOT NULL REFERENCES onegate.portals,
    -- An odd multiplier visits all 256 shards and keeps neighbours apart.
    shard smallint NOT NULL GENERATED ALWAYS AS (id * 157 % 256) STORED,
    active boolean NOT NULL DEFAULT true,
    approved_services jsonb NOT NULL DEFAULT '[]',
    alert_target bytea,
    concurrency integer NOT NULL DEFAULT 64,
    enqueue_per_second integer NOT NULL DEFAULT 5000,
    max_pending bigint NOT NULL DEFAULT 1000000,
    UNIQUE (environment_id, portal_id)
);
CREATE INDEX ON onegate.installations (portal_id);

CREATE TABLE onegate.hosts (
    host text PRIMARY KEY,
    installation_id bigint NOT NULL REFERENCES onegate.installations ON DELETE CASCADE
);
CREATE INDEX ON onegate.hosts (installation_id);

-- A queue or schedule of an environment, across all its installations.
CREATE TABLE onegate.job_types (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    environment_id bigint NOT NULL REFERENCES onegate.environments ON DELETE CASCADE,
    kind onegate.job_kind NOT NULL,
    name text NOT NULL,
    UNIQUE (environment_id, kind, name)
);

-- One installation's queue or schedule.
CREATE TABLE onegate.lanes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    installation_id bigint NOT NULL REFERENCES onegate.installations ON DELETE CASCADE,
    type_id bigint NOT NULL,
    paused boolean NOT NULL DEFAULT false,
    -- A removed lane stays as long as its history does.
    removed_at timestamptz,
    -- Set for an admin's own schedule. Any other lane follows the manifest.
    own_spec jsonb,
    own_queue text,
    UNIQUE (installation_id, type_id)
);
CREATE INDEX ON onegate.lanes (removed_at) WHERE removed_at IS NOT NULL;

CREATE VIEW onegate.named_installations AS
SELECT i.*, e.app, e.name AS env, e.paused AS environment_paused, p.key AS portal
FROM onegate.installations i
JOIN onegate.environments e ON e.id = i.environment_id
JOIN onegate.portals p ON p.id = i.portal_id;

CREATE VIEW onegate.named_lanes AS
SELECT l.*, t.kind, t.name, i.app, i.env, i.portal, i.shard, i.active,
       i.active AND NOT i.environment_paused AND NOT l.paused AND l.removed_at IS NULL AS delivers
FROM onegate.lanes l
JOIN onegate.job_types t ON t.id = l.type_id
JOIN onegate.named_installations i ON i.id = l.installation_id;

CREATE TABLE onegate.tokens (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    hash bytea NOT NULL UNIQUE,
    name text NOT NULL,
    role onegate.token_role NOT NULL,
    app text,
    env text,
    portal text,
    -- Made from --admin-token, and replaced when that changes.
    from_settings boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL
);

CREATE TABLE onegate.services (
    name text PRIMARY KEY,
    url text NOT NULL,
    methods text[] NOT NULL,
    in_jobs boolean NOT NULL,
    secret bytea NOT NULL
);

CREATE TABLE onegate.audit (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    app text,
    env text,
    portal text,
    detail json NOT NULL
);
CREATE INDEX ON onegate.audit (app, id);
CREATE INDEX ON onegate.audit (portal, id);
CREATE INDEX ON onegate.audit (at);
-- After these, a name may go to another owner.
CREATE INDEX ON onegate.audit (id) WHERE action IN ('environment.delete', 'portal.delete');
