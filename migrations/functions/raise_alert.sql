-- Queues an alert for the installation's alert URL and for its environment's.
CREATE OR REPLACE FUNCTION onegate.raise_alert(p_queue bigint, p_type text, p_details jsonb, p_now timestamptz)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO onegate.alerts (environment_id, installation_id, target, payload, next_attempt_at)
    SELECT e.id, i.id, target, p_details || jsonb_build_object(
               'type', p_type, 'app', q.app, 'environment', q.env, 'portal', i.portal_id,
               'portalKey', q.portal, 'kind', q.kind, 'name', q.name,
               'timestamp', to_char(p_now AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')), p_now
    FROM onegate.named_queues q
    JOIN onegate.installations i ON i.id = q.installation_id
    JOIN onegate.environments e ON e.id = i.environment_id,
    unnest(ARRAY[i.alert_target, e.alert_target]) target
    WHERE q.id = p_queue AND target IS NOT NULL;
END $$;
