-- The entry points for an app whose tables share the database.

-- Not LANGUAGE sql, which is planned anew in every transaction: a fifth of an enqueue.
CREATE FUNCTION onegate.gateway_now() RETURNS timestamptz
LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT clock_timestamp() + clock_offset_micros * interval '1 microsecond' FROM onegate.settings WHERE only_row);
END $$;

CREATE FUNCTION onegate.app_token(p_token text) RETURNS onegate.tokens
LANGUAGE plpgsql AS $$
DECLARE
    found_token onegate.tokens;
BEGIN
    SELECT * INTO found_token FROM onegate.tokens WHERE hash = sha256(convert_to(p_token, 'UTF8')) AND role = 'enqueue';
    IF NOT FOUND THEN
        RAISE invalid_authorization_specification USING MESSAGE = 'ONE-OUT-E-010: this is not an app token';
    END IF;
    RETURN found_token;
END $$;

CREATE FUNCTION onegate.installation_for(p_token onegate.tokens, p_portal text) RETURNS onegate.installations
LANGUAGE plpgsql AS $$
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

CREATE FUNCTION onegate.enqueue(token text, queue text, body text, run_at timestamptz DEFAULT NULL, portal text DEFAULT NULL)
RETURNS uuid LANGUAGE plpgsql SECURITY DEFINER AS $$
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

CREATE FUNCTION onegate.enqueue(token text, queue text, body json, run_at timestamptz DEFAULT NULL, portal text DEFAULT NULL)
RETURNS uuid LANGUAGE sql RETURN onegate.enqueue(token, queue, body::text, run_at, portal);

CREATE FUNCTION onegate.enqueue(token text, queue text, body jsonb, run_at timestamptz DEFAULT NULL, portal text DEFAULT NULL)
RETURNS uuid LANGUAGE sql RETURN onegate.enqueue(token, queue, body::text, run_at, portal);

CREATE FUNCTION onegate.cancel(token text, id uuid) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER AS $$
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
