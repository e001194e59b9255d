//! API tokens. Only their hashes are stored.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Secret, TokenId};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    sqlx::Encode,
    sqlx::Decode,
    utoipa::ToSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[sqlx(rename_all = "lowercase")]
pub enum Role {
    /// Everything, everywhere.
    Operator,
    /// Reads and changes what is in its scope.
    Write,
    /// Reads what is in its scope.
    Read,
    /// An app's token: enqueues, reads and cancels its environment's jobs.
    Enqueue,
}

/// A part of the system. What is unset is unrestricted.
#[derive(
    Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema, sqlx::FromRow,
)]
pub struct Scope {
    pub app: Option<String>,
    pub env: Option<String>,
    pub portal: Option<String>,
}

impl Scope {
    pub fn environment(app: &str, env: &str) -> Self {
        Self { app: Some(app.into()), env: Some(env.into()), portal: None }
    }

    pub fn portal(key: &str) -> Self {
        Self::default().in_portal(key)
    }

    pub fn in_portal(self, key: &str) -> Self {
        Self { portal: Some(key.into()), ..self }
    }

    fn parts(&self) -> [&Option<String>; 3] {
        [&self.app, &self.env, &self.portal]
    }

    /// Whether all of `other` lies within this scope.
    pub fn contains(&self, other: &Self) -> bool {
        self.parts().iter().zip(other.parts()).all(|(own, other)| own.is_none() || *own == other)
    }

    /// What lies within both, if anything can.
    pub fn intersect(&self, other: &Self) -> Option<Self> {
        let both = Self {
            app: self.app.clone().or_else(|| other.app.clone()),
            env: self.env.clone().or_else(|| other.env.clone()),
            portal: self.portal.clone().or_else(|| other.portal.clone()),
        };
        other.contains(&both).then_some(both)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema, sqlx::FromRow)]
pub struct Token {
    pub id: TokenId,
    pub name: String,
    pub role: Role,
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub scope: Scope,
}

pub type TokenHash = [u8; 32];

const GENERATED_TOKEN_BYTES: usize = 46;

/// The text of a new token. Its 256 random bits make a slow hash unnecessary.
pub fn generate_token() -> String {
    format!("og_{}", URL_SAFE_NO_PAD.encode(Secret::generate().0))
}

pub fn hash_token(text: &str) -> TokenHash {
    Sha256::digest(text).into()
}

/// Whether a person may have chosen it. The gateway's own tokens and contexts are at least this long.
pub fn is_guessable(text: &str) -> bool {
    text.len() < GENERATED_TOKEN_BYTES
}
