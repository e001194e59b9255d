//! A request's signed identity headers. Those of anonymous requests are cached for a second.

use std::{
    cell::RefCell,
    collections::hash_map::Entry,
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use http::HeaderMap;

use super::users::AuthenticatedUser;
use crate::{
    model::{Installation, InstallationId, Timestamp},
    protocol::context::{Claims, Mode, REQUEST_LIFETIME, RequestBuildError, User},
};

/// For these, the forwarding headers and a browser's own.
const HEADER_MAP_CAPACITY: usize = 24;
const CACHE_TTL: Duration = Duration::from_secs(1);

#[derive(Default)]
struct HeaderCache {
    expires_at: Option<Instant>,
    /// A change of configuration makes a new `Installation`, so pointer equality validates an entry.
    headers: HashMap<InstallationId, (Arc<Installation>, HeaderMap)>,
}

thread_local! {
    static ANONYMOUS_HEADERS: RefCell<HeaderCache> = RefCell::default();
}

pub fn build_headers(
    user: Option<&AuthenticatedUser>,
    installation: &Arc<Installation>,
    now: Instant,
) -> Result<HeaderMap, RequestBuildError> {
    if user.is_some() {
        return sign_headers(user, installation);
    }
    ANONYMOUS_HEADERS.with_borrow_mut(|cache| {
        if cache.expires_at.is_none_or(|expires_at| expires_at <= now) {
            cache.expires_at = Some(now + CACHE_TTL);
            cache.headers.clear();
        }
        let (_, headers) = match cache.headers.entry(installation.id) {
            Entry::Occupied(cached) if Arc::ptr_eq(&cached.get().0, installation) => {
                cached.into_mut()
            }
            stale => {
                let headers = sign_headers(None, installation)?;
                stale.insert_entry((installation.clone(), headers)).into_mut()
            }
        };
        Ok(headers.clone())
    })
}

fn sign_headers(
    user: Option<&AuthenticatedUser>,
    installation: &Installation,
) -> Result<HeaderMap, RequestBuildError> {
    let now = Timestamp::real_now();
    let mut context = Claims::anonymous(installation, now + REQUEST_LIFETIME);
    if let Some(AuthenticatedUser { sub, acting, permissions }) = user {
        context.mode = Mode::User;
        context.user = Some(User { sub: sub.into() });
        context.acting = *acting;
        context.permissions = permissions.clone();
    }
    let mut headers = HeaderMap::with_capacity(HEADER_MAP_CAPACITY);
    context.write_headers(
        &mut headers,
        installation,
        &installation.environment.signing_keys,
        now,
    )?;
    Ok(headers)
}
