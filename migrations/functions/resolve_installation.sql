-- The active installation that an app token and an optional portal key refer to.
CREATE OR REPLACE FUNCTION onegate.resolve_installation(p_token onegate.tokens, p_portal text) RETURNS onegate.installations
LANGUAGE plpgsql AS $$
DECLARE
    environment bigint := (SELECT id FROM onegate.environments WHERE app = p_token.app AND name = p_token.env);
    portal_key text := coalesce(p_portal, p_token.portal);
    matches onegate.installations[];
BEGIN
    IF portal_key IS NULL THEN
        matches := ARRAY(SELECT i FROM onegate.installations i WHERE environment_id = environment LIMIT 2);
    ELSIF portal_key = coalesce(p_token.portal, portal_key) THEN
        matches := ARRAY(SELECT i FROM onegate.installations i WHERE environment_id = environment
                         AND portal_id = (SELECT id FROM onegate.portals WHERE key = portal_key));
    END IF;
    IF cardinality(matches) > 1 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'ONE-OUT-E-013: the app is in several portals; pass portal => ''key''';
    ELSIF coalesce(cardinality(matches), 0) = 0 THEN
        RAISE undefined_object USING MESSAGE = 'ONE-OUT-E-012: the app is not installed in that portal';
    ELSIF NOT (matches[1]).active THEN
        RAISE insufficient_privilege USING MESSAGE = 'ONE-OUT-E-011: the installation is inactive';
    END IF;
    RETURN matches[1];
END $$;
