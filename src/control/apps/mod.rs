//! Apps and their environments: reading, pausing, rotating secrets, deleting and deploying.

mod deploy;
mod deploy_input;
mod deploy_report;
pub(super) mod queries;
mod views;

use std::time::Duration;

pub use deploy::DeployService;
pub use deploy_report::ChangedField;
use serde_json::json;
pub use views::*;

use self::queries::StoredEnvironment;
use super::{
    Caller, ControlError, ControlResult, Dependencies,
    access::{RequiredRole, TenantResolver},
    alerts::AlertTargetUpdate,
    configuration::{ConfigChange, ConfigWriter},
    installations::{queries::list_installation_ids, uninstall_scope},
    schedules::plan_schedules,
    tokens::{add_app_token, revoke_tokens_in_scope},
};
use crate::{
    clock::Clock,
    db::Database,
    model::{Role, Scope, Secret},
    net::client::Egress,
    protocol::signature::format_secret,
};

const DEFAULT_OVERLAP_SECONDS: u32 = 86_400;
const MAX_OVERLAP_SECONDS: u32 = 30 * 86_400;

pub struct AppService {
    database: Database,
    resolver: TenantResolver,
    config: ConfigWriter,
    egress: Egress,
    clock: Clock,
}

impl AppService {
    pub(super) fn new(dependencies: &Dependencies, config: &ConfigWriter) -> Self {
        Self {
            database: dependencies.database.clone(),
            resolver: TenantResolver::new(dependencies),
            config: config.clone(),
            egress: dependencies.egress.clone(),
            clock: dependencies.engine.clock.clone(),
        }
    }

    /// The environments within both `filter` and the caller's scope.
    pub async fn list_environments(
        &self,
        caller: &Caller,
        filter: &Scope,
    ) -> ControlResult<Vec<EnvironmentView>> {
        let Some(scope) = caller.scope().intersect(filter) else { return Ok(Vec::new()) };
        caller.require_role(RequiredRole::Read)?;
        Ok(self.read_environments(caller, &scope).await?.into_iter().map(Into::into).collect())
    }

    pub async fn get_environment(
        &self,
        caller: &Caller,
        scope: &Scope,
    ) -> ControlResult<EnvironmentView> {
        let environment = self.list_environments(caller, scope).await?.pop();
        environment.ok_or(ControlError::NotFound("environment"))
    }

    /// For `dev` and `demo`, which configure their app. No route exposes it.
    pub async fn get_signing_secret(
        &self,
        caller: &Caller,
        scope: &Scope,
    ) -> ControlResult<Secret> {
        caller.authorize(RequiredRole::Operator, scope, "environment")?;
        let environment = self.read_environments(caller, scope).await?.pop();
        Ok(environment.ok_or(ControlError::NotFound("environment"))?.secrets.signing)
    }

    async fn read_environments(
        &self,
        caller: &Caller,
        scope: &Scope,
    ) -> ControlResult<Vec<StoredEnvironment>> {
        let tenant = self.resolver.resolve_tenant(caller, scope);
        let mut connection = self.database.acquire(tenant).await?;
        Ok(queries::list_environments(&mut connection, self.database.cipher(), scope).await?)
    }

    pub async fn patch_environment(
        &self,
        caller: &Caller,
        scope: &Scope,
        patch: EnvironmentPatch,
    ) -> ControlResult<EnvironmentView> {
        caller.authorize(RequiredRole::Write, scope, "environment")?;
        let alert_update =
            AlertTargetUpdate::validate(&self.egress, caller, patch.alert_url.as_ref()).await?;
        let detail = json!({ "paused": patch.paused, "alertUrlSet": patch.alert_url.is_some() });
        let write = |mut change: ConfigChange| async {
            let mut environment = load_environment(&mut change, scope).await?;
            environment.paused = patch.paused.unwrap_or(environment.paused);
            let alert_secret = alert_update.apply(&mut environment.alert_target);
            save_environment(&mut change, &mut environment).await?;
            change.commit(caller, "environment.update", scope, &detail).await?;
            Ok(EnvironmentView { alert_secret, ..environment.into() })
        };
        self.config.apply(self.resolver.resolve_tenant(caller, scope), write).await
    }

    pub async fn rotate_secret(
        &self,
        caller: &Caller,
        scope: &Scope,
        input: RotateInput,
    ) -> ControlResult<Rotated> {
        caller.authorize(RequiredRole::Write, scope, "environment")?;
        let overlap = input.overlap_seconds.unwrap_or(DEFAULT_OVERLAP_SECONDS);
        if overlap > MAX_OVERLAP_SECONDS {
            let message = format!("must be from 0 to {MAX_OVERLAP_SECONDS}");
            return Err(ControlError::invalid("overlapSeconds", message));
        }
        let detail = json!({ "overlapSeconds": overlap, "revokeTokens": input.revoke_tokens });
        let write = |mut change: ConfigChange| async {
            let mut environment = load_environment(&mut change, scope).await?;
            let secrets = &mut environment.secrets;
            let previous = std::mem::replace(&mut secrets.signing, Secret::generate());
            let expires_at = self.clock.real_now() + Duration::from_secs(overlap.into());
            secrets.previous_signing = (overlap > 0).then_some((previous, expires_at));
            let mut rotated =
                Rotated { signing_secret: format_secret(&secrets.signing), app_token: None };
            if input.revoke_tokens {
                secrets.context = Secret::generate();
                revoke_tokens_in_scope(&mut change, scope, Some(Role::Enqueue)).await?;
                rotated.app_token = Some(add_app_token(&mut change, scope).await?);
            }
            save_environment(&mut change, &mut environment).await?;
            change.commit(caller, "environment.rotate", scope, &detail).await?;
            Ok(rotated)
        };
        self.config.apply(self.resolver.resolve_tenant(caller, scope), write).await
    }

    /// Deletes the environments in `scope`, an app's or a single one, and the tokens scoped to them.
    pub async fn delete_environments(
        &self,
        caller: &Caller,
        scope: &Scope,
        cascade: bool,
    ) -> ControlResult<()> {
        caller.authorize(RequiredRole::Operator, scope, "environment")?;
        let app = Scope { env: None, ..scope.clone() };
        let write = |mut change: ConfigChange| async {
            let (deleted, remaining): (Vec<_>, Vec<_>) =
                queries::list_environments(&mut change.transaction, &change.cipher, &app)
                    .await?
                    .into_iter()
                    .partition(|environment| scope.contains(&environment.to_scope()));
            if deleted.is_empty() {
                return Err(ControlError::NotFound("environment"));
            }
            // An app is deleted with its last environment, and its slug is then free for reuse.
            let is_whole_app = remaining.is_empty();
            uninstall_scope(&mut change, if is_whole_app { &app } else { scope }, cascade).await?;
            for environment in deleted {
                queries::delete_environment(&mut change.transaction, environment.id).await?;
            }
            let detail = json!({ "wholeApp": is_whole_app });
            change.commit(caller, "environment.delete", scope, &detail).await
        };
        self.config.apply(self.resolver.resolve_tenant(caller, scope), write).await
    }
}

async fn find_environment(
    change: &mut ConfigChange,
    scope: &Scope,
) -> ControlResult<Option<StoredEnvironment>> {
    Ok(queries::list_environments(&mut change.transaction, &change.cipher, scope).await?.pop())
}

pub(super) async fn load_environment(
    change: &mut ConfigChange,
    scope: &Scope,
) -> ControlResult<StoredEnvironment> {
    find_environment(change, scope).await?.ok_or(ControlError::NotFound("environment"))
}

async fn save_environment(
    change: &mut ConfigChange,
    environment: &mut StoredEnvironment,
) -> ControlResult<()> {
    queries::upsert_environment(&mut change.transaction, &change.cipher, environment).await?;
    let installations =
        list_installation_ids(&mut change.transaction, &environment.to_scope()).await?;
    plan_schedules(change, &environment.manifest, &installations).await
}
