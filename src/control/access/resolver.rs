//! Resolving names to installations, queues and tenant keys through the catalog.

use std::{sync::Arc, time::Duration};

use parking_lot::RwLockReadGuard;

use super::{Caller, RequiredRole};
use crate::{
    catalog::{CatalogSync, Index},
    control::{ControlError, ControlResult, Dependencies},
    fairness::TenantKey,
    model::{Installation, JobKind, QueueRef, Scope},
    protocol::enqueue::{EnqueueError, EnqueueErrorKind},
};

/// How long a request waits for a catalog refresh before the database counts as unavailable.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct TenantResolver(Arc<CatalogSync>);

impl TenantResolver {
    pub(in crate::control) fn new(dependencies: &Dependencies) -> Self {
        Self(dependencies.catalog.clone())
    }

    pub(in crate::control) fn read_catalog(&self) -> RwLockReadGuard<'_, Index> {
        self.0.read()
    }

    /// The tenant that is charged for a request: the caller's scope, narrowed by `filter`. If that
    /// is not within one installed environment, the caller's token is a tenant of its own.
    pub fn resolve_tenant(&self, caller: &Caller, filter: &Scope) -> TenantKey {
        let scope = caller.scope();
        let find_tenant = || {
            let app = scope.app.as_ref().or(filter.app.as_ref())?;
            let env = scope.env.as_ref().or(filter.env.as_ref())?;
            let catalog = self.0.read();
            let installations = catalog.get_installations_by_portal(app, env)?;
            let first = installations.values().next()?;
            let installation = match scope.portal.as_ref().or(filter.portal.as_ref()) {
                Some(portal) => installations.get(portal),
                None => (installations.len() == 1).then_some(first),
            };
            // A portal's token must not use the share of an environment that it cannot access.
            if installation.is_none() && scope.portal.is_some() {
                return None;
            }
            let installation = installation.map(|installation| installation.id).unwrap_or_default();
            Some(TenantKey { environment: first.environment.id, installation })
        };
        find_tenant().unwrap_or_else(|| TenantKey::of_token(caller.token_id()))
    }

    /// The tenant for a request without a filter.
    pub fn resolve_caller(&self, caller: &Caller) -> TenantKey {
        self.resolve_tenant(caller, caller.scope())
    }

    pub fn resolve_request(&self, caller: Option<&Caller>) -> TenantKey {
        caller.map_or(TenantKey::UNAUTHENTICATED, |caller| self.resolve_caller(caller))
    }

    /// Afterwards the catalog holds every change that was committed before the call.
    pub(in crate::control) async fn refresh(&self) -> ControlResult<()> {
        if self.0.is_disconnected() {
            return Err(ControlError::database_unavailable());
        }
        let refreshed = tokio::time::timeout(REFRESH_TIMEOUT, self.0.refresh()).await;
        Ok(refreshed.map_err(|_| ControlError::database_unavailable())??)
    }

    pub(in crate::control) async fn refresh_if_stale(&self) -> ControlResult<()> {
        if self.0.is_current() { Ok(()) } else { self.refresh().await }
    }

    /// Retries a miss after a refresh, since another gateway may have just created the object.
    pub(in crate::control) async fn find_or_refresh<T>(
        &self,
        find: impl Fn(&Index) -> Option<T>,
    ) -> ControlResult<Option<T>> {
        let found = find(&self.0.read());
        if found.is_some() {
            return Ok(found);
        }
        self.refresh().await?;
        Ok(find(&self.0.read()))
    }

    /// Authorizes `caller` and refreshes the catalog first, which costs a query.
    pub(in crate::control) async fn resolve_installation(
        &self,
        caller: &Caller,
        required: RequiredRole,
        scope: &Scope,
    ) -> ControlResult<Arc<Installation>> {
        caller.authorize(required, scope, "installation")?;
        self.refresh().await?;
        let installation = self.0.read().find_installation_by_scope(scope).cloned();
        installation.ok_or(ControlError::NotFound("installation"))
    }

    pub(in crate::control) async fn resolve_queue(
        &self,
        caller: &Caller,
        required: RequiredRole,
        scope: &Scope,
        kind: JobKind,
        name: &str,
    ) -> ControlResult<QueueRef> {
        let installation = self.resolve_installation(caller, required, scope).await?;
        let queue = installation
            .find_declared_queue(kind, name)
            .ok_or(ControlError::NotFound(kind.as_str()))?;
        Ok(QueueRef::new(&installation, queue))
    }
}

/// The app, the environment and the portal.
pub(in crate::control) fn get_name_parts(installation: &Installation) -> [&str; 3] {
    [&installation.environment.app, &installation.environment.name, &installation.portal.key]
}

/// As [`Scope::contains`], without allocating a scope for each installation.
pub(in crate::control) fn is_in_scope(installation: &Installation, scope: &Scope) -> bool {
    let filters = [&scope.app, &scope.env, &scope.portal];
    let mut parts = filters.into_iter().zip(get_name_parts(installation));
    parts.all(|(filter, name)| filter.as_deref().is_none_or(|filter| filter == name))
}

pub(in crate::control) fn require_active(installation: &Installation) -> Result<(), EnqueueError> {
    if installation.active {
        Ok(())
    } else {
        Err(EnqueueErrorKind::NotAllowed.with_message("the installation is inactive"))
    }
}
