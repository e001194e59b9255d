//! The table `attempt_stats`: attempts counted by the minute and by the hour.

use sqlx::PgConnection;

use crate::{
    db::DbResult,
    model::{EnvironmentId, InstallationId, Timestamp},
};

#[derive(Clone, Copy, Default, sqlx::FromRow)]
pub struct AttemptStats {
    pub done: i64,
    /// Failed attempts that led to a retry.
    pub retried: i64,
    /// Attempts that failed their job permanently.
    pub failed: i64,
    pub total_lateness_seconds: f64,
    pub max_lateness_seconds: f64,
}

impl AttemptStats {
    pub fn add(&mut self, other: &Self) {
        self.done += other.done;
        self.retried += other.retried;
        self.failed += other.failed;
        self.total_lateness_seconds += other.total_lateness_seconds;
        self.max_lateness_seconds = self.max_lateness_seconds.max(other.max_lateness_seconds);
    }

    pub fn compute_mean_lateness(&self) -> f64 {
        self.total_lateness_seconds / (self.done + self.retried + self.failed).max(1) as f64
    }
}

/// A default id means all environments, or all installations of one.
pub type StatsSubject = (EnvironmentId, InstallationId);

/// A subject, and a minute since the epoch.
pub type StatsKey = (StatsSubject, i64);

#[derive(sqlx::FromRow)]
pub struct StatsRow {
    pub at: Timestamp,
    #[sqlx(flatten)]
    pub stats: AttemptStats,
}

macro_rules! aggregate_columns {
    () => {
        "sum(done)::bigint AS done, sum(retried)::bigint AS retried, sum(failed)::bigint AS failed,
         sum(total_lateness_seconds) AS total_lateness_seconds, max(max_lateness_seconds) AS max_lateness_seconds"
    };
}

pub async fn add_stats(
    connection: &mut PgConnection,
    rows: &[(StatsKey, AttemptStats)],
) -> DbResult<()> {
    type Row = (StatsKey, AttemptStats);
    fn collect_column<T>(rows: &[Row], get: fn(&Row) -> T) -> Vec<T> {
        rows.iter().map(get).collect()
    }
    // In key order, or two gateways could deadlock on the rows that they share.
    let query = concat!(
        "INSERT INTO onegate.attempt_stats AS old (environment_id, installation_id, span_seconds, at, done, retried, failed,
                                                   total_lateness_seconds, max_lateness_seconds)
         SELECT coalesce(environment, 0), coalesce(installation, 0), span, to_timestamp(start), ", aggregate_columns!(), "
         FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[], $7::float8[], $8::float8[])
                  counted (environment, installation, minute, done, retried, failed, total_lateness_seconds, max_lateness_seconds),
              unnest(ARRAY[60, 3600]) span, LATERAL (SELECT minute * 60 / span * span AS start) rounded
         GROUP BY span, start, ROLLUP (environment, installation) ORDER BY 1, 2, 3, 4
         ON CONFLICT (environment_id, installation_id, span_seconds, at) DO UPDATE
         SET done = old.done + excluded.done, retried = old.retried + excluded.retried, failed = old.failed + excluded.failed,
             total_lateness_seconds = old.total_lateness_seconds + excluded.total_lateness_seconds,
             max_lateness_seconds = greatest(old.max_lateness_seconds, excluded.max_lateness_seconds)"
    );
    sqlx::query(query)
        .bind(collect_column(rows, |(((environment, _), _), _)| *environment))
        .bind(collect_column(rows, |(((_, installation), _), _)| *installation))
        .bind(collect_column(rows, |((_, minute), _)| *minute))
        .bind(collect_column(rows, |(_, stats)| stats.done))
        .bind(collect_column(rows, |(_, stats)| stats.retried))
        .bind(collect_column(rows, |(_, stats)| stats.failed))
        .bind(collect_column(rows, |(_, stats)| stats.total_lateness_seconds))
        .bind(collect_column(rows, |(_, stats)| stats.max_lateness_seconds))
        .execute(connection)
        .await?;
    Ok(())
}

/// The sum over `subjects` for each minute or hour from `start` on that had an attempt.
pub async fn list_stats(
    connection: &mut PgConnection,
    subjects: &[StatsSubject],
    span_seconds: i32,
    start: Timestamp,
) -> DbResult<Vec<StatsRow>> {
    let query = concat!(
        "SELECT at, ", aggregate_columns!(), " FROM unnest($1::bigint[], $2::bigint[]) subject (environment, installation), LATERAL (
             SELECT * FROM onegate.attempt_stats
             WHERE environment_id = environment AND installation_id = installation AND span_seconds = $3 AND at >= $4
             ORDER BY at) stats
         GROUP BY at"
    );
    let (environments, installations): (Vec<_>, Vec<_>) = subjects.iter().copied().unzip();
    let query = sqlx::query_as(query).persistent(false).bind(environments).bind(installations);
    Ok(query.bind(span_seconds).bind(start).fetch_all(connection).await?)
}
