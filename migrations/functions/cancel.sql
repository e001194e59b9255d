-- The entry point for an app whose tables share the database. Its name and arguments are public.
CREATE OR REPLACE FUNCTION onegate.cancel(token text, id uuid) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
    caller onegate.tokens := onegate.authenticate_app_token(token);
    now timestamptz := onegate.get_gateway_time();
    -- Every installation is in this group.
    job_group constant smallint := 0;
    queue onegate.named_queues;
BEGIN
    SELECT * INTO queue FROM onegate.named_queues q
    WHERE q.id = (SELECT queue_id FROM onegate.jobs j WHERE j.shard_group = job_group AND j.id = cancel.id);
    IF (queue.app, queue.env, queue.portal) IS DISTINCT FROM (caller.app, caller.env, coalesce(caller.portal, queue.portal)) THEN
        RETURN false;
    ELSIF onegate.end_pending_jobs(job_group, ARRAY[id], NULL, 'cancel', NULL, now) = 0 THEN
        RETURN false;
    END IF;
    INSERT INTO onegate.audit (at, actor, action, app, env, portal, detail)
    VALUES (now, caller.name, 'job.cancel', queue.app, queue.env, queue.portal, json_build_object('id', id, 'cancelled', true));
    RETURN true;
END $$;
