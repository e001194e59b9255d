-- The movable clock. Not LANGUAGE sql, which is planned anew in every transaction: a fifth of an enqueue.
CREATE OR REPLACE FUNCTION onegate.get_gateway_time() RETURNS timestamptz
LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT clock_timestamp() + clock_offset_micros * interval '1 microsecond' FROM onegate.settings WHERE only_row);
END $$;
