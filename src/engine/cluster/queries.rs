//! The statements for leases, wake-ups, notifications, repair and the clock.

use std::time::{Duration, Instant};

use sqlx::{PgConnection, postgres::PgListener};

use crate::{
    clock::Reading,
    db::{Database, DbResult, DedicatedConnection},
    model::{
        AttemptCounts, ClaimToken, ClaimedJob, JobId, NodeId, QueueId, Shard, ShardGroup,
        Timestamp, Trigger,
    },
};

const NOTIFICATION_CHANNEL: &str = "onegate";

pub struct Heartbeat<'a> {
    pub node: NodeId,
    pub name: &'a str,
    pub lease_duration: Duration,
    pub is_leaving: bool,
    /// Declare nodes with an expired lease dead.
    pub mark_dead: bool,
}

#[derive(sqlx::FromRow)]
pub struct Ownership {
    /// The shards that the node still had when it called.
    pub kept: Vec<Shard>,
    pub owned: Vec<Shard>,
}

pub async fn renew_lease(
    connection: &mut DedicatedConnection,
    heartbeat: &Heartbeat<'_>,
) -> DbResult<Ownership> {
    let Heartbeat { node, name, lease_duration, is_leaving, mark_dead } = *heartbeat;
    let query = sqlx::query_as("SELECT * FROM onegate.renew_lease($1, $2, $3, $4, $5)");
    connection
        .fetch_one(
            query.bind(node).bind(name).bind(lease_duration).bind(is_leaving).bind(mark_dead),
        )
        .await
}

/// Whatever the node still has claimed then counts as interrupted.
pub async fn delete_node(connection: &mut DedicatedConnection, node: NodeId) -> DbResult<()> {
    connection.execute(sqlx::query("DELETE FROM onegate.nodes WHERE id = $1").bind(node)).await
}

/// For a database that this process has just started: no gateway of an earlier run can be alive.
pub async fn delete_all_nodes(connection: &mut PgConnection) -> DbResult<()> {
    sqlx::query("DELETE FROM onegate.nodes").execute(connection).await?;
    Ok(())
}

#[derive(sqlx::FromRow)]
pub struct NodeRow {
    /// In hexadecimal.
    pub id: String,
    pub name: String,
    pub started_at: Timestamp,
    pub alive: bool,
    pub leaving: bool,
    pub shards: i32,
}

pub async fn list_nodes(connection: &mut PgConnection) -> DbResult<Vec<NodeRow>> {
    let query = "SELECT to_hex(id) AS id, name, started_at, lease_until > clock_timestamp() AS alive, leaving,
                        cardinality(shards) AS shards
                 FROM onegate.nodes ORDER BY started_at";
    Ok(sqlx::query_as(query).fetch_all(connection).await?)
}

/// How far a node has read the wake-ups. The default reads them all.
#[derive(Default, sqlx::FromRow)]
pub struct WakeupCursor {
    seen: Option<String>,
    shards: Vec<Shard>,
}

#[derive(sqlx::FromRow)]
pub struct PollResult {
    #[sqlx(flatten)]
    pub cursor: WakeupCursor,
    pub queue_ids: Vec<QueueId>,
    pub run_ats: Vec<Timestamp>,
    pub has_more: bool,
    pub should_rebalance: bool,
    pub config_version: i64,
    #[sqlx(flatten)]
    pub time: DatabaseTime,
}

pub async fn poll_wakeups(
    connection: &mut DedicatedConnection,
    node: NodeId,
    cursor: &WakeupCursor,
) -> DbResult<PollResult> {
    let query = sqlx::query_as("SELECT * FROM onegate.poll_wakeups($1, $2, $3, $4)")
        .bind(ShardGroup::DEFAULT);
    connection.fetch_one(query.bind(node).bind(&cursor.seen).bind(&cursor.shards)).await
}

/// A transaction of its own, because a notification takes a server-wide lock at commit.
pub async fn send_notification(
    connection: &mut DedicatedConnection,
    sender: NodeId,
) -> DbResult<()> {
    let query = sqlx::query("SELECT pg_notify($1, $2)").bind(NOTIFICATION_CHANNEL);
    connection.execute(query.bind(sender.to_string())).await
}

/// Calls `on_notification` for each one from another node, until the connection cannot be restored.
pub async fn listen_for_notifications(
    database: &Database,
    node: NodeId,
    on_notification: impl Fn(),
) -> DbResult<()> {
    let own_payload = node.to_string();
    let mut listener = PgListener::connect_with(&database.pool).await?;
    listener.listen(NOTIFICATION_CHANNEL).await?;
    loop {
        if listener.recv().await?.payload() != own_payload {
            on_notification();
        }
    }
}

/// A running job, without its request.
#[derive(sqlx::FromRow)]
pub struct RunningJob {
    pub id: JobId,
    pub queue_id: QueueId,
    pub claim: ClaimToken,
    pub claimed_by: NodeId,
    pub claimed_at: Timestamp,
    pub is_claimant_alive: bool,
    run_at: Timestamp,
    scheduled_at: Timestamp,
    #[sqlx(flatten)]
    counts: AttemptCounts,
}

/// Enough for a transition, but not to be sent.
impl From<RunningJob> for ClaimedJob {
    fn from(
        RunningJob { id, queue_id, claim, run_at, scheduled_at, counts, .. }: RunningJob,
    ) -> Self {
        let (row_hint, run_id, origin, body) = Default::default();
        let trigger = Trigger::Enqueue;
        Self {
            id,
            queue_id,
            claim,
            row_hint,
            run_at,
            scheduled_at,
            trigger,
            run_id,
            counts,
            origin,
            body,
        }
    }
}

pub async fn inspect_claims(
    connection: &mut DedicatedConnection,
    node: NodeId,
    shards: &[Shard],
    tracked: &[ClaimToken],
    finished: &[ClaimToken],
) -> DbResult<Vec<RunningJob>> {
    let query = sqlx::query_as("SELECT * FROM onegate.inspect_claims($1, $2, $3, $4, $5)")
        .bind(ShardGroup::DEFAULT);
    connection.fetch_all(query.bind(node).bind(shards).bind(tracked).bind(finished)).await
}

/// A queue that has live jobs.
#[derive(sqlx::FromRow)]
pub struct QueueHead {
    pub queue_id: QueueId,
    /// When its first claimable job is due.
    pub first_due: Option<Timestamp>,
}

pub async fn list_queue_heads(connection: &mut DedicatedConnection) -> DbResult<Vec<QueueHead>> {
    let query = sqlx::query_as("SELECT * FROM onegate.list_queue_heads($1)");
    connection.fetch_all(query.bind(ShardGroup::DEFAULT)).await
}

#[derive(sqlx::FromRow)]
pub struct DatabaseTime {
    now: Timestamp,
    clock_offset_micros: i64,
}

impl DatabaseTime {
    /// Call as soon as the reply to a statement sent at `sent_at` has arrived.
    pub fn to_reading(&self, sent_at: Instant) -> Reading {
        let offset = Duration::from_micros(self.clock_offset_micros.unsigned_abs());
        Reading { time: self.now, offset, sent_at, received_at: Instant::now() }
    }
}

pub async fn read_clock(connection: &mut PgConnection) -> DbResult<Reading> {
    let sent_at = Instant::now();
    let query = "SELECT clock_timestamp() AS now, clock_offset_micros FROM onegate.settings";
    let time: DatabaseTime = sqlx::query_as(query).fetch_one(connection).await?;
    Ok(time.to_reading(sent_at))
}

/// Moves every gateway's clock to `time`, unless it is already past that.
///
/// It does not wait for the disk: whatever happens at the new time commits later, and flushes this too.
pub async fn move_clock(connection: &mut PgConnection, time: Timestamp) -> DbResult<Reading> {
    let sent_at = Instant::now();
    let query = "UPDATE onegate.settings SET clock_offset_micros =
                     greatest(clock_offset_micros, extract(epoch FROM $1 - clock_timestamp()) * 1000000)
                 WHERE set_config('synchronous_commit', 'off', true) = 'off'
                 RETURNING clock_timestamp() AS now, clock_offset_micros";
    let moved: DatabaseTime = sqlx::query_as(query).bind(time).fetch_one(connection).await?;
    Ok(moved.to_reading(sent_at))
}

/// When the next job, schedule or alert is due, ignoring the `throttled` queues. Work in progress is due now.
pub async fn find_next_work(
    connection: &mut PgConnection,
    throttled: &[QueueId],
) -> DbResult<Option<Timestamp>> {
    let query = "SELECT least(
        (SELECT min(fire_at) FROM onegate.schedules WHERE fire_at IS NOT NULL),
        (SELECT 'epoch'::timestamptz FROM onegate.wakeups LIMIT 1),
        (SELECT 'epoch'::timestamptz FROM onegate.deferred_wakeups LIMIT 1),
        (SELECT min(CASE WHEN sending_until > clock_timestamp() THEN 'epoch' ELSE next_attempt_at END) FROM onegate.alerts),
        (SELECT min(CASE WHEN is_running THEN 'epoch' ELSE due END)
         FROM (SELECT queue_id, bool_or(state = 'running') AS is_running, min(run_at) FILTER (WHERE NOT blocked) AS due
               FROM onegate.jobs GROUP BY queue_id) queue
         WHERE is_running OR queue_id <> ALL ($1) AND (SELECT delivers FROM onegate.named_queues WHERE id = queue_id)))";
    Ok(sqlx::query_scalar(query).bind(throttled).fetch_one(connection).await?)
}
