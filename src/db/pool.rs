//! The connection pool, in which each tenant has a share.

use std::ops::{Deref, DerefMut};

use sqlx::{
    Connection, PgConnection, Postgres,
    pool::PoolConnection,
    postgres::{PgConnectOptions, PgPool, PgPoolOptions},
};

use super::{CONNECT_TIMEOUT, DbError, DbResult, SecretCipher, keepalive};
use crate::fairness::{FairSemaphore, Permit, TenantKey};

/// Higher, and a burst of reads slows the hot statements; lower, and one slow listing delays the rest.
const POOL_SIZE: u32 = 10;

#[derive(Clone)]
pub struct Database {
    pub(crate) pool: PgPool,
    permits: FairSemaphore,
    pub(crate) cipher: SecretCipher,
}

/// A connection and its tenant's permit. It dereferences to a [`PgConnection`].
pub struct Pooled<C: DerefMut<Target = PgConnection> + Send + 'static>(
    /// `None` only once `commit` or `drop` has consumed it.
    Option<(C, Permit)>,
);

/// Each statement commits by itself. A statement that is planned anew each time
/// (`persistent(false)`) needs a [`Transaction`], or a pooler may lose it.
pub type PooledConnection = Pooled<PoolConnection<Postgres>>;

/// Rolls back unless [`Transaction::commit`] is called.
pub type Transaction = Pooled<sqlx::Transaction<'static, Postgres>>;

impl Database {
    pub(super) fn new(options: PgConnectOptions, cipher: SecretCipher) -> Self {
        // One more for the notification listener, which keeps its connection and takes no permit.
        let pool = PgPoolOptions::new()
            .max_connections(POOL_SIZE + 1)
            .acquire_timeout(CONNECT_TIMEOUT)
            .after_connect(|connection, _| Box::pin(keepalive::enable_keepalives(connection)))
            .connect_lazy_with(options);
        Self { pool, permits: FairSemaphore::new(POOL_SIZE.into()), cipher }
    }

    pub fn cipher(&self) -> &SecretCipher {
        &self.cipher
    }

    async fn acquire_permit(&self, tenant: TenantKey) -> DbResult<Permit> {
        let permit = tokio::time::timeout(CONNECT_TIMEOUT, self.permits.acquire(tenant, 1));
        permit.await.map_err(|_| DbError::PoolShareExhausted(CONNECT_TIMEOUT))
    }

    pub async fn acquire(&self, tenant: TenantKey) -> DbResult<PooledConnection> {
        let permit = self.acquire_permit(tenant).await?;
        let connection = self.pool.acquire().await.map_err(DbError::Unavailable)?;
        Ok(Pooled(Some((connection, permit))))
    }

    pub async fn begin(&self, tenant: TenantKey) -> DbResult<Transaction> {
        // Without the timeout, a gateway that froze here would keep its locks indefinitely.
        let statement =
            "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'; SET LOCAL jit = off;
             SELECT onegate.commit_durably()";
        self.begin_with(tenant, statement).await
    }

    /// A read-only transaction in which every statement sees the same snapshot.
    pub async fn begin_snapshot(&self, tenant: TenantKey) -> DbResult<Transaction> {
        // Without the timeout, a read whose caller has disconnected would keep its connection.
        let statement = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL jit = off;
                         SET LOCAL statement_timeout = '30s'";
        self.begin_with(tenant, statement).await
    }

    async fn begin_with(
        &self,
        tenant: TenantKey,
        statement: &'static str,
    ) -> DbResult<Transaction> {
        let permit = self.acquire_permit(tenant).await?;
        let connection = self.pool.begin_with(statement).await.map_err(DbError::Unavailable)?;
        Ok(Pooled(Some((connection, permit))))
    }
}

impl Transaction {
    pub async fn commit(mut self) -> DbResult<()> {
        if let Some((transaction, _permit)) = self.0.take() {
            transaction.commit().await?;
        }
        Ok(())
    }
}

impl<C: DerefMut<Target = PgConnection> + Send> Drop for Pooled<C> {
    /// The statement of a cancelled request still occupies the connection, so the permit is kept
    /// until Postgres has responded to it.
    fn drop(&mut self) {
        if let Some((mut connection, permit)) = self.0.take() {
            tokio::spawn(async move {
                _ = connection.ping().await;
                drop((connection, permit));
            });
        }
    }
}

impl<C: DerefMut<Target = PgConnection> + Send> Deref for Pooled<C> {
    type Target = PgConnection;

    #[expect(clippy::expect_used, reason = "a consumed value cannot be borrowed")]
    fn deref(&self) -> &PgConnection {
        &self.0.as_ref().expect("not consumed").0
    }
}

impl<C: DerefMut<Target = PgConnection> + Send> DerefMut for Pooled<C> {
    #[expect(clippy::expect_used, reason = "a consumed value cannot be borrowed")]
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.0.as_mut().expect("not consumed").0
    }
}

/// For the rest of a transaction that may need a row which an app's open transaction has locked.
pub async fn set_lock_timeout(connection: &mut PgConnection) -> DbResult<()> {
    sqlx::query("SET LOCAL lock_timeout = '100ms'").execute(connection).await?;
    Ok(())
}
