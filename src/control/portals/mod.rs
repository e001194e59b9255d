//! Portals, and the identity providers of their users.

pub(super) mod queries;
mod views;

use serde_json::json;
pub use views::{PortalInput, PortalView, SavedPortal};

use self::queries::StoredPortal;
use super::{
    Caller, ControlError, ControlResult, Dependencies, NameQuery, Page,
    access::{RequiredRole, TenantResolver},
    configuration::{ConfigChange, ConfigWriter},
    installations::{
        InstallationInput, InstallationUpdate, queries::list_installation_ids, save_installation,
        uninstall_scope,
    },
    pagination::NameRange,
    validation::{validate_label, validate_length, validate_slug, validate_url},
};
use crate::{
    db::Database,
    model::{DEFAULT_ENVIRONMENT, Identity, PortalId, Problem, Scope},
    net::client::{Egress, NetworkScope},
};

const MAX_INSTALLS: usize = 100;
/// A short secret can be brute-forced offline from any single JWT.
const MIN_HS256_SECRET_BYTES: usize = 16;

pub struct PortalService {
    database: Database,
    resolver: TenantResolver,
    config: ConfigWriter,
    egress: Egress,
}

impl PortalService {
    pub(super) fn new(dependencies: &Dependencies, config: &ConfigWriter) -> Self {
        Self {
            database: dependencies.database.clone(),
            resolver: TenantResolver::new(dependencies),
            config: config.clone(),
            egress: dependencies.egress.clone(),
        }
    }

    /// The portals within both `filter` and the caller's scope.
    pub async fn list_portals(
        &self,
        caller: &Caller,
        filter: &Scope,
        query: NameQuery,
    ) -> ControlResult<Page<PortalView>> {
        let scope = caller.authorize_listing(filter, "portal")?;
        let (range, cipher) = (query.into_range()?, self.database.cipher());
        let tenant = self.resolver.resolve_tenant(caller, &scope);
        let mut connection = self.database.acquire(tenant).await?;
        let rows = queries::list_portals(&mut connection, cipher, &scope, &range).await?;
        Ok(Page::new(rows, range.row_limit, |portal| portal.key.clone()).map(Into::into))
    }

    pub async fn get_portal(&self, caller: &Caller, key: &str) -> ControlResult<PortalView> {
        let mut page = self.list_portals(caller, &Scope::portal(key), NameQuery::default()).await?;
        page.items.pop().ok_or(ControlError::NotFound("portal"))
    }

    pub async fn put_portal(
        &self,
        caller: &Caller,
        key: &str,
        input: PortalInput,
    ) -> ControlResult<SavedPortal> {
        let (scope, PortalInput { name, identity, install }) = (Scope::portal(key), input);
        caller.authorize(RequiredRole::Write, &scope, "portal")?;
        caller.require_operator_for("identity", identity.is_some())?;
        validate_slug("key", key)?;
        name.as_deref().map_or(Ok(()), |name| validate_label("name", name))?;
        if let Some(Some(identity)) = &identity {
            self.validate_identity(identity).await?;
        }
        let updates = self.validate_installs(caller, key, install.unwrap_or_default()).await?;
        let installs: Vec<_> = updates.iter().map(InstallationUpdate::to_audit_detail).collect();
        let detail =
            json!({ "name": name, "identitySet": identity.is_some(), "install": installs });

        let write = |mut change: ConfigChange| async {
            let existing = find_portal(&mut change, &scope).await?;
            let created = existing.is_none();
            if created {
                caller.require_role(RequiredRole::Operator)?;
            }
            let mut portal = existing.unwrap_or_else(|| StoredPortal {
                id: PortalId(uuid::Uuid::now_v7()),
                key: key.into(),
                name: key.into(),
                identity: None,
            });
            portal.name = name.clone().unwrap_or(portal.name);
            portal.identity = identity.clone().unwrap_or(portal.identity);
            queries::upsert_portal(&mut change.transaction, &change.cipher, &portal).await?;
            change.changed_ids.installations =
                list_installation_ids(&mut change.transaction, &scope).await?;
            let mut installations = Vec::new();
            for (index, update) in updates.iter().enumerate() {
                let saved = save_installation(&mut change, caller, update).await;
                installations.push(saved.map_err(|error| prefix_error_path(index, error))?);
            }
            let action = if created { "portal.create" } else { "portal.update" };
            change.commit(caller, action, &scope, &detail).await?;
            Ok(SavedPortal { portal: portal.into(), installations, created })
        };
        self.config.apply(self.resolver.resolve_tenant(caller, &scope), write).await
    }

    async fn validate_installs(
        &self,
        caller: &Caller,
        portal_key: &str,
        inputs: Vec<InstallationInput>,
    ) -> ControlResult<Vec<InstallationUpdate>> {
        validate_length("install", &inputs, MAX_INSTALLS)?;
        let mut updates = Vec::new();
        for (index, input) in inputs.into_iter().enumerate() {
            let Some(app) = &input.app else {
                return Err(ControlError::invalid(&format!("install[{index}].app"), "is required"));
            };
            let env = input.env.as_deref().unwrap_or(DEFAULT_ENVIRONMENT);
            let scope = Scope::environment(app, env).in_portal(portal_key);
            let update = InstallationUpdate::validate(&self.egress, caller, scope, input).await;
            updates.push(update.map_err(|error| prefix_error_path(index, error))?);
        }
        Ok(updates)
    }

    async fn validate_identity(&self, identity: &Identity) -> ControlResult<()> {
        match (&identity.jwks_url, &identity.hs256_secret) {
            (Some(url), None) => {
                let (path, network_scope) = ("identity.jwksUrl", NetworkScope::AppNetworks);
                validate_url(&self.egress, path, url.parse(), network_scope).await?;
            }
            (None, Some(secret)) if secret.len() >= MIN_HS256_SECRET_BYTES => {}
            (None, Some(_)) => {
                let message = format!("must be at least {MIN_HS256_SECRET_BYTES} bytes long");
                return Err(ControlError::invalid("identity.hs256Secret", message));
            }
            _ => {
                let message = "needs either jwksUrl or hs256Secret";
                return Err(ControlError::invalid("identity", message));
            }
        }
        for (path, label) in [
            ("identity.issuer", Some(&identity.issuer)),
            ("identity.audience", Some(&identity.audience)),
            ("identity.cookie", identity.cookie.as_ref()),
            ("identity.permissionsClaim", identity.permissions_claim.as_ref()),
        ] {
            label.map_or(Ok(()), |label| validate_label(path, label))?;
        }
        Ok(())
    }

    pub async fn delete_portal(
        &self,
        caller: &Caller,
        key: &str,
        cascade: bool,
    ) -> ControlResult<()> {
        let scope = Scope::portal(key);
        caller.authorize(RequiredRole::Operator, &scope, "portal")?;
        let write = |mut change: ConfigChange| async {
            let portal = find_portal(&mut change, &scope).await?;
            let portal = portal.ok_or(ControlError::NotFound("portal"))?;
            uninstall_scope(&mut change, &scope, cascade).await?;
            queries::delete_portal(&mut change.transaction, portal.id).await?;
            change.commit(caller, "portal.delete", &scope, &json!({})).await
        };
        self.config.apply(self.resolver.resolve_tenant(caller, &scope), write).await
    }
}

async fn find_portal(
    change: &mut ConfigChange,
    scope: &Scope,
) -> ControlResult<Option<StoredPortal>> {
    let ConfigChange { transaction, cipher, .. } = change;
    Ok(queries::list_portals(transaction, cipher, scope, &NameRange::ALL).await?.pop())
}

/// Makes `error` refer to the entry of `install` at `index`.
fn prefix_error_path(index: usize, error: ControlError) -> ControlError {
    let add_prefix = |problem: Problem| Problem {
        path: format!("install[{index}].{}", problem.path),
        ..problem
    };
    match error {
        ControlError::Invalid(problems) => {
            ControlError::Invalid(problems.into_iter().map(add_prefix).collect())
        }
        ControlError::NotFound(_) => ControlError::invalid(&format!("install[{index}]"), error),
        other => other,
    }
}
