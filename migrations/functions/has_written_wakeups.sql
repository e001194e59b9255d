-- Whether the current transaction has inserted wake-ups.
CREATE OR REPLACE FUNCTION onegate.has_written_wakeups(p_group smallint) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    this_transaction xid8 := pg_current_xact_id_if_assigned();
BEGIN
    RETURN EXISTS (SELECT FROM onegate.wakeups WHERE shard_group = p_group AND written_in = this_transaction);
END $$;
