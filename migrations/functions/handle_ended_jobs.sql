-- The terminal hook: everything that follows from a job's end, in the same transaction, whatever
-- ended it. A plain job without effects is not passed in. p_order_keys is parallel to p_transitions.
CREATE OR REPLACE FUNCTION onegate.handle_ended_jobs(
    p_group smallint, p_transitions onegate.transition[], p_order_keys text[], p_now timestamptz, p_owned smallint[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    batch record;
BEGIN
    SELECT bool_or(is_schedule) AS has_schedule, bool_or(cardinality(cancels) > 0) AS has_cancels,
           bool_or(cardinality(follow_ups) > 0) AS has_follow_ups
    INTO batch FROM unnest(p_transitions);

    IF cardinality(array_remove(p_order_keys, NULL)) > 0 THEN
        INSERT INTO onegate.wakeups (shard_group, queue_id, shard, order_key)
        SELECT p_group, queue_id, shard, unnest FROM unnest(p_transitions, p_order_keys) WHERE unnest IS NOT NULL;
    END IF;
    IF batch.has_schedule THEN
        PERFORM onegate.update_schedules(p_group, p_transitions, p_now);
    END IF;
    -- Cancels come before follow-ups, or a follow-up could debounce into a job that is then cancelled.
    -- They are repeated afterwards, for a handler that cancels a follow-up of its own.
    IF batch.has_cancels THEN
        PERFORM onegate.apply_cancels(p_group, p_transitions, p_now);
    END IF;
    IF batch.has_follow_ups THEN
        PERFORM onegate.insert_jobs(p_group, ARRAY(SELECT unnest(follow_ups) FROM unnest(p_transitions)), p_now, NULL, p_owned);
        IF batch.has_cancels THEN
            PERFORM onegate.apply_cancels(p_group, p_transitions, p_now);
        END IF;
    END IF;
END $$;
