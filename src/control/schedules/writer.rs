//! Overriding a schedule, managing an admin's own, and running one now.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    OwnScheduleInput, RunInput, SchedulePatch, ScheduleReader, ScheduleView, find_spec,
    plan_schedules,
    queries::{self, Overrides, PlanRow},
};
use crate::{
    control::{
        Caller, ControlError, ControlResult, Dependencies,
        access::{RequiredRole, TenantResolver, require_active},
        apps::queries::list_environments,
        configuration::{ConfigChange, ConfigWriter},
        installations::queries::list_installation_ids,
        jobs::commit_job_change,
        lock_retry::{begin_with_lock_timeout, retry_on_lock_timeout},
        queues::{QueueDrainer, fail_first_batch, queries as queues},
    },
    cron::{self, CronError},
    db::Database,
    engine::{Engine, schedules::run_schedule_if_idle},
    fairness::TenantKey,
    manifest::{self, Rules},
    model::{Installation, JobId, JobKind, QueueId, QueueRef, Scope},
    protocol::enqueue::validate_body,
};

const MAX_ADMIN_SCHEDULES: i64 = 1000;

pub struct ScheduleWriter {
    database: Database,
    resolver: TenantResolver,
    config: ConfigWriter,
    engine: Arc<Engine>,
    drainer: QueueDrainer,
    reader: ScheduleReader,
    rules: Rules,
}

impl ScheduleWriter {
    pub(in crate::control) fn new(
        dependencies: &Dependencies,
        config: &ConfigWriter,
        reader: &ScheduleReader,
    ) -> Self {
        Self {
            database: dependencies.database.clone(),
            resolver: TenantResolver::new(dependencies),
            config: config.clone(),
            engine: dependencies.engine.clone(),
            drainer: QueueDrainer::new(dependencies),
            reader: reader.clone(),
            rules: dependencies.rules.clone(),
        }
    }

    /// Call under the configuration lock, where the catalog is exact.
    fn get_installation(&self, scope: &Scope) -> ControlResult<Arc<Installation>> {
        let installation = self.resolver.read_catalog().find_installation_by_scope(scope).cloned();
        installation.ok_or(ControlError::NotFound("installation"))
    }

    async fn lock_schedule(
        &self,
        change: &mut ConfigChange,
        scope: &Scope,
        name: &str,
    ) -> ControlResult<(Arc<Installation>, PlanRow)> {
        let installation = self.get_installation(scope)?;
        let row = lock_schedule_if_declared(change, &installation, name).await?;
        Ok((installation, row.ok_or(ControlError::NotFound("schedule"))?))
    }

    pub async fn patch_schedule(
        &self,
        caller: &Caller,
        scope: &Scope,
        name: &str,
        patch: SchedulePatch,
    ) -> ControlResult<ScheduleView> {
        caller.authorize(RequiredRole::Write, scope, "installation")?;
        let detail = json!({ "name": name, "set": patch });
        let write = |mut change: ConfigChange| async {
            let (installation, row) = self.lock_schedule(&mut change, scope, name).await?;
            let manifest = &installation.environment.manifest;
            if let (Some(spec), Some(Some(cron))) = (find_spec(manifest, name), &patch.cron) {
                manifest::check_cron_override(spec, cron)
                    .map_err(|cause| ControlError::invalid("cron", cause))?;
            }
            let overrides = apply_patch(row.overrides, &patch)?;
            queries::update_overrides(
                &mut change.transaction,
                row.queue_id,
                &overrides,
                change.now,
            )
            .await?;
            plan_schedules(&mut change, manifest, &[installation.id]).await?;
            change.commit(caller, "schedule.update", scope, &detail).await
        };
        self.config.apply(self.resolver.resolve_tenant(caller, scope), write).await?;
        self.reader.get_schedule(caller, scope, name).await
    }

    /// Creates or replaces an admin's own schedule.
    pub async fn put_schedule(
        &self,
        caller: &Caller,
        scope: &Scope,
        name: &str,
        OwnScheduleInput(mut fields): OwnScheduleInput,
    ) -> ControlResult<ScheduleView> {
        caller.authorize(RequiredRole::Write, scope, "installation")?;
        let body = validate_body(fields.remove("body").as_deref())?;
        let fields: serde_json::Map<String, Value> = serde_json::to_string(&fields)
            .and_then(|text| serde_json::from_str(&text))
            .map_err(|error| ControlError::invalid("", error))?;

        let write = |mut change: ConfigChange| async {
            let installation = self.get_installation(scope)?;
            let manifest = &installation.environment.manifest;
            if find_spec(manifest, name).is_some() {
                return Err(ControlError::Conflict(format!(
                    "the manifest already has a schedule named {name}; PATCH overrides it"
                )));
            }
            let (spec, handler_queue) =
                manifest::parse_schedule(name, fields.clone(), manifest, &self.rules)?;
            let existing = lock_schedule_if_declared(&mut change, &installation, name).await?;
            let created = existing.is_none();
            let ConfigChange { transaction, now, .. } = &mut change;
            if created
                && queues::count_admin_schedules(transaction, installation.id).await?
                    >= MAX_ADMIN_SCHEDULES
            {
                return Err(ControlError::Conflict(format!(
                    "an installation may have at most {MAX_ADMIN_SCHEDULES} schedules of its own"
                )));
            }

            let queue = queues::upsert_admin_schedule(
                transaction,
                installation.environment.id,
                installation.id,
                &spec,
                handler_queue.as_deref(),
            )
            .await?;
            match existing.map(|row| row.overrides.enabled) {
                Some(enabled) => {
                    let overrides =
                        Overrides { enabled, cron_override: None, time_zone_override: None };
                    queries::update_overrides(transaction, queue, &overrides, *now).await?;
                }
                None => queries::reset_schedule(transaction, queue, *now).await?,
            }
            plan_schedules(&mut change, manifest, &[installation.id]).await?;
            queries::update_body(&mut change.transaction, queue, &body).await?;
            let action = if created { "schedule.create" } else { "schedule.replace" };
            let detail = json!({
                "name": name, "cron": spec.cron, "timeZone": spec.time_zone, "queue": handler_queue,
            });
            change.commit(caller, action, scope, &detail).await?;
            Ok(created)
        };
        let created = self.config.apply(self.resolver.resolve_tenant(caller, scope), write).await?;
        Ok(ScheduleView { created, ..self.reader.get_schedule(caller, scope, name).await? })
    }

    /// Deletes an admin's own schedule.
    pub async fn delete_schedule(
        &self,
        caller: &Caller,
        scope: &Scope,
        name: &str,
    ) -> ControlResult<()> {
        caller.authorize(RequiredRole::Write, scope, "installation")?;
        let write = |mut change: ConfigChange| async {
            let (installation, row) = self.lock_schedule(&mut change, scope, name).await?;
            if row.own_spec.is_none() {
                let cause = "this schedule is the manifest's; disable it, or deploy without it";
                return Err(ControlError::Conflict(cause.into()));
            }
            let (queue, manifest) = (row.queue_id, &installation.environment.manifest);
            queues::mark_queue_removed(&mut change.transaction, queue, change.now).await?;
            let first_batch = fail_first_batch(&mut change, &[queue]).await?;
            // A manifest may reuse the name, and with it the row.
            queries::reset_schedule(&mut change.transaction, queue, change.now).await?;
            plan_schedules(&mut change, manifest, &[installation.id]).await?;
            change.commit(caller, "schedule.delete", scope, &json!({ "name": name })).await?;
            Ok((!first_batch.is_complete).then_some(queue))
        };
        let tenant = self.resolver.resolve_tenant(caller, scope);
        let undrained_queue: Option<QueueId> = self.config.apply(tenant, write).await?;
        self.drainer.fail_remaining_jobs(tenant, undrained_queue.as_slice()).await;
        Ok(())
    }

    /// Enqueues a manual run. The schedule's next time is unchanged.
    pub async fn run_schedule(
        &self,
        caller: &Caller,
        scope: &Scope,
        name: &str,
        input: RunInput,
    ) -> ControlResult<JobId> {
        let (role, kind) = (RequiredRole::Write, JobKind::Schedule);
        let QueueRef { installation, queue } =
            self.resolver.resolve_queue(caller, role, scope, kind, name).await?;
        require_active(&installation)?;
        let body = input.body.as_deref().map(|body| validate_body(Some(body))).transpose()?;
        let (engine, id) = (&self.engine, JobId::generate());
        let detail = json!({ "name": name, "id": id });
        retry_on_lock_timeout(|| async {
            let mut transaction =
                begin_with_lock_timeout(&self.database, TenantKey::of(&installation)).await?;
            let (body, now) = (body.as_deref(), engine.clock.now());
            if !run_schedule_if_idle(&mut transaction, queue.id, id, body, caller.name(), now)
                .await?
            {
                let cause =
                    "a run of this schedule is in progress, or its handler may still be running";
                return Err(ControlError::Conflict(cause.into()));
            }
            commit_job_change(engine, transaction, caller, "schedule.run", scope, &detail).await?;
            Ok(id)
        })
        .await
    }

    /// Replans every schedule if this binary's time zone data differs from the data last used.
    pub async fn adopt_zone_data(&self) -> ControlResult<()> {
        let (version, scope) = (cron::zone_data_version(), Scope::default());
        let (caller, detail) = (Caller::internal("gateway"), json!({ "version": version }));
        let write = |mut change: ConfigChange| async {
            if !queries::update_zone_data_version(&mut change.transaction, &version).await? {
                return Ok(());
            }
            let environments =
                list_environments(&mut change.transaction, &change.cipher, &scope).await?;
            for environment in environments {
                let installations =
                    list_installation_ids(&mut change.transaction, &environment.to_scope()).await?;
                plan_schedules(&mut change, &environment.manifest, &installations).await?;
            }
            change.commit(&caller, "zones.update", &scope, &detail).await
        };
        match self.config.apply(TenantKey::GATEWAY, write).await {
            // One tenant's row lock must not prevent a gateway from starting.
            Err(error @ ControlError::LockTimeout) => {
                tracing::warn!(%error, "cannot replan schedules for new time zone data; the next start retries");
                Ok(())
            }
            result => result,
        }
    }
}

async fn lock_schedule_if_declared(
    change: &mut ConfigChange,
    installation: &Installation,
    name: &str,
) -> ControlResult<Option<PlanRow>> {
    let Some(queue) = installation.find_declared_queue(JobKind::Schedule, name) else {
        return Ok(None);
    };
    Ok(queries::lock_plans(&mut change.transaction, &[queue.id]).await?.pop())
}

fn apply_patch(old: Overrides, patch: &SchedulePatch) -> ControlResult<Overrides> {
    type Normalizer = fn(&str) -> Result<String, CronError>;
    let apply_field = |field: &Option<Option<String>>, old, normalize: Normalizer| match field {
        Some(text) => (text.as_deref().map(normalize).transpose())
            .map_err(|error| ControlError::invalid(error.field(), error)),
        None => Ok(old),
    };
    Ok(Overrides {
        enabled: patch.enabled.map_or(old.enabled, |enabled| enabled.unwrap_or(true)),
        cron_override: apply_field(&patch.cron, old.cron_override, cron::check_expression)?,
        time_zone_override: apply_field(
            &patch.time_zone,
            old.time_zone_override,
            cron::canonicalize_zone,
        )?,
    })
}
