//! The keys that identity providers publish, fetched on demand and cached.
//!
//! While a provider is unreachable its last keys stay in use, including one that it has revoked.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use http::{
    HeaderValue, Request, StatusCode,
    header::{ACCEPT, USER_AGENT},
};
use jsonwebtoken::Header;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::{Timing, signing_key::SigningKey};
use crate::{
    fairness::{FairSemaphore, TenantKey},
    model::{AppUrl, UrlError},
    net::client::{Body, BodyEnd, Egress, NetworkScope, Route, SendError, read_capped},
};

const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 256 * 1024;
const MAX_KEYS: usize = 100;
/// Fetches have their own pool, so that a busy edge still learns of revoked keys.
const MAX_CONCURRENT_FETCHES: usize = 16;
/// Evicts the URLs that no portal uses any more.
const CACHE_TTL: Duration = Duration::from_hours(24);

#[derive(Clone)]
pub struct KeySets {
    egress: Egress,
    /// Shared out by the tenant whose request starts the fetch.
    fetch_permits: FairSemaphore,
    timing: Timing,
    by_url: Arc<Mutex<HashMap<String, KeySet>>>,
}

struct KeySet {
    keys: Arc<[SigningKey]>,
    /// When the last fetch ended, successfully or not.
    fetched_at: Option<Instant>,
    is_failing: bool,
    /// Set while a fetch runs, and cancelled when it ends.
    fetch: Option<CancellationToken>,
}

#[derive(Debug, thiserror::Error)]
enum FetchError {
    #[error(transparent)]
    Url(#[from] UrlError),
    #[error(transparent)]
    Path(#[from] http::uri::InvalidUri),
    #[error(transparent)]
    Send(#[from] SendError),
    #[error("timed out after {} s", FETCH_TIMEOUT.as_secs())]
    TimedOut,
    #[error("the response status was {0}")]
    Status(StatusCode),
    #[error("the response is truncated or longer than {MAX_DOCUMENT_BYTES} bytes")]
    Incomplete,
    #[error("the response is not a key set: {0}")]
    Json(#[from] serde_json::Error),
}

impl KeySets {
    pub fn new(egress: Egress, timing: Timing) -> Self {
        Self {
            egress: egress.with_max_connections(MAX_CONCURRENT_FETCHES),
            fetch_permits: FairSemaphore::new(MAX_CONCURRENT_FETCHES as u64),
            timing,
            by_url: Arc::default(),
        }
    }

    /// The keys at `url`, fetched first if no cached key can have signed the token.
    pub async fn get_keys(
        &self,
        url: &str,
        token: &Header,
        tenant: TenantKey,
    ) -> Arc<[SigningKey]> {
        let (keys, pending_fetch) = self.check_cache(url, token, tenant);
        let Some(fetch) = pending_fetch else { return keys };
        fetch.cancelled().await;
        self.by_url.lock().get(url).map_or(keys, |set| set.keys.clone())
    }

    /// Starts a fetch if one is due, and returns it if the request should wait for it.
    fn check_cache(
        &self,
        url: &str,
        token: &Header,
        tenant: TenantKey,
    ) -> (Arc<[SigningKey]>, Option<CancellationToken>) {
        let mut by_url = self.by_url.lock();
        let set = match by_url.get_mut(url) {
            Some(set) => set,
            None => {
                by_url.retain(|_, set| set.fetch.is_some() || set.age() < CACHE_TTL);
                let empty =
                    KeySet { keys: [].into(), fetched_at: None, is_failing: false, fetch: None };
                by_url.entry(url.to_owned()).or_insert(empty)
            }
        };
        let is_known = set.keys.iter().any(|key| key.may_have_signed(token));
        let (age, timing) = (set.age(), self.timing);
        let is_due =
            age >= if is_known { timing.key_refresh_interval } else { timing.key_retry_interval };
        if is_due && set.fetch.is_none() {
            set.fetch = Some(CancellationToken::new());
            // A task of its own, so that one client that disconnects does not cancel it for the others.
            tokio::spawn(self.clone().refresh(url.to_owned(), tenant));
        }
        // After a period without requests the cache may hold a key that was revoked long ago.
        let is_stale = age >= timing.key_refresh_interval * 2 && !set.is_failing;
        (set.keys.clone(), set.fetch.clone().filter(|_| !is_known || is_stale))
    }

    async fn refresh(self, url: String, tenant: TenantKey) {
        let fetched = tokio::time::timeout(FETCH_TIMEOUT, self.fetch_keys(&url, tenant)).await;
        let fetched = fetched.unwrap_or(Err(FetchError::TimedOut));
        if let Err(error) = &fetched {
            // A query may hold a credential.
            let url = url.split('?').next();
            tracing::warn!(url, %error, "cannot fetch a portal's signing keys");
        }
        let mut by_url = self.by_url.lock();
        let Some(set) = by_url.get_mut(&url) else { return };
        set.fetched_at = Some(Instant::now());
        set.is_failing = fetched.is_err();
        if let Ok(keys) = fetched {
            set.keys = keys;
        }
        if let Some(fetch) = set.fetch.take() {
            fetch.cancel();
        }
    }

    async fn fetch_keys(
        &self,
        url: &str,
        tenant: TenantKey,
    ) -> Result<Arc<[SigningKey]>, FetchError> {
        /// Keys are parsed individually, so that one of an unknown type does not invalidate the rest.
        #[derive(Deserialize)]
        struct Document {
            keys: Vec<serde_json::Value>,
        }

        let url: AppUrl = url.parse()?;
        let mut request = Request::new(Body::default());
        *request.uri_mut() = url.path_and_query().parse()?;
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static("application/json"));
        request.headers_mut().insert(USER_AGENT, HeaderValue::from_static("onegate"));
        let route = Route { scope: NetworkScope::AppNetworks, fresh_connection: true };
        let _permit = self.fetch_permits.acquire(tenant, 1).await;
        let response = self.egress.send(&url, request, route).await?;
        if response.status() != StatusCode::OK {
            return Err(FetchError::Status(response.status()));
        }
        let body = read_capped(response.into_body(), MAX_DOCUMENT_BYTES).await;
        let BodyEnd::Complete = body.end else { return Err(FetchError::Incomplete) };
        let keys = serde_json::from_slice::<Document>(&body.bytes)?.keys.into_iter();
        let usable = keys.filter_map(|key| SigningKey::from_jwk(serde_json::from_value(key).ok()?));
        Ok(usable.take(MAX_KEYS).collect())
    }
}

impl KeySet {
    fn age(&self) -> Duration {
        self.fetched_at.map_or(Duration::MAX, |fetched_at| fetched_at.elapsed())
    }
}
