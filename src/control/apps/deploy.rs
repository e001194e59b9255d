//! Deploying a manifest, and rolling it back.

use std::collections::BTreeMap;

use serde_json::json;

use super::{
    DeployInput, Deployed, RollbackInput,
    deploy_report::{Changes, NextRun, UnapprovedService},
    find_environment,
    queries::{StoredEnvironment, upsert_environment},
};
use crate::{
    catalog::EnvironmentSecrets,
    control::{
        Caller, ControlError, ControlResult, Dependencies,
        access::{RequiredRole, TenantResolver},
        configuration::{ConfigChange, ConfigWriter},
        installations::queries as installations,
        portals::queries::insert_missing_portals,
        queues::{QueueDrainer, fail_first_batch, queries as queues},
        schedules::plan_schedules,
        tokens::add_app_token,
        validation::validate_url,
    },
    manifest::Rules,
    model::{
        AppUrl, DEFAULT_PORTAL, EnvironmentId, InstallationId, JobKind, Manifest, QueueId, Scope,
        Secret, Timestamp,
    },
    net::client::{Egress, NetworkScope},
    protocol::signature::format_secret,
};

pub struct DeployService {
    resolver: TenantResolver,
    config: ConfigWriter,
    drainer: QueueDrainer,
    egress: Egress,
    rules: Rules,
}

/// What a deploy and a rollback have in common.
struct RolloutRequest<'a> {
    caller: &'a Caller,
    scope: &'a Scope,
    audit_action: &'static str,
    options: RollbackInput,
}

/// An environment and the manifest that it is about to get.
struct Rollout {
    environment: StoredEnvironment,
    manifest: Manifest,
    is_new: bool,
    new_portals: Vec<String>,
}

enum RolloutResult {
    /// `undrained_queues` were removed and still have pending jobs.
    Applied { deployed: Box<Deployed>, undrained_queues: Vec<QueueId> },
    /// Rolled back: these removed queues have more pending jobs than can be counted under the lock.
    NeedsPendingCount(Vec<QueueId>),
}

impl DeployService {
    pub(in crate::control) fn new(dependencies: &Dependencies, config: &ConfigWriter) -> Self {
        Self {
            resolver: TenantResolver::new(dependencies),
            config: config.clone(),
            drainer: QueueDrainer::new(dependencies),
            egress: dependencies.egress.clone(),
            rules: dependencies.rules.clone(),
        }
    }

    pub async fn deploy_manifest(
        &self,
        caller: &Caller,
        app: &str,
        env: &str,
        input: DeployInput,
    ) -> ControlResult<Deployed> {
        let scope = &Scope::environment(app, env);
        caller.authorize(RequiredRole::Write, scope, "environment")?;
        let manifest = input.validate(app, env, &self.rules)?;
        let url = match input.url.as_deref().map(AppUrl::parse_base) {
            Some(url) if caller.is_operator() => {
                Some(validate_url(&self.egress, "url", url, NetworkScope::AppNetworks).await?)
            }
            Some(url) => {
                Some(url.map_err(|cause| ControlError::invalid("url", cause))?.to_string())
            }
            None => None,
        };

        let prepare = |existing: Option<StoredEnvironment>| {
            let is_new = existing.is_none();
            let new_url =
                url.clone().filter(|url| existing.as_ref().is_none_or(|old| old.url != *url));
            caller.require_operator_for(
                "an environment's url, which its first deploy needs",
                is_new || new_url.is_some(),
            )?;
            let mut environment = match (existing, new_url) {
                (Some(existing), None) => existing,
                (Some(existing), Some(url)) => StoredEnvironment { url, ..existing },
                (None, Some(url)) => create_environment(app, env, url),
                (None, None) => {
                    return Err(ControlError::invalid("url", "is required for the first deploy"));
                }
            };
            if let Some(headers) = &input.headers {
                environment.secrets.headers = headers.clone();
            }
            let default_portals = || Vec::from_iter(is_new.then(|| DEFAULT_PORTAL.into()));
            let mut new_portals = input.portals.clone().unwrap_or_else(default_portals);
            let catalog = self.resolver.read_catalog();
            new_portals.retain(|portal| catalog.find_installation(app, env, portal).is_none());
            caller.require_operator_for("new portals", !new_portals.is_empty())?;
            Ok(Rollout { environment, manifest: manifest.clone(), is_new, new_portals })
        };
        let options =
            RollbackInput { allow_removals: input.allow_removals, dry_run: input.dry_run };
        let request = RolloutRequest { caller, scope, audit_action: "environment.deploy", options };
        self.run_rollout(&request, prepare).await
    }

    /// Swaps the manifest with the previous one, so a second rollback undoes the first.
    pub async fn roll_back_manifest(
        &self,
        caller: &Caller,
        scope: &Scope,
        options: RollbackInput,
    ) -> ControlResult<Deployed> {
        caller.authorize(RequiredRole::Write, scope, "environment")?;
        let prepare = |existing: Option<StoredEnvironment>| {
            let environment = existing.ok_or(ControlError::NotFound("environment"))?;
            let manifest = environment.previous_manifest.clone().ok_or_else(|| {
                ControlError::Conflict("no earlier manifest has been deployed".into())
            })?;
            Ok(Rollout { environment, manifest, is_new: false, new_portals: Vec::new() })
        };
        let request =
            RolloutRequest { caller, scope, audit_action: "environment.rollback", options };
        self.run_rollout(&request, prepare).await
    }

    /// `prepare` gets the stored environment, under the configuration lock.
    async fn run_rollout(
        &self,
        request: &RolloutRequest<'_>,
        prepare: impl Fn(Option<StoredEnvironment>) -> ControlResult<Rollout>,
    ) -> ControlResult<Deployed> {
        let tenant = self.resolver.resolve_tenant(request.caller, request.scope);
        let mut pending_count = None;
        loop {
            let write = |mut change: ConfigChange| async {
                let rollout = prepare(find_environment(&mut change, request.scope).await?)?;
                apply_rollout(change, request, rollout, pending_count).await
            };
            match self.config.apply(tenant, write).await? {
                RolloutResult::NeedsPendingCount(queues) => {
                    pending_count = Some(self.drainer.count_pending_jobs(tenant, &queues).await?);
                }
                RolloutResult::Applied { deployed, undrained_queues } => {
                    self.drainer.fail_remaining_jobs(tenant, &undrained_queues).await;
                    return Ok(*deployed);
                }
            }
        }
    }
}

fn create_environment(app: &str, env: &str, url: String) -> StoredEnvironment {
    StoredEnvironment {
        id: EnvironmentId::default(),
        app: app.into(),
        name: env.into(),
        url,
        manifest: Manifest::default(),
        previous_manifest: None,
        secrets: EnvironmentSecrets {
            signing: Secret::generate(),
            previous_signing: None,
            context: Secret::generate(),
            headers: BTreeMap::new(),
        },
        alert_target: None,
        paused: false,
        deployed_at: Timestamp::EPOCH,
    }
}

/// `pending_count` is the number of pending jobs in the removed queues, if they have been counted.
async fn apply_rollout(
    mut change: ConfigChange,
    request: &RolloutRequest<'_>,
    rollout: Rollout,
    pending_count: Option<i64>,
) -> ControlResult<RolloutResult> {
    let RolloutRequest { caller, scope, audit_action, options } = *request;
    let Rollout { mut environment, manifest, is_new, new_portals } = rollout;
    let mut changes = Changes::from_manifests(&environment.manifest, &manifest);
    if environment.manifest != manifest {
        let previous = std::mem::replace(&mut environment.manifest, manifest);
        environment.previous_manifest = (!is_new).then_some(previous);
    }
    environment.deployed_at = change.now;
    let transaction = &mut change.transaction;
    upsert_environment(transaction, &change.cipher, &mut environment).await?;
    insert_missing_portals(transaction, &new_portals).await?;
    installations::insert_missing_installations(transaction, environment.id, &new_portals).await?;
    let installation_ids = installations::list_installation_ids(transaction, scope).await?;

    let manifest = &environment.manifest;
    let removed_queues =
        sync_queues(&mut change, &environment, &installation_ids, options.allow_removals).await?;
    plan_schedules(&mut change, manifest, &installation_ids).await?;
    let first_batch = fail_first_batch(&mut change, &removed_queues).await?;
    changes.failed_jobs = match (first_batch.is_complete, pending_count) {
        (true, _) => first_batch.failed_count,
        (false, Some(pending_count)) => pending_count.max(first_batch.failed_count),
        (false, None) => return Ok(RolloutResult::NeedsPendingCount(removed_queues)),
    };

    let services = Vec::from_iter(manifest.declared_services());
    let unapproved =
        installations::count_missing_approvals(&mut change.transaction, environment.id, &services)
            .await?;
    let shows_secrets = is_new && !options.dry_run;
    let app_token =
        if shows_secrets { Some(add_app_token(&mut change, scope).await?) } else { None };
    let deployed = Box::new(Deployed {
        created: is_new,
        dry_run: options.dry_run,
        installations: installation_ids.len(),
        changes,
        schedules: manifest
            .schedules
            .iter()
            .filter_map(|spec| NextRun::from_spec(spec, change.now))
            .collect(),
        unapproved_services: unapproved
            .into_iter()
            .map(|(name, installations)| UnapprovedService { name, installations })
            .collect(),
        signing_secret: shows_secrets.then(|| format_secret(&environment.secrets.signing)),
        app_token,
        environment: environment.into(),
    });
    if !options.dry_run {
        let view = &deployed.environment;
        let detail = json!({
            "version": view.version, "url": view.url, "changes": deployed.changes, "installedIn": new_portals,
        });
        change.commit(caller, audit_action, scope, &detail).await?;
    }
    let is_drained = options.dry_run || first_batch.is_complete;
    let undrained_queues = if is_drained { Vec::new() } else { removed_queues };
    Ok(RolloutResult::Applied { deployed, undrained_queues })
}

/// Returns the removed queues that have pending jobs.
async fn sync_queues(
    change: &mut ConfigChange,
    environment: &StoredEnvironment,
    installations: &[InstallationId],
    allow_removals: bool,
) -> ControlResult<Vec<QueueId>> {
    let (transaction, StoredEnvironment { id, manifest, .. }) =
        (&mut change.transaction, environment);
    let names: Vec<_> = manifest.schedules.iter().map(|spec| spec.name.as_str()).collect();
    if let Some((name, portal)) = queues::find_admin_schedule(transaction, *id, &names).await? {
        return Err(ControlError::Conflict(format!(
            "an admin's schedule in portal {portal} is already named {name}"
        )));
    }
    let mut removed =
        queues::sync_queues(transaction, *id, manifest, installations, change.now).await?;
    removed.retain(|queue| queue.has_pending);
    match removed.iter().find(|queue| queue.kind == JobKind::Queue && !allow_removals) {
        Some(queue) => Err(ControlError::Conflict(format!(
            "the queue {} has pending jobs; deploy with allowRemovals to remove it and fail them",
            queue.name
        ))),
        None => Ok(removed.iter().map(|queue| queue.id).collect()),
    }
}
