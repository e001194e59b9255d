//! Cancelling, replaying and deleting jobs. None of these takes the configuration lock.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    JobQuery, JobReader, Replayed,
    queries::{self, HistoryFilter},
    queue_filter::{self, HistoryKeys, QueueFilter},
};
use crate::{
    control::{
        Caller, ControlError, ControlResult, Dependencies,
        access::{RequiredRole, TenantResolver},
        audit::queries::insert_audit_entry,
        lock_retry::{begin_with_lock_timeout, retry_on_lock_timeout},
    },
    db::{Database, Transaction},
    engine::{Engine, transition},
    fairness::TenantKey,
    model::{JobId, JobStatus, Role, Scope},
};

pub struct JobWriter {
    database: Database,
    resolver: TenantResolver,
    engine: Arc<Engine>,
    reader: JobReader,
}

/// Audits and commits `transaction`, and wakes the tasks that act on changed jobs.
pub async fn commit_job_change(
    engine: &Engine,
    mut transaction: Transaction,
    caller: &Caller,
    action: &str,
    scope: &Scope,
    detail: &Value,
) -> ControlResult<()> {
    insert_audit_entry(&mut transaction, engine.clock.now(), caller, action, scope, detail).await?;
    transaction.commit().await?;
    engine.announce();
    engine.wake_scheduler();
    Ok(())
}

impl JobWriter {
    pub(in crate::control) fn new(dependencies: &Dependencies, reader: &JobReader) -> Self {
        Self {
            database: dependencies.database.clone(),
            resolver: TenantResolver::new(dependencies),
            engine: dependencies.engine.clone(),
            reader: reader.clone(),
        }
    }

    /// Returns whether the job was pending. If so, it is never sent.
    pub async fn cancel_job(&self, caller: &Caller, id: JobId) -> ControlResult<bool> {
        let installation = self.reader.find_queue(caller, id).await?.installation;
        match caller.role() {
            Role::Enqueue => caller.require_writable_session(&installation)?,
            _ => caller.require_role(RequiredRole::Write)?,
        }
        let (engine, scope) = (&self.engine, installation.scope());
        retry_on_lock_timeout(|| async {
            let mut transaction =
                begin_with_lock_timeout(&self.database, TenantKey::of(&installation)).await?;
            let cancelled =
                transition::cancel_pending_job(&mut transaction, id, engine.clock.now()).await?;
            let detail = json!({ "id": id, "cancelled": cancelled });
            commit_job_change(engine, transaction, caller, "job.cancel", &scope, &detail).await?;
            Ok(cancelled)
        })
        .await
    }

    pub async fn replay_job(&self, caller: &Caller, id: JobId) -> ControlResult<()> {
        let queue_id = self.reader.find_queue(caller, id).await?.id();
        caller.require_role(RequiredRole::Write)?;
        self.resolver.refresh().await?;
        let queue = self.resolver.read_catalog().get_queue(queue_id);
        let queue = queue.ok_or(ControlError::NotFound("job"))?;
        if queue.removed {
            return Err(ControlError::Conflict(format!(
                "its {} was removed; roll back or declare it again first",
                queue.rules().kind.as_str()
            )));
        }
        let (engine, scope) = (&self.engine, queue.installation.scope());
        let detail = json!({ "id": id });
        retry_on_lock_timeout(|| async {
            let mut transaction =
                begin_with_lock_timeout(&self.database, TenantKey::of(&queue.installation)).await?;
            if !transition::replay_job(&mut transaction, id, queue_id, engine.clock.now()).await? {
                let cause = "only a failed or cancelled job can be replayed";
                return Err(ControlError::Conflict(cause.into()));
            }
            commit_job_change(engine, transaction, caller, "job.replay", &scope, &detail).await
        })
        .await
    }

    /// Replays cancelled jobs only if `query.status` selects them, and never those of removed queues.
    pub async fn replay_jobs(&self, caller: &Caller, query: &JobQuery) -> ControlResult<Replayed> {
        let filter = query.to_queue_filter(caller)?;
        caller.require_role(RequiredRole::Write)?;
        let status = query.status.unwrap_or(JobStatus::Failed);
        if !matches!(status, JobStatus::Failed | JobStatus::Cancelled) {
            return Err(ControlError::invalid("status", "must be failed or cancelled"));
        }
        if query.limit.is_some() || query.cursor.is_some() {
            let message = "a replay takes every job that matches; narrow it with the filters";
            return Err(ControlError::invalid("limit", message));
        }
        let (dry_run, now) = (query.dry_run.unwrap_or(false), self.engine.clock.now());
        let history = query.to_history_filter(vec![status], now);
        let tenant = self.resolver.resolve_tenant(caller, &filter.scope);
        if dry_run {
            let count = self.count_replayable_jobs(tenant, &filter, &history).await?;
            return Ok(Replayed { count, dry_run });
        }
        let mut transaction = self.database.begin(tenant).await?;
        let queues = queue_filter::list_declared_queue_ids(&mut transaction, &filter).await?;
        let count = transition::replay_jobs(
            &mut transaction,
            &queues,
            &history.statuses,
            history.after,
            history.before.0,
            now,
        )
        .await?;
        let (scope, detail) = (&filter.scope, json!({ "filter": query, "count": count }));
        commit_job_change(&self.engine, transaction, caller, "jobs.replay", scope, &detail).await?;
        Ok(Replayed { count, dry_run })
    }

    async fn count_replayable_jobs(
        &self,
        tenant: TenantKey,
        filter: &QueueFilter,
        history: &HistoryFilter,
    ) -> ControlResult<i64> {
        let mut snapshot = self.database.begin_snapshot(tenant).await?;
        let all = queue_filter::select_history_keys(&mut snapshot, filter).await?;
        let removed = queue_filter::list_removed_queue_ids(&mut snapshot, filter).await?;
        let removed = HistoryKeys::Queues(removed);
        let total_count = queries::count_ended_jobs(&mut snapshot, &all, history).await?;
        Ok(total_count - queries::count_ended_jobs(&mut snapshot, &removed, history).await?)
    }

    pub async fn delete_job(&self, caller: &Caller, id: JobId) -> ControlResult<()> {
        let installation = self.reader.find_queue(caller, id).await?.installation;
        caller.require_role(RequiredRole::Write)?;
        let (scope, detail) = (installation.scope(), json!({ "id": id }));
        retry_on_lock_timeout(|| async {
            let mut transaction =
                begin_with_lock_timeout(&self.database, TenantKey::of(&installation)).await?;
            if !queries::delete_ended_job(&mut transaction, id).await? {
                let cause = "only a job that has ended can be deleted; cancel it first";
                return Err(ControlError::Conflict(cause.into()));
            }
            commit_job_change(&self.engine, transaction, caller, "job.delete", &scope, &detail)
                .await
        })
        .await
    }
}
