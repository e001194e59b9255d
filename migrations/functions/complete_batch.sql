-- The batch writer's statement for the transitions of running jobs. Returns whether it wrote wake-ups.
-- It is idempotent, because the first call ends the claims.
CREATE OR REPLACE FUNCTION onegate.complete_batch(
    p_group smallint, p_node bigint, p_lock_timeout_ms integer, p_now timestamptz, p_transitions onegate.transition[])
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    owned smallint[] := onegate.begin_batch(p_node, p_lock_timeout_ms);
BEGIN
    PERFORM onegate.apply_transitions(p_group, p_transitions, p_now, owned);
    RETURN onegate.has_written_wakeups(p_group);
END $$;
