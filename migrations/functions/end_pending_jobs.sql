-- Fails or cancels those of p_ids that are not running and belong to p_installation (null: to any).
-- Returns how many it ended.
CREATE OR REPLACE FUNCTION onegate.end_pending_jobs(
    p_group smallint, p_ids uuid[], p_installation bigint, p_kind onegate.transition_kind, p_reason text, p_now timestamptz)
RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    job record;
    queue record;
    transition onegate.transition;
    transitions onegate.transition[] := '{}';
BEGIN
    transition.kind := p_kind;
    transition.error_message := p_reason;
    FOR job IN SELECT id, queue_id FROM onegate.get_live_jobs(p_group, p_ids) GROUP BY id, queue_id ORDER BY id LOOP
        IF job.queue_id IS DISTINCT FROM transition.queue_id THEN
            SELECT q.installation_id, q.type_id,
                   (SELECT shard FROM onegate.installations WHERE id = q.installation_id) AS shard,
                   (SELECT kind FROM onegate.job_types WHERE id = q.type_id) AS kind
            INTO queue FROM onegate.tenant_queues q WHERE q.id = job.queue_id;
            transition.queue_id := job.queue_id;
            transition.type_id := queue.type_id;
            transition.shard := queue.shard;
            transition.is_schedule := queue.kind = 'schedule';
        END IF;
        -- Checked before locking, so that no tenant can lock another's job.
        CONTINUE WHEN transition.type_id IS NULL OR queue.installation_id <> p_installation;
        SELECT id INTO transition.job_id FROM onegate.jobs
        WHERE shard_group = p_group AND id = job.id AND state <> 'running' FOR UPDATE;
        IF FOUND THEN
            transitions := transitions || transition;
        END IF;
    END LOOP;
    PERFORM onegate.apply_transitions(p_group, transitions, p_now);
    RETURN cardinality(transitions);
END $$;
