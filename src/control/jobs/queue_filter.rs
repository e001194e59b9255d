//! Queries that resolve a job filter to the ids of queues or job types.

use sqlx::PgConnection;

use crate::{
    control::scope_filter::{bind_scope, in_scope},
    db::DbResult,
    model::{JobKind, QueueId, Scope},
};

pub struct QueueFilter {
    pub scope: Scope,
    pub kind: Option<JobKind>,
    pub name: Option<String>,
}

/// The column whose index streams a query of the history reads, and its values.
pub enum HistoryKeys {
    Queues(Vec<QueueId>),
    /// Across portals, a few job types cover thousands of queues.
    JobTypes(Vec<i64>),
}

macro_rules! matches_filter {
    () => {
        concat!(in_scope!(), " AND kind = coalesce($4, kind) AND name = coalesce($5, name)")
    };
}

macro_rules! select_queue_ids {
    ($condition:literal) => {
        concat!(
            "SELECT ARRAY(SELECT id FROM onegate.named_queues WHERE ",
            $condition,
            " AND ",
            matches_filter!(),
            ")"
        )
    };
}

async fn fetch_queue_ids(
    connection: &mut PgConnection,
    query: &'static str,
    filter: &QueueFilter,
) -> DbResult<Vec<QueueId>> {
    let query = bind_scope(query, &filter.scope).bind(filter.kind).bind(&filter.name);
    let (ids,) = query.persistent(false).fetch_one(connection).await?;
    Ok(ids)
}

pub async fn list_queue_ids(
    connection: &mut PgConnection,
    filter: &QueueFilter,
) -> DbResult<Vec<QueueId>> {
    fetch_queue_ids(connection, select_queue_ids!("true"), filter).await
}

pub async fn list_declared_queue_ids(
    connection: &mut PgConnection,
    filter: &QueueFilter,
) -> DbResult<Vec<QueueId>> {
    fetch_queue_ids(connection, select_queue_ids!("removed_at IS NULL"), filter).await
}

pub async fn list_removed_queue_ids(
    connection: &mut PgConnection,
    filter: &QueueFilter,
) -> DbResult<Vec<QueueId>> {
    fetch_queue_ids(connection, select_queue_ids!("removed_at IS NOT NULL"), filter).await
}

/// The matching queues that may have live jobs.
pub async fn list_live_queue_ids(
    connection: &mut PgConnection,
    filter: &QueueFilter,
) -> DbResult<Vec<QueueId>> {
    if filter.scope.portal.is_some() {
        return list_queue_ids(connection, filter).await;
    }
    // Across portals most queues are empty, so this lists only those with live jobs.
    let query = select_queue_ids!("id = ANY (ARRAY(SELECT onegate.list_busy_queues(0::smallint)))");
    fetch_queue_ids(connection, query, filter).await
}

/// Uses queues while a job type's streams still contain the jobs of a deleted installation.
pub async fn select_history_keys(
    connection: &mut PgConnection,
    filter: &QueueFilter,
) -> DbResult<HistoryKeys> {
    if filter.scope.portal.is_none() {
        let query = concat!(
            "SELECT ids, EXISTS (SELECT FROM onegate.deleted_queues WHERE type_id = ANY (ids)) FROM (
                 SELECT coalesce(array_agg(id), '{}') AS ids
                 FROM (SELECT t.*, e.app, e.name AS env, NULL AS portal
                       FROM onegate.job_types t JOIN onegate.environments e ON e.id = environment_id) named
                 WHERE ", matches_filter!(), ") types"
        );
        let query = bind_scope(query, &filter.scope).bind(filter.kind).bind(&filter.name);
        let (type_ids, awaits_purge): (_, bool) =
            query.persistent(false).fetch_one(&mut *connection).await?;
        if !awaits_purge {
            return Ok(HistoryKeys::JobTypes(type_ids));
        }
    }
    Ok(HistoryKeys::Queues(list_queue_ids(connection, filter).await?))
}
