//! Reading and listing jobs. Every role may read the jobs in its scope.

use super::{
    JobPreview, JobQuery, JobView,
    cursor::Cursor,
    queries::{self, JobDetailRow, JobRow, PageLimits},
    queue_filter::{list_live_queue_ids, select_history_keys},
};
use crate::{
    clock::Clock,
    control::{
        Caller, ControlError, ControlResult, Dependencies, Page,
        access::TenantResolver,
        memory::{MAX_UNRESERVED_READ_BYTES, MemoryBudget},
        pagination::{MAX_PAGE_BYTES, compute_row_limit},
    },
    db::{Database, DbError},
    model::{Attempt, JobId, JobStatus, QueueRef},
};

const DEFAULT_PAGE_SIZE: u32 = 50;

#[derive(Clone)]
pub struct JobReader {
    database: Database,
    resolver: TenantResolver,
    clock: Clock,
    response_memory: MemoryBudget,
}

impl JobReader {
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

    async fn read_job(
        &self,
        caller: &Caller,
        id: JobId,
        max_log_bytes: i64,
    ) -> ControlResult<(JobDetailRow, QueueRef)> {
        let mut connection = self.database.acquire(self.resolver.resolve_caller(caller)).await?;
        let row = queries::find_job(&mut connection, id, max_log_bytes).await?;
        drop(connection);
        let row = row.ok_or(ControlError::NotFound("job"))?;
        let queue_id = row.job.queue_id;
        let queue = self.resolver.find_or_refresh(|catalog| catalog.get_queue(queue_id)).await?;
        let queue = queue.filter(|queue| caller.scope().contains(&queue.installation.scope()));
        Ok((row, queue.ok_or(ControlError::NotFound("job"))?))
    }

    /// The queue of a job that is in the caller's scope.
    pub(super) async fn find_queue(&self, caller: &Caller, id: JobId) -> ControlResult<QueueRef> {
        Ok(self.read_job(caller, id, 0).await?.1)
    }

    /// With its attempts.
    pub async fn get_job(&self, caller: &Caller, id: JobId) -> ControlResult<JobView> {
        let (mut row, queue) = self.read_job(caller, id, MAX_UNRESERVED_READ_BYTES).await?;
        let _permit;
        if row.attempt_log.is_none() {
            let tenant = self.resolver.resolve_caller(caller);
            _permit = self.response_memory.reserve(tenant, row.attempt_log_bytes as usize).await?;
            (row, _) = self.read_job(caller, id, i64::MAX).await?;
        }
        let history =
            Attempt::from_log(&row.attempt_log.unwrap_or_default()).map_err(DbError::unreadable)?;
        Ok(JobView { history: Some(history), ..JobView::new(row.job, &queue) })
    }

    /// Live jobs soonest first, then ended jobs newest first.
    pub async fn list_jobs(
        &self,
        caller: &Caller,
        query: &JobQuery,
    ) -> ControlResult<Page<JobView>> {
        Ok(self.read_page(caller, query, None).await?.map(|(job, queue)| JobView::new(job, &queue)))
    }

    /// As [`Self::list_jobs`], reading only the first `max_body_chars` of each body.
    pub async fn list_job_previews(
        &self,
        caller: &Caller,
        query: &JobQuery,
        max_body_chars: u16,
    ) -> ControlResult<Page<JobPreview>> {
        let page = self.read_page(caller, query, Some(max_body_chars.into())).await?;
        Ok(page.map(|(mut job, queue)| JobPreview {
            body_prefix: std::mem::take(&mut job.body),
            view: JobView::new(job, &queue),
        }))
    }

    async fn read_page(
        &self,
        caller: &Caller,
        query: &JobQuery,
        max_body_chars: Option<i32>,
    ) -> ControlResult<Page<(JobRow, QueueRef)>> {
        let row_count = compute_row_limit(query.limit, DEFAULT_PAGE_SIZE)?;
        let limits = PageLimits { row_count, byte_count: MAX_PAGE_BYTES, max_body_chars };
        let rows = self.read_rows(caller, query, limits).await?;
        if rows.iter().any(|job| self.resolver.read_catalog().get_queue(job.queue_id).is_none()) {
            self.resolver.refresh().await?;
        }
        let to_cursor = |job: &JobRow| Cursor::from_last_row(job).to_string();
        let Page { items, next_cursor } =
            Page::with_byte_limit(rows, row_count, |job| job.payload_bytes, to_cursor);
        let catalog = self.resolver.read_catalog();
        let attach_queue = |job: JobRow| catalog.get_queue(job.queue_id).map(|queue| (job, queue));
        Ok(Page { items: items.into_iter().filter_map(attach_queue).collect(), next_cursor })
    }

    async fn read_rows(
        &self,
        caller: &Caller,
        query: &JobQuery,
        limits: PageLimits,
    ) -> ControlResult<Vec<JobRow>> {
        let cursor = query.cursor.as_deref().map_or(Ok(Cursor::default()), str::parse)?;
        let filter = query.to_queue_filter(caller)?;
        let tenant = self.resolver.resolve_tenant(caller, &filter.scope);
        let mut snapshot = self.database.begin_snapshot(tenant).await?;
        let mut rows = Vec::new();

        let is_history_only = query.status.is_some_and(JobStatus::has_ended)
            || query.ended_after.or(query.ended_before).is_some();
        if let (Cursor::Live(after), false) = (cursor, is_history_only) {
            let queues = list_live_queue_ids(&mut snapshot, &filter).await?;
            let is_running = query.status.map(|status| status == JobStatus::Running);
            rows =
                queries::list_live_jobs(&mut snapshot, &queues, is_running, after, limits).await?;
        }
        let statuses: Vec<_> = JobStatus::ENDED
            .into_iter()
            .filter(|status| query.status.is_none_or(|requested| requested == *status))
            .collect();
        if let Some(limits) = limits.subtract_rows(&rows).filter(|_| !statuses.is_empty()) {
            let mut history = query.to_history_filter(statuses, self.clock.now());
            if let Cursor::Ended(before) = cursor {
                history.before = history.before.min(before);
            }
            let keys = select_history_keys(&mut snapshot, &filter).await?;
            rows.extend(queries::list_ended_jobs(&mut snapshot, &keys, &history, limits).await?);
        }
        Ok(rows)
    }
}
