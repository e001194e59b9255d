-- Runs after the functions have been applied, since replacing a function resets its settings.
CREATE OR REPLACE PROCEDURE onegate.configure_functions() LANGUAGE plpgsql AS $$
DECLARE
    routine regprocedure;
BEGIN
    -- A statement first planned on an empty table keeps that plan when the table is large, so only
    -- index plans may be chosen. Any lookup could also walk the primary key by shard_group alone, so
    -- a lookup by queue has an ORDER BY that only its own index satisfies, and sorting is disabled.
    -- Set on the functions, since a session's SET leaks through a pooler. What they call inherits it.
    FOR routine IN
        SELECT oid FROM pg_proc WHERE pronamespace = 'onegate'::regnamespace AND (prosecdef OR proname IN (
            'claim_jobs', 'complete_batch', 'count_pending_jobs', 'end_pending_jobs', 'enqueue_batch',
            'fail_jobs_of_removed_queues', 'fire_schedules_if_unchanged', 'get_live_jobs', 'inspect_claims',
            'list_busy_queues', 'list_due_schedules', 'list_live_jobs', 'list_queue_heads', 'poll_wakeups'))
    LOOP
        EXECUTE format(
            'ALTER FUNCTION %s SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan '
            'SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off '
            'SET enable_mergejoin = off SET enable_sort = off SET work_mem = ''64MB''', routine);
    END LOOP;

    -- The two public functions keep the privileges that an operator has given them.
    FOR routine IN
        SELECT oid FROM pg_proc WHERE pronamespace = 'onegate'::regnamespace AND proname NOT IN ('enqueue', 'cancel')
    LOOP
        EXECUTE format('REVOKE ALL ON ROUTINE %s FROM PUBLIC', routine);
    END LOOP;
END $$;
