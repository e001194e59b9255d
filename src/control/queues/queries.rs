//! The tables `job_types` and `tenant_queues`.

use sqlx::{PgConnection, types::Json};

use crate::{
    db::DbResult,
    model::{
        EnvironmentId, InstallationId, JobKind, JobTypeId, Manifest, QueueId, ScheduleSpec,
        Timestamp,
    },
};

#[derive(sqlx::FromRow)]
pub struct RemovedQueue {
    pub id: QueueId,
    pub kind: JobKind,
    pub name: String,
    pub has_pending: bool,
}

async fn upsert_job_types(
    connection: &mut PgConnection,
    environment: EnvironmentId,
    types: &[(JobKind, &str)],
) -> DbResult<Vec<JobTypeId>> {
    let (kinds, names): (Vec<JobKind>, Vec<&str>) = types.iter().copied().unzip();
    let query = "INSERT INTO onegate.job_types (environment_id, kind, name) SELECT $1, * FROM unnest($2, $3)
                 ON CONFLICT (environment_id, kind, name) DO UPDATE SET name = excluded.name RETURNING id";
    Ok(sqlx::query_scalar(query)
        .bind(environment)
        .bind(kinds)
        .bind(names)
        .fetch_all(connection)
        .await?)
}

/// Gives `installations` exactly the queues and schedules of `manifest`, in addition to admins'
/// schedules. Returns those that it removed.
pub async fn sync_queues(
    connection: &mut PgConnection,
    environment: EnvironmentId,
    manifest: &Manifest,
    installations: &[InstallationId],
    now: Timestamp,
) -> DbResult<Vec<RemovedQueue>> {
    let schedules = manifest.schedules.iter().map(|spec| (JobKind::Schedule, spec.name.as_str()));
    let queues = manifest.queues.iter().map(|spec| (JobKind::Queue, spec.name.as_str()));
    let types: Vec<_> = schedules.chain(queues).collect();
    let type_ids = upsert_job_types(connection, environment, &types).await?;
    // A restored schedule catches up nothing, unless it is restored within a due minute.
    let query = "
        WITH added AS (
            INSERT INTO onegate.tenant_queues (installation_id, type_id)
            SELECT * FROM unnest($1::bigint[]) installation, unnest($2::bigint[]) type
            EXCEPT SELECT installation_id, type_id FROM onegate.tenant_queues WHERE installation_id = ANY ($1)
        ), restored AS (
            UPDATE onegate.tenant_queues SET removed_at = NULL, own_spec = NULL, own_queue = NULL
            WHERE installation_id = ANY ($1) AND type_id = ANY ($2) AND removed_at IS NOT NULL RETURNING id
        ), restarted AS (
            UPDATE onegate.schedules SET timed_from = greatest(timed_from, $3 - interval '1 minute'), body = 'null'
            WHERE queue_id IN (SELECT id FROM restored)
        )
        UPDATE onegate.tenant_queues q SET removed_at = $3 FROM onegate.job_types t
        WHERE installation_id = ANY ($1) AND type_id <> ALL ($2) AND removed_at IS NULL AND own_spec IS NULL AND t.id = type_id
        RETURNING q.id, t.kind, t.name, EXISTS (
            SELECT FROM onegate.jobs WHERE queue_id = q.id AND run_at IS NOT NULL AND state <> 'running') AS has_pending";
    let query = sqlx::query_as(query).bind(installations).bind(type_ids).bind(now);
    Ok(query.fetch_all(connection).await?)
}

/// Whether any of `queues` is removed and still has a pending job.
pub async fn has_jobs_to_fail(connection: &mut PgConnection, queues: &[QueueId]) -> DbResult<bool> {
    let query = "SELECT EXISTS (SELECT FROM onegate.tenant_queues q, LATERAL (
                     SELECT FROM onegate.jobs WHERE queue_id = q.id AND run_at IS NOT NULL AND state <> 'running'
                     ORDER BY blocked, run_at LIMIT 1) job
                 WHERE q.id = ANY ($1) AND removed_at IS NOT NULL)";
    Ok(sqlx::query_scalar(query).persistent(false).bind(queues).fetch_one(connection).await?)
}

/// The name and the portal of an admin's schedule that has one of `names`.
pub async fn find_admin_schedule(
    connection: &mut PgConnection,
    environment: EnvironmentId,
    names: &[&str],
) -> DbResult<Option<(String, String)>> {
    let query = "SELECT name, portal FROM onegate.named_queues
                 WHERE own_spec IS NOT NULL AND removed_at IS NULL AND name = ANY ($2)
                   AND installation_id IN (SELECT id FROM onegate.installations WHERE environment_id = $1) LIMIT 1";
    Ok(sqlx::query_as(query).bind(environment).bind(names).fetch_optional(connection).await?)
}

pub async fn count_admin_schedules(
    connection: &mut PgConnection,
    installation: InstallationId,
) -> DbResult<i64> {
    let query = "SELECT count(*) FROM onegate.tenant_queues
                 WHERE installation_id = $1 AND own_spec IS NOT NULL AND removed_at IS NULL";
    Ok(sqlx::query_scalar(query).bind(installation).fetch_one(connection).await?)
}

/// `handler_queue` names the queue whose handler gets the schedule's requests.
pub async fn upsert_admin_schedule(
    connection: &mut PgConnection,
    environment: EnvironmentId,
    installation: InstallationId,
    spec: &ScheduleSpec,
    handler_queue: Option<&str>,
) -> DbResult<QueueId> {
    let type_ids =
        upsert_job_types(connection, environment, &[(JobKind::Schedule, &spec.name)]).await?;
    let query = "INSERT INTO onegate.tenant_queues (installation_id, type_id, own_spec, own_queue) VALUES ($1, ($2::bigint[])[1], $3, $4)
                 ON CONFLICT (installation_id, type_id) DO UPDATE SET own_spec = $3, own_queue = $4, removed_at = NULL
                 RETURNING id";
    let query = sqlx::query_scalar(query).bind(installation).bind(type_ids).bind(Json(spec));
    Ok(query.bind(handler_queue).fetch_one(connection).await?)
}

pub async fn mark_queue_removed(
    connection: &mut PgConnection,
    queue: QueueId,
    now: Timestamp,
) -> DbResult<()> {
    let query = "UPDATE onegate.tenant_queues SET removed_at = $2 WHERE id = $1";
    sqlx::query(query).bind(queue).bind(now).execute(connection).await?;
    Ok(())
}

pub async fn set_queue_paused(
    connection: &mut PgConnection,
    queue: QueueId,
    paused: bool,
) -> DbResult<()> {
    let query = "UPDATE onegate.tenant_queues SET paused = $2 WHERE id = $1";
    sqlx::query(query).bind(queue).bind(paused).execute(connection).await?;
    Ok(())
}
