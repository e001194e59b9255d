//! The context token.

use std::sync::{Arc, LazyLock};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use onegate::protocol::{
    context::{self, Claims},
    enqueue::EnqueueParser,
};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{build_parser, build_seeded_config, mutate};

static ISSUER: LazyLock<EnqueueParser> = LazyLock::new(build_parser);

fn build_claims() -> Value {
    let id = uuid::Uuid::nil();
    json!({
        "mode": "job", "app": "crm", "environment": "live", "portal": id, "portalKey": "acme",
        "user": { "sub": "u1" }, "permissions": ["read"], "acting": false, "service": null,
        "job": { "id": id, "kind": "queue", "name": "work" }, "exp": ISSUER.now.seconds() + 60,
    })
}

fn sign_claims(claims: &[u8]) -> String {
    let payload = URL_SAFE_NO_PAD.encode(claims);
    let tag = ISSUER.installation.environment.context_key.sign(&[payload.as_bytes()]);
    format!("{payload}.{}", URL_SAFE_NO_PAD.encode(tag))
}

fn build_valid_token() -> String {
    sign_claims(build_claims().to_string().as_bytes())
}

fn verify(token: &str) -> Option<Claims<'static>> {
    context::verify(token, ISSUER.now, |_| Some(Arc::clone(&ISSUER.installation))).map(|ok| ok.0)
}

proptest! {
    #![proptest_config(build_seeded_config(500))]

    #[test]
    fn a_token_verifies_in_exactly_one_encoding(
        token in mutate::text(Just(build_valid_token()), &[".", "=", "==", "A", "B", "_", "-", "+", "/"]),
    ) {
        prop_assert_eq!(verify(&token).is_some(), token == build_valid_token());
    }

    #[test]
    fn changed_claims_fail_under_the_old_tag(changed in mutate::json(vec![build_claims()])) {
        let valid_token = build_valid_token();
        let token = format!("{}.{}", URL_SAFE_NO_PAD.encode(changed), valid_token.split_once('.').unwrap().1);
        prop_assert_eq!(verify(&token).is_some(), token == valid_token);
    }

    #[test]
    fn even_signed_claims_count_only_until_they_expire(changed in mutate::json(vec![build_claims()])) {
        if let Some(claims) = verify(&sign_claims(&changed)) {
            prop_assert!(claims.exp >= ISSUER.now.seconds() && claims.service.is_none());
        }
    }
}
