//! Installing an environment in a portal, updating the installation, and uninstalling it.

pub(super) mod queries;
mod update;
mod views;

use serde_json::json;
pub(super) use update::InstallationUpdate;
pub use views::{InstallationInput, InstallationView, LimitsInput};

use self::queries::StoredInstallation;
use super::{
    Caller, ControlError, ControlResult, Dependencies, NameQuery, Page,
    access::{RequiredRole, TenantResolver},
    apps::load_environment,
    configuration::{ConfigChange, ConfigWriter},
    pagination::NameRange,
    portals::queries::insert_missing_portals,
    queues::queries::sync_queues,
    schedules::plan_schedules,
    tokens::revoke_tokens_in_scope,
};
use crate::{db::Database, engine::purge::mark_for_purge, model::Scope, net::client::Egress};

pub struct InstallationService {
    database: Database,
    resolver: TenantResolver,
    config: ConfigWriter,
    egress: Egress,
}

impl InstallationService {
    pub(super) fn new(dependencies: &Dependencies, config: &ConfigWriter) -> Self {
        Self {
            database: dependencies.database.clone(),
            resolver: TenantResolver::new(dependencies),
            config: config.clone(),
            egress: dependencies.egress.clone(),
        }
    }

    /// The installations within both `filter` and the caller's scope.
    pub async fn list_installations(
        &self,
        caller: &Caller,
        filter: &Scope,
        query: NameQuery,
    ) -> ControlResult<Page<InstallationView>> {
        let scope = caller.authorize_listing(filter, "installation")?;
        let (range, cipher) = (query.into_range()?, self.database.cipher());
        let tenant = self.resolver.resolve_tenant(caller, &scope);
        let mut connection = self.database.acquire(tenant).await?;
        let rows = queries::list_installations(&mut connection, cipher, &scope, &range).await?;
        Ok(Page::new(rows, range.row_limit, StoredInstallation::to_sort_key).map(Into::into))
    }

    pub async fn get_installation(
        &self,
        caller: &Caller,
        scope: &Scope,
    ) -> ControlResult<InstallationView> {
        let mut page = self.list_installations(caller, scope, NameQuery::default()).await?;
        page.items.pop().ok_or(ControlError::NotFound("installation"))
    }

    /// The services in its manifest. A portal's token may read these, but not the environment.
    pub async fn list_declared_services(
        &self,
        caller: &Caller,
        scope: &Scope,
    ) -> ControlResult<Vec<String>> {
        let installation =
            self.resolver.resolve_installation(caller, RequiredRole::Read, scope).await?;
        let services = installation.environment.manifest.declared_services();
        Ok(services.into_iter().map(Into::into).collect())
    }

    pub async fn put_installation(
        &self,
        caller: &Caller,
        scope: &Scope,
        input: InstallationInput,
    ) -> ControlResult<InstallationView> {
        let update =
            InstallationUpdate::validate(&self.egress, caller, scope.clone(), input).await?;
        let write = |mut change: ConfigChange| async {
            let view = save_installation(&mut change, caller, &update).await?;
            let action = if view.created { "installation.create" } else { "installation.update" };
            change.commit(caller, action, scope, &update.to_audit_detail()).await?;
            Ok(view)
        };
        self.config.apply(self.resolver.resolve_tenant(caller, scope), write).await
    }

    /// Its jobs and history become invisible at once, and are purged in the background.
    pub async fn delete_installation(&self, caller: &Caller, scope: &Scope) -> ControlResult<()> {
        self.resolver.resolve_installation(caller, RequiredRole::Operator, scope).await?;
        let write = |mut change: ConfigChange| async {
            uninstall_scope(&mut change, scope, true).await?;
            change.commit(caller, "installation.delete", scope, &json!({})).await
        };
        self.config.apply(self.resolver.resolve_tenant(caller, scope), write).await
    }
}

/// Creates the installation and its portal if they do not exist, and applies `update`.
pub(super) async fn save_installation(
    change: &mut ConfigChange,
    caller: &Caller,
    update: &InstallationUpdate,
) -> ControlResult<InstallationView> {
    let scope = &update.scope;
    // First, so that a portal's token cannot learn which apps exist elsewhere.
    if !caller.is_operator()
        && queries::list_installation_ids(&mut change.transaction, scope).await?.is_empty()
    {
        return Err(ControlError::Forbidden("only an operator installs an app".into()));
    }
    let environment = load_environment(change, &Scope { portal: None, ..scope.clone() }).await?;
    let ConfigChange { transaction, cipher, now, .. } = change;
    let portals = scope.portal.as_slice();
    insert_missing_portals(transaction, portals).await?;
    let new_ids =
        queries::insert_missing_installations(transaction, environment.id, portals).await?;
    let created = !new_ids.is_empty();
    if created {
        sync_queues(transaction, environment.id, &environment.manifest, &new_ids, *now).await?;
    }

    let mut rows = queries::list_installations(transaction, cipher, scope, &NameRange::ALL).await?;
    let mut stored = rows.pop().ok_or(ControlError::NotFound("installation"))?;
    let alert_secret = update.apply(&mut stored)?;
    if let Some(host) = queries::update_installation(transaction, cipher, &stored).await?.pop() {
        let cause = format!("the host {host} belongs to another installation");
        return Err(ControlError::Conflict(cause));
    }
    plan_schedules(change, &environment.manifest, &[stored.id]).await?;
    Ok(InstallationView { alert_secret, created, ..stored.into() })
}

/// Deletes the installations within `scope`, and revokes the tokens scoped to it, which must not
/// become valid again if the name is reused.
pub(super) async fn uninstall_scope(
    change: &mut ConfigChange,
    scope: &Scope,
    cascade: bool,
) -> ControlResult<()> {
    let ids = queries::list_installation_ids(&mut change.transaction, scope).await?;
    if !cascade && !ids.is_empty() {
        return Err(ControlError::Conflict(format!(
            "it has {} installation(s); add ?cascade=true to delete them with their jobs and history",
            ids.len()
        )));
    }
    mark_for_purge(&mut change.transaction, &ids).await?;
    queries::delete_installations(&mut change.transaction, &ids).await?;
    change.changed_ids.installations.extend(ids);
    revoke_tokens_in_scope(change, scope, None).await
}
