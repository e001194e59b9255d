-- Raises an error if the installation has reached limits.maxPending.
--
-- A count reads every pending job, so above a limit of 1,000 only a sample of calls counts, which
-- exceeds the limit by 1% on average. An error would roll a mark back, so the call that first finds
-- the limit reached succeeds and marks the installation. While it is marked, every call counts.
CREATE OR REPLACE FUNCTION onegate.enforce_max_pending(p_group smallint, p_installation bigint, p_max_pending bigint)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    must_count boolean := p_max_pending <= 1000 OR EXISTS (
        SELECT FROM onegate.full_installations WHERE shard_group = p_group AND installation_id = p_installation);
BEGIN
    IF NOT must_count AND random() * p_max_pending >= 100 THEN
        RETURN;
    ELSIF onegate.count_pending_jobs(p_group, p_installation, p_max_pending) < p_max_pending THEN
        DELETE FROM onegate.full_installations WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM onegate.full_installations WHERE shard_group = p_group AND installation_id = p_installation
            FOR UPDATE SKIP LOCKED));
    ELSIF must_count THEN
        RAISE configuration_limit_exceeded USING MESSAGE = format(
            'ONE-OUT-E-016: limits.maxPending (%s) exceeded: at least %1$s pending, 1 submitted', p_max_pending);
    ELSE
        INSERT INTO onegate.full_installations VALUES (p_group, p_installation);
    END IF;
END $$;
