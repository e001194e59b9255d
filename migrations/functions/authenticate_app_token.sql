CREATE OR REPLACE FUNCTION onegate.authenticate_app_token(p_token text) RETURNS onegate.tokens
LANGUAGE plpgsql AS $$
DECLARE
    found_token onegate.tokens;
BEGIN
    SELECT * INTO found_token FROM onegate.tokens WHERE hash = sha256(convert_to(p_token, 'UTF8')) AND role = 'enqueue';
    IF NOT FOUND THEN
        RAISE invalid_authorization_specification USING MESSAGE = 'ONE-OUT-E-010: this is not an app token';
    END IF;
    RETURN found_token;
END $$;
