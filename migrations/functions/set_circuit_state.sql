-- Opens a queue's circuit because of p_cause, which raises an alert, or closes it if p_cause is null.
CREATE OR REPLACE FUNCTION onegate.set_circuit_state(p_group smallint, p_queue bigint, p_cause text, p_now timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO onegate.queue_flow AS flow (shard_group, queue_id, circuit_open_since)
    VALUES (p_group, p_queue, CASE WHEN p_cause IS NOT NULL THEN p_now END)
    ON CONFLICT (queue_id, shard_group) DO UPDATE SET circuit_open_since = excluded.circuit_open_since
    WHERE flow.circuit_open_since IS NULL OR p_cause IS NULL;
    IF FOUND AND p_cause IS NOT NULL THEN
        PERFORM onegate.raise_alert(p_queue, 'queue.held', jsonb_build_object('errorMessage', p_cause), p_now);
    END IF;
END $$;
