//! Secrets at rest: JSON under XChaCha20-Poly1305, with the nonce in front.

use std::sync::Arc;

use chacha20poly1305::{KeyInit, XChaCha20Poly1305, aead::Aead};
use serde::{Serialize, de::DeserializeOwned};

use super::{DbError, DbResult};
use crate::model::Secret;

const NONCE_BYTES: usize = 24;

#[derive(Clone)]
pub struct SecretCipher(Arc<XChaCha20Poly1305>);

impl SecretCipher {
    pub fn new(key: &Secret) -> Self {
        Self(Arc::new(XChaCha20Poly1305::new(&key.0.into())))
    }

    pub(crate) fn encrypt(&self, value: &impl Serialize) -> DbResult<Vec<u8>> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let plain = serde_json::to_vec(value).map_err(DbError::unreadable)?;
        let ciphertext =
            self.0.encrypt(&nonce.into(), plain.as_slice()).map_err(DbError::unreadable)?;
        Ok([&nonce[..], &ciphertext].concat())
    }

    pub(crate) fn decrypt<T: DeserializeOwned>(&self, ciphertext: &[u8]) -> DbResult<T> {
        let plain = ciphertext
            .split_first_chunk::<NONCE_BYTES>()
            .and_then(|(nonce, ciphertext)| self.0.decrypt(nonce.into(), ciphertext).ok());
        // The parser's own message could quote the secret.
        plain
            .and_then(|plain| serde_json::from_slice(&plain).ok())
            .ok_or_else(|| DbError::unreadable("a secret was encrypted with another secret key"))
    }

    pub(crate) fn encrypt_if_set(
        &self,
        value: Option<&impl Serialize>,
    ) -> DbResult<Option<Vec<u8>>> {
        value.map(|value| self.encrypt(value)).transpose()
    }

    pub(crate) fn decrypt_if_set<T: DeserializeOwned>(
        &self,
        ciphertext: Option<Vec<u8>>,
    ) -> DbResult<Option<T>> {
        ciphertext.map(|ciphertext| self.decrypt(&ciphertext)).transpose()
    }
}
