-- Settings that replacing a function would lose. A migration that does so calls this again.
CREATE PROCEDURE onegate.pin_functions() LANGUAGE plpgsql AS $$
DECLARE
    entry_point regprocedure;
BEGIN
    -- A statement first planned on an empty table keeps that plan when the table is large, so only
    -- index plans may be chosen. Set on the functions, since a session's SET leaks through a pooler.
    -- What these functions call inherits the settings.
    FOR entry_point IN
        SELECT oid FROM pg_proc WHERE pronamespace = 'onegate'::regnamespace AND (prosecdef OR proname IN (
            'enqueue_batch', 'claim', 'live_jobs', 'finish_if_claimed', 'end_pending', 'poll',
            'due_schedules', 'fire_if_unchanged', 'live_page'))
    LOOP
        EXECUTE format(
            'ALTER FUNCTION %s SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan '
            'SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off '
            'SET enable_mergejoin = off SET work_mem = ''64MB''', entry_point);
    END LOOP;

    GRANT USAGE ON SCHEMA onegate TO PUBLIC;
    REVOKE ALL ON ALL ROUTINES IN SCHEMA onegate FROM PUBLIC;
    FOR entry_point IN
        SELECT oid FROM pg_proc WHERE pronamespace = 'onegate'::regnamespace AND proname IN ('enqueue', 'cancel')
    LOOP
        EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', entry_point);
    END LOOP;
END $$;

CALL onegate.pin_functions();
