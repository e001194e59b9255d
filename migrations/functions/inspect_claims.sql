-- Deletes the claims in p_finished. Of the other claims that belong to p_node or touch p_shards, and that
-- are not in p_tracked, it returns the jobs that are still running and deletes the claims that have none.
CREATE OR REPLACE FUNCTION onegate.inspect_claims(
    p_group smallint, p_node bigint, p_shards smallint[], p_tracked bigint[], p_finished bigint[])
RETURNS TABLE (
    id uuid, queue_id bigint, claim bigint, claimed_by bigint, claimed_at timestamptz, is_claimant_alive boolean,
    run_at timestamptz, scheduled_at timestamptz, attempts integer, failures smallint, interruptions smallint)
LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    untracked bigint;
    spent bigint[] := p_finished;
BEGIN
    FOR untracked IN
        SELECT token FROM onegate.claims
        WHERE shard_group = p_group AND (node_id = p_node OR shards && p_shards)
          AND token NOT IN (SELECT unnest(p_tracked || p_finished))
    LOOP
        RETURN QUERY
        SELECT id, queue_id, claim, claimed_by, claimed_at, claimed_by IN (SELECT n.id FROM onegate.nodes n),
               run_at, scheduled_at, attempts, failures, interruptions
        FROM onegate.get_live_jobs(p_group, (SELECT job_ids FROM onegate.claims WHERE shard_group = p_group AND token = untracked))
        WHERE claim = untracked;
        IF NOT FOUND THEN
            spent := spent || untracked;
        END IF;
    END LOOP;

    IF cardinality(spent) > 0 THEN
        DELETE FROM onegate.claims WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM onegate.claims WHERE shard_group = p_group AND token = spent_token FOR UPDATE SKIP LOCKED)
            FROM unnest(spent) spent_token));
    END IF;
END $$;
