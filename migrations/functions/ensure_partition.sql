-- Creates the history partition for the UTC day of p_time, and returns when that day ends.
CREATE OR REPLACE FUNCTION onegate.ensure_partition(p_time timestamptz) RETURNS timestamptz
LANGUAGE plpgsql AS $$
DECLARE
    day_start timestamptz := date_trunc('day', p_time, 'UTC');
    day_end timestamptz := day_start + interval '24 hours';
    name text := 'onegate.job_history_' || to_char(p_time AT TIME ZONE 'UTC', 'YYYYMMDD');
BEGIN
    IF to_regclass(name) IS NULL THEN
        LOCK TABLE ONLY onegate.job_history IN SHARE UPDATE EXCLUSIVE MODE;
        IF to_regclass(name) IS NULL THEN
            -- CREATE TABLE ... PARTITION OF would stall every transition behind a running pg_dump.
            EXECUTE format('CREATE TABLE %s (LIKE onegate.job_history INCLUDING ALL)', name);
            EXECUTE format('ALTER TABLE onegate.job_history ATTACH PARTITION %s FOR VALUES FROM (%L) TO (%L)',
                           name, day_start, day_end);
        END IF;
    END IF;
    RETURN day_end;
END $$;
