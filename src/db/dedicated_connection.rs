//! A connection that one task keeps to itself, since a pooled query costs up to three round trips.

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use sqlx::{
    Connection, Execute, Executor, FromRow, PgConnection, Postgres,
    postgres::{PgArguments, PgConnectOptions, PgRow},
    query::QueryAs,
};
use tokio::time::timeout;

use super::{CONNECT_TIMEOUT, Database, DbError, DbResult, keepalive::enable_keepalives};
use crate::telemetry::metrics::{METRICS, StatementMetrics};

/// A connection that was idle for longer is pinged first: after a write to a dead one, the commit is in doubt.
const MAX_IDLE_WITHOUT_PING: Duration = Duration::from_millis(500);

pub struct DedicatedConnection {
    options: Arc<PgConnectOptions>,
    statement_timeout: Duration,
    /// With the time of its last use.
    open: Option<(PgConnection, Instant)>,
    metrics: Option<StatementMetrics>,
}

impl Database {
    /// It connects on first use, and reconnects after a statement that exceeded `statement_timeout`.
    pub fn dedicate_connection(&self, statement_timeout: Duration) -> DedicatedConnection {
        let options = self.pool.connect_options();
        DedicatedConnection { options, statement_timeout, open: None, metrics: None }
    }
}

impl DedicatedConnection {
    /// Counts its statements in the metrics, under the label `task`.
    pub fn with_metrics(self, task: &'static str) -> Self {
        Self { metrics: Some(METRICS.database.for_task(task)), ..self }
    }

    /// Frees the memory that a large statement left in the buffers.
    pub fn shrink_buffers(&mut self) {
        self.open.iter_mut().for_each(|(connection, _)| connection.shrink_buffers());
    }

    async fn take_connection(&mut self) -> sqlx::Result<PgConnection> {
        if let Some((mut connection, last_used)) = self.open.take()
            && (last_used.elapsed() < MAX_IDLE_WITHOUT_PING || connection.ping().await.is_ok())
        {
            return Ok(connection);
        }
        let mut connection = PgConnection::connect_with(&self.options).await?;
        enable_keepalives(&mut connection).await?;
        Ok(connection)
    }

    async fn run_statement<'q>(
        &mut self,
        query: impl Execute<'q, Postgres> + 'q,
    ) -> DbResult<Vec<PgRow>> {
        let connected =
            timeout(CONNECT_TIMEOUT, self.take_connection()).await.unwrap_or_else(|_| {
                Err(io::Error::other(format!(
                    "connect timeout after {} s",
                    CONNECT_TIMEOUT.as_secs()
                ))
                .into())
            });
        let mut connection = connected.map_err(DbError::Unavailable)?;
        let rows = timeout(self.statement_timeout, connection.fetch_all(query)).await;
        let rows = rows.map_err(|_| DbError::timed_out())?.map_err(DbError::from);
        if !matches!(rows, Err(DbError::Unavailable(_))) {
            self.open = Some((connection, Instant::now()));
        }
        rows
    }

    pub async fn fetch_rows<'q>(
        &mut self,
        query: impl Execute<'q, Postgres> + 'q,
    ) -> DbResult<Vec<PgRow>> {
        let started_at = Instant::now();
        let rows = self.run_statement(query).await;
        if let Some(metrics) = &self.metrics {
            metrics.record_statement(started_at.elapsed(), rows.is_err());
        }
        rows
    }

    pub async fn execute<'q>(&mut self, query: impl Execute<'q, Postgres> + 'q) -> DbResult<()> {
        self.fetch_rows(query).await.map(drop)
    }

    pub async fn fetch_all<T>(
        &mut self,
        query: QueryAs<'_, Postgres, T, PgArguments>,
    ) -> DbResult<Vec<T>>
    where
        T: for<'r> FromRow<'r, PgRow> + Send + Unpin,
    {
        Ok(self.fetch_rows(query).await?.iter().map(T::from_row).collect::<Result<_, _>>()?)
    }

    pub async fn fetch_one<T>(
        &mut self,
        query: QueryAs<'_, Postgres, T, PgArguments>,
    ) -> DbResult<T>
    where
        T: for<'r> FromRow<'r, PgRow> + Send + Unpin,
    {
        self.fetch_all(query)
            .await?
            .pop()
            .ok_or_else(|| DbError::unreadable(sqlx::Error::RowNotFound))
    }
}
