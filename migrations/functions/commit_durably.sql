-- Overrides synchronous_commit = off for this transaction, and leaves any stronger setting alone.
CREATE OR REPLACE FUNCTION onegate.commit_durably() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
END $$;
