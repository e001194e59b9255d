//! Environments, portals and the installations that join them.

use std::sync::Arc;

use hmac::{Hmac, KeyInit, Mac};
use http::HeaderMap;
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use utoipa::ToSchema;

use super::{
    AppUrl, EnvironmentId, InstallationId, JobKind, Manifest, PortalId, QueueId, Scope, Shard,
    TenantQueue, Timestamp,
};

pub const DEFAULT_ENVIRONMENT: &str = "live";
pub const DEFAULT_PORTAL: &str = "default";

pub struct Environment {
    pub id: EnvironmentId,
    pub app: String,
    pub name: String,
    pub url: AppUrl,
    pub manifest: Manifest,
    /// Sent with every request to the app, for its host's own protection.
    pub headers: HeaderMap,
    pub signing_keys: SigningKeys,
    /// Known to the gateway alone. Replacing it invalidates every context token of the environment.
    pub context_key: MacKey,
    pub paused: bool,
}

pub struct Portal {
    pub id: PortalId,
    pub key: String,
    pub identity: Option<Identity>,
}

/// The tenant: an environment installed in a portal.
pub struct Installation {
    pub id: InstallationId,
    pub shard: Shard,
    pub environment: Arc<Environment>,
    pub portal: Arc<Portal>,
    pub active: bool,
    pub hosts: Vec<String>,
    pub limits: Limits,
    pub approved_services: Vec<Approval>,
    pub queues: Vec<TenantQueue>,
}

impl Installation {
    pub fn scope(&self) -> Scope {
        Scope::environment(&self.environment.app, &self.environment.name)
            .in_portal(&self.portal.key)
    }

    pub fn queue(&self, id: QueueId) -> Option<&TenantQueue> {
        self.queues.iter().find(|queue| queue.id == id)
    }

    pub fn find_declared_queue(&self, kind: JobKind, name: &str) -> Option<&TenantQueue> {
        let matches = |queue: &&TenantQueue| queue.rules.kind == kind && queue.rules.name == name;
        self.queues.iter().find(matches).filter(|queue| !queue.removed)
    }

    /// Whether jobs may be sent at all.
    pub fn is_delivering(&self) -> bool {
        self.active && !self.environment.paused
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema, sqlx::FromRow)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    pub concurrency: i32,
    pub enqueue_per_second: i32,
    pub max_pending: i64,
}

/// A portal's permission for an app to call a service from its jobs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    pub name: String,
    /// Passed to the service inside the signed identity.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub options: serde_json::Map<String, serde_json::Value>,
}

/// Something outside the gateway that jobs may call through it.
pub struct Service {
    pub name: String,
    pub url: AppUrl,
    pub methods: Vec<String>,
    pub in_jobs: bool,
    pub signing_keys: SigningKeys,
}

/// How the edge recognises a portal's users. Exactly one of the two key sources is set.
#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Identity {
    pub jwks_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hs256_secret: Option<String>,
    pub issuer: String,
    pub audience: String,
    /// The cookie that may contain the JWT instead of a bearer token.
    pub cookie: Option<String>,
    /// The claim that lists the user's permissions; `permissions` unless set.
    pub permissions_claim: Option<String>,
}

/// An HMAC-SHA256 key, set up once because every request uses it.
#[derive(Clone)]
pub struct MacKey(Hmac<Sha256>);

impl MacKey {
    pub fn new(secret: &Secret) -> Self {
        // HMAC pads a short key with zeros to its block size; doing so here needs no error path.
        let mut block = hmac::digest::Key::<Hmac<Sha256>>::default();
        block.iter_mut().zip(secret.0).for_each(|(slot, byte)| *slot = byte);
        Self(KeyInit::new(&block))
    }

    fn compute(&self, parts: &[&[u8]]) -> Hmac<Sha256> {
        let mut mac = self.0.clone();
        parts.iter().for_each(|part| mac.update(part));
        mac
    }

    pub fn sign(&self, parts: &[&[u8]]) -> [u8; 32] {
        self.compute(parts).finalize().into_bytes().into()
    }

    /// Compares in constant time.
    pub fn verify(&self, parts: &[&[u8]], tag: &[u8]) -> bool {
        self.compute(parts).verify_slice(tag).is_ok()
    }
}

/// Thirty-two random bytes. It has no `Debug`, so that it cannot be logged.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Secret(pub [u8; 32]);

impl Secret {
    pub fn generate() -> Self {
        Self(rand::random())
    }
}

/// The key that signs requests and, during the overlap after a rotation, the previous one.
#[derive(Clone)]
pub struct SigningKeys {
    pub current: MacKey,
    pub previous: Option<(MacKey, Timestamp)>,
}

impl SigningKeys {
    pub fn new(secret: &Secret) -> Self {
        Self { current: MacKey::new(secret), previous: None }
    }

    pub fn list_active(&self, now: Timestamp) -> impl Iterator<Item = &MacKey> {
        let previous = self.previous.as_ref().filter(|(_, until)| now < *until);
        std::iter::once(&self.current).chain(previous.map(|(key, _)| key))
    }
}
