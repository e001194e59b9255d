//! A key that verifies users' tokens, with the one algorithm that it may be used with.

use jsonwebtoken::{
    Algorithm, DecodingKey, DecodingKeyKind, Header,
    jwk::{AlgorithmParameters, EllipticCurve, Jwk, KeyOperations, PublicKeyUse},
};

const MIN_RSA_BYTES: usize = 2048 / 8;
const ED25519_BYTES: usize = 32;

pub struct SigningKey {
    id: Option<String>,
    pub algorithm: Algorithm,
    pub key: DecodingKey,
}

impl SigningKey {
    pub fn from_secret(secret: &str) -> Option<Self> {
        let key = DecodingKey::from_secret(secret.as_bytes()).ok()?;
        Some(Self { id: None, algorithm: Algorithm::HS256, key })
    }

    /// `None` for a key that is weak, not for signing, or symmetric: a published one is no secret.
    pub fn from_jwk(jwk: Jwk) -> Option<Self> {
        let (purpose, operations) = (&jwk.common.public_key_use, &jwk.common.key_operations);
        if purpose.as_ref().is_some_and(|usage| *usage != PublicKeyUse::Signature)
            || operations.as_ref().is_some_and(|list| !list.contains(&KeyOperations::Verify))
        {
            return None;
        }
        let key = DecodingKey::from_jwk(&jwk).ok()?;
        let algorithm = match (&jwk.algorithm, key.kind()) {
            (_, DecodingKeyKind::RsaModulusExponent { n, .. }) if n.len() >= MIN_RSA_BYTES => {
                jwk.common.key_algorithm.map_or(Ok(Algorithm::RS256), TryInto::try_into).ok()?
            }
            (AlgorithmParameters::EllipticCurve(point), _) => match point.curve {
                EllipticCurve::P256 => Algorithm::ES256,
                EllipticCurve::P384 => Algorithm::ES384,
                _ => return None,
            },
            // jsonwebtoken panics on a shorter one.
            (AlgorithmParameters::OctetKeyPair(_), DecodingKeyKind::SecretOrDer(point))
                if point.len() == ED25519_BYTES =>
            {
                Algorithm::EdDSA
            }
            _ => return None,
        };
        (algorithm.family() == key.family()).then(|| Self { id: jwk.common.key_id, algorithm, key })
    }

    /// A token's header only helps to find the key. It never chooses the algorithm.
    pub fn may_have_signed(&self, header: &Header) -> bool {
        let ids = self.id.as_ref().zip(header.kid.as_ref());
        header.alg == self.algorithm && ids.is_none_or(|(own, named)| own == named)
    }
}
