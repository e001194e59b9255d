//! Reading schedules, of one installation or across many.

use foldhash::{HashMap, HashSet};
use serde::Deserialize;

use super::{RunRow, ScheduleView, queries};
use crate::{
    clock::Clock,
    control::{
        Caller, ControlError, ControlResult, Dependencies, Page,
        access::{RequiredRole, TenantResolver},
        memory::{MAX_UNRESERVED_READ_BYTES, MemoryBudget},
        queues::{QueueQuery, select_queue_page},
    },
    db::Database,
    fairness::TenantKey,
    model::{Installation, JobKind, QueueId, QueueRef, Scope, TenantQueue},
};

const RECENT_RUN_COUNT: i64 = 12;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ScheduleCondition {
    Failing,
    Disabled,
}

pub struct ScheduleSummary {
    pub queue: QueueRef,
    pub view: ScheduleView,
    /// Oldest first.
    pub recent_runs: Vec<RunRow>,
}

#[derive(Clone)]
pub struct ScheduleReader {
    database: Database,
    resolver: TenantResolver,
    clock: Clock,
    response_memory: MemoryBudget,
}

impl ScheduleReader {
    pub(in crate::control) fn new(
        dependencies: &Dependencies,
        response_memory: &MemoryBudget,
    ) -> Self {
        Self {
            database: dependencies.database.clone(),
            resolver: TenantResolver::new(dependencies),
            clock: dependencies.engine.clock.clone(),
            response_memory: response_memory.clone(),
        }
    }

    /// One installation's schedules, in order of name.
    pub async fn list_schedules(
        &self,
        caller: &Caller,
        scope: &Scope,
    ) -> ControlResult<Vec<ScheduleView>> {
        let installation =
            self.resolver.resolve_installation(caller, RequiredRole::Read, scope).await?;
        let ids: Vec<_> = (installation.queues.iter())
            .filter(|queue| queue.rules.kind == JobKind::Schedule && !queue.removed)
            .map(|queue| queue.id)
            .collect();
        // The listing is not paginated, and each of 1,000 schedules may have a body of 64 KiB.
        let tenant = TenantKey::of(&installation);
        let mut connection = self.database.acquire(tenant).await?;
        let body_bytes = queries::count_body_bytes(&mut connection, &ids).await?;
        drop(connection);
        let _permit;
        if body_bytes > MAX_UNRESERVED_READ_BYTES {
            _permit = self.response_memory.reserve(tenant, body_bytes as usize).await?;
        }
        self.read_views(&installation, &ids).await
    }

    pub async fn get_schedule(
        &self,
        caller: &Caller,
        scope: &Scope,
        name: &str,
    ) -> ControlResult<ScheduleView> {
        let queue = self.resolve_schedule(caller, scope, name).await?;
        let view = self.read_views(&queue.installation, &[queue.id()]).await?.pop();
        view.ok_or(ControlError::NotFound("schedule"))
    }

    async fn resolve_schedule(
        &self,
        caller: &Caller,
        scope: &Scope,
        name: &str,
    ) -> ControlResult<QueueRef> {
        self.resolver
            .resolve_queue(caller, RequiredRole::Read, scope, JobKind::Schedule, name)
            .await
    }

    async fn read_views(
        &self,
        installation: &Installation,
        ids: &[QueueId],
    ) -> ControlResult<Vec<ScheduleView>> {
        let mut snapshot = self.database.begin_snapshot(TenantKey::of(installation)).await?;
        let rows = queries::list_schedules(&mut snapshot, ids).await?;
        let (manifest, now) = (&installation.environment.manifest, self.clock.now());
        Ok(rows.into_iter().filter_map(|row| ScheduleView::new(row, manifest, now)).collect())
    }

    /// Schedules across installations.
    pub async fn list_schedule_summaries(
        &self,
        caller: &Caller,
        query: &QueueQuery,
        condition: Option<ScheduleCondition>,
    ) -> ControlResult<Page<ScheduleSummary>> {
        let tenant = self.resolver.resolve_tenant(caller, &query.scope);
        let selected_ids = match condition {
            Some(condition) => Some(self.list_schedule_ids(tenant, condition).await?),
            None => None,
        };
        let is_selected =
            |queue: &TenantQueue| selected_ids.as_ref().is_none_or(|ids| ids.contains(&queue.id));
        let kind = JobKind::Schedule;
        let Page { items, next_cursor } =
            select_queue_page(&self.resolver.read_catalog(), caller, query, kind, is_selected)?;
        Ok(Page { items: self.read_summaries(tenant, items).await?, next_cursor })
    }

    async fn list_schedule_ids(
        &self,
        tenant: TenantKey,
        condition: ScheduleCondition,
    ) -> ControlResult<HashSet<QueueId>> {
        let connection = &mut self.database.acquire(tenant).await?;
        Ok(HashSet::from_iter(match condition {
            ScheduleCondition::Failing => queries::list_failing_schedule_ids(connection).await?,
            ScheduleCondition::Disabled => queries::list_disabled_schedule_ids(connection).await?,
        }))
    }

    pub async fn get_schedule_summary(
        &self,
        caller: &Caller,
        scope: &Scope,
        name: &str,
    ) -> ControlResult<ScheduleSummary> {
        let queue = self.resolve_schedule(caller, scope, name).await?;
        let summary =
            self.read_summaries(TenantKey::of(&queue.installation), vec![queue]).await?.pop();
        summary.ok_or(ControlError::NotFound("schedule"))
    }

    async fn read_summaries(
        &self,
        tenant: TenantKey,
        queues: Vec<QueueRef>,
    ) -> ControlResult<Vec<ScheduleSummary>> {
        if queues.is_empty() {
            return Ok(Vec::new());
        }
        let (ids, now) = (Vec::from_iter(queues.iter().map(QueueRef::id)), self.clock.now());
        let mut snapshot = self.database.begin_snapshot(tenant).await?;
        let rows = queries::list_schedules(&mut snapshot, &ids).await?;
        let runs = queries::list_recent_runs(&mut snapshot, &ids, RECENT_RUN_COUNT, now).await?;
        let mut rows = HashMap::from_iter(rows.into_iter().map(|row| (row.queue_id, row)));
        let summaries = queues.into_iter().filter_map(|queue| {
            let manifest = &queue.installation.environment.manifest;
            Some(ScheduleSummary {
                view: ScheduleView::new(rows.remove(&queue.id())?, manifest, now)?,
                recent_runs: runs
                    .iter()
                    .filter(|run| run.queue_id == queue.id())
                    .cloned()
                    .collect(),
                queue,
            })
        });
        Ok(summaries.collect())
    }
}
