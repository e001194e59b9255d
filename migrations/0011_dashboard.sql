-- What the dashboard keeps: who is signed in, and the counts behind its charts.

CREATE TABLE onegate.sign_ins (
    hash bytea PRIMARY KEY,
    token_id uuid NOT NULL REFERENCES onegate.tokens ON DELETE CASCADE,
    -- A link's code is good only for being swapped, once, for a cookie.
    is_link boolean NOT NULL,
    -- Real time: the movable clock signs nobody out.
    expires_at timestamptz NOT NULL
);

-- Attempts by the minute and by the hour. Each is counted for its installation, for its environment
-- (installation 0) and for everything (both 0), so that no chart adds up thousands of tenants.
CREATE TABLE onegate.tallies (
    environment_id bigint NOT NULL,
    installation_id bigint NOT NULL,
    at timestamptz NOT NULL,
    done bigint NOT NULL,
    retried bigint NOT NULL,
    failed bigint NOT NULL,
    total_lateness_seconds float8 NOT NULL,
    worst_lateness_seconds float8 NOT NULL,
    span_seconds integer NOT NULL,
    PRIMARY KEY (environment_id, installation_id, span_seconds, at)
) WITH (fillfactor = 70);
CREATE INDEX ON onegate.tallies (span_seconds, at);

CREATE INDEX ON onegate.schedules (lane_id) WHERE consecutive_failures > 0;
