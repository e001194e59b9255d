-- The status that a job has after a transition. Callers inline it.
CREATE OR REPLACE FUNCTION onegate.get_resulting_status(p_kind onegate.transition_kind) RETURNS onegate.job_status
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE p_kind WHEN 'complete' THEN 'done'::onegate.job_status WHEN 'fail' THEN 'failed'
                       WHEN 'cancel' THEN 'cancelled' ELSE 'pending' END
$$;
