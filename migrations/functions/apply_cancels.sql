-- Cancels the jobs that handlers' responses list, each within its handler's installation.
CREATE OR REPLACE FUNCTION onegate.apply_cancels(p_group smallint, p_transitions onegate.transition[], p_now timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    transition record;
    queue onegate.named_queues;
    cancelled_count integer;
BEGIN
    FOR transition IN SELECT job_id, queue_id, cancels FROM unnest(p_transitions) WHERE cardinality(cancels) > 0 LOOP
        SELECT * INTO queue FROM onegate.named_queues WHERE id = transition.queue_id;
        CONTINUE WHEN NOT FOUND;
        cancelled_count := onegate.end_pending_jobs(p_group, transition.cancels, queue.installation_id, 'cancel', NULL, p_now);
        CONTINUE WHEN cancelled_count = 0;
        INSERT INTO onegate.audit (at, actor, action, app, env, portal, detail)
        VALUES (p_now, 'app:' || queue.app, 'jobs.cancel', queue.app, queue.env, queue.portal,
                json_build_object('byJob', transition.job_id, 'ids', transition.cancels, 'count', cancelled_count));
    END LOOP;
END $$;
