-- The entry point for an app whose tables share the database. Its name and arguments are public.
CREATE OR REPLACE FUNCTION onegate.enqueue(token text, queue text, body text, run_at timestamptz DEFAULT NULL, portal text DEFAULT NULL)
RETURNS uuid LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
    caller onegate.tokens := onegate.authenticate_app_token(token);
    installation onegate.installations := onegate.resolve_installation(caller, portal);
    now timestamptz := onegate.get_gateway_time();
    job onegate.new_job;
BEGIN
    SELECT id INTO job.queue_id FROM onegate.tenant_queues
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
    PERFORM onegate.enforce_max_pending(installation.shard_group, installation.id, installation.max_pending);

    -- A version 7 UUID: milliseconds, the version, then the random tail of a version 4 one.
    job.id := lpad(to_hex((extract(epoch FROM clock_timestamp()) * 1000)::bigint), 12, '0') || '7'
              || right(replace(gen_random_uuid()::text, '-', ''), 19);
    job.shard := installation.shard;
    job.claimed := false;
    job.run_at := greatest(run_at, now);
    job.scheduled_by := caller.name;
    PERFORM onegate.insert_jobs(installation.shard_group, ARRAY[job], now);
    RETURN job.id;
END $$;

CREATE OR REPLACE FUNCTION onegate.enqueue(token text, queue text, body json, run_at timestamptz DEFAULT NULL, portal text DEFAULT NULL)
RETURNS uuid LANGUAGE sql RETURN onegate.enqueue(token, queue, body::text, run_at, portal);

CREATE OR REPLACE FUNCTION onegate.enqueue(token text, queue text, body jsonb, run_at timestamptz DEFAULT NULL, portal text DEFAULT NULL)
RETURNS uuid LANGUAGE sql RETURN onegate.enqueue(token, queue, body::text, run_at, portal);
