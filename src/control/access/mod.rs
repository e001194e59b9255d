//! Authentication, authorization, and resolving a request to its tenant.

mod caller;
mod failure_limiter;
mod resolver;

pub(super) use caller::RequiredRole;
pub use caller::{Caller, CallerSlot};
pub use failure_limiter::AuthFailureLimiter;
pub use resolver::TenantResolver;
pub(super) use resolver::{get_name_parts, is_in_scope, require_active};

use super::{ControlResult, Dependencies};
use crate::{catalog::Index, clock::Clock, model::hash_token, protocol::context};

pub struct Authenticator {
    resolver: TenantResolver,
    clock: Clock,
}

impl Authenticator {
    pub(super) fn new(dependencies: &Dependencies) -> Self {
        Self {
            resolver: TenantResolver::new(dependencies),
            clock: dependencies.engine.clock.clone(),
        }
    }

    /// Returns `None` for a token that is unknown, revoked or expired.
    ///
    /// An unknown token refreshes the catalog. Concurrent refreshes share one read and one connection.
    pub async fn authenticate(&self, bearer: &str) -> ControlResult<Option<Caller>> {
        self.resolver.refresh_if_stale().await?;
        let now = self.clock.real_now();
        let find_caller = |catalog: &Index| {
            if let Some(token) = catalog.get_token(&hash_token(bearer)) {
                return Some(Caller::from_token(token.clone()));
            }
            let (claims, installation) = context::verify(bearer, now, |claims| {
                catalog
                    .find_installation(&claims.app, &claims.environment, &claims.portal_key)
                    .filter(|installation| installation.portal.id == claims.portal)
            })?;
            Some(Caller::from_context(claims, installation.scope()))
        };
        self.resolver.find_or_refresh(find_caller).await
    }

    /// Reads only the catalog, however stale, so the token may have been revoked.
    pub fn find_cached_caller(&self, bearer: &str) -> Option<Caller> {
        self.resolver.read_catalog().get_token(&hash_token(bearer)).cloned().map(Caller::from_token)
    }
}
