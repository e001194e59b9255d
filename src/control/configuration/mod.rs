//! Configuration changes: audited transactions that reach the catalog of every gateway.
//!
//! Changes run one at a time across the cluster, so each may read, decide and write without races.
//! The lock is shared by all tenants, so a change must not scan jobs or wait long for a row.

mod queries;

use std::{sync::Arc, time::Duration};

use serde_json::Value;

use super::{
    Caller, ControlError, ControlResult, Dependencies, audit::queries::insert_audit_entry,
    lock_retry::retry_on_lock_timeout,
};
use crate::{
    catalog::{CatalogSync, ChangedIds},
    db::{Database, SecretCipher, Transaction, set_lock_timeout},
    engine::Engine,
    fairness::{FairSemaphore, Permit, TenantKey},
    model::{Scope, Timestamp},
};

const LOCK_QUEUE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct ConfigWriter {
    database: Database,
    catalog: Arc<CatalogSync>,
    engine: Arc<Engine>,
    /// Changes wait here, round robin by tenant, and not in Postgres, where each would hold a connection.
    lock: FairSemaphore,
}

/// A transaction that holds the configuration lock. Dropping it rolls back.
pub(super) struct ConfigChange {
    pub transaction: Transaction,
    pub cipher: SecretCipher,
    /// What the catalogs must reload.
    pub changed_ids: ChangedIds,
    pub now: Timestamp,
    version: i64,
    writer: ConfigWriter,
    lock: Permit,
}

impl ConfigWriter {
    pub(super) fn new(Dependencies { database, catalog, engine, .. }: &Dependencies) -> Self {
        Self {
            database: database.clone(),
            catalog: catalog.clone(),
            engine: engine.clone(),
            lock: FairSemaphore::new(1),
        }
    }

    /// Runs `write` under the lock, and again with a new change after a row lock timeout.
    pub(super) async fn apply<T, F: Future<Output = ControlResult<T>>>(
        &self,
        tenant: TenantKey,
        write: impl Fn(ConfigChange) -> F,
    ) -> ControlResult<T> {
        retry_on_lock_timeout(|| async { write(self.begin_change(tenant).await?).await }).await
    }

    async fn begin_change(&self, tenant: TenantKey) -> ControlResult<ConfigChange> {
        let lock = tokio::time::timeout(LOCK_QUEUE_TIMEOUT, self.lock.acquire(tenant, 1)).await;
        let lock = lock.map_err(|_| {
            let seconds = LOCK_QUEUE_TIMEOUT.as_secs();
            ControlError::unavailable(format!("configuration lock timeout after {seconds} s"))
        })?;
        let cipher = self.database.cipher().clone();
        // Not charged to `tenant`: the lock would be held while it waits behind that tenant's reads.
        let mut transaction = self.database.begin(TenantKey::CONFIGURATION).await?;
        let version = queries::increment_config_version(&mut transaction, &cipher).await?;
        set_lock_timeout(&mut transaction).await?;
        // The catalog must show exactly the state that this transaction starts from.
        if self.catalog.version() != Some(version - 1) {
            self.catalog.refresh().await?;
        }
        let (changed_ids, now) = (ChangedIds::default(), self.engine.clock.now());
        Ok(ConfigChange {
            transaction,
            cipher,
            changed_ids,
            now,
            version,
            writer: self.clone(),
            lock,
        })
    }
}

impl ConfigChange {
    /// `detail` goes to the audit log, and must contain no secret.
    pub async fn commit(
        mut self,
        caller: &Caller,
        action: &str,
        scope: &Scope,
        detail: &Value,
    ) -> ControlResult<()> {
        insert_audit_entry(&mut self.transaction, self.now, caller, action, scope, detail).await?;
        self.commit_unaudited().await
    }

    pub async fn commit_unaudited(self) -> ControlResult<()> {
        let Self { mut transaction, changed_ids, version, writer, lock, .. } = self;
        queries::insert_config_change(&mut transaction, version, &changed_ids).await?;
        transaction.commit().await?;
        drop(lock);
        writer.engine.announce();
        // Not an error: the change is committed, and its response may hold a one-time secret.
        if let Err(error) = writer.catalog.refresh().await {
            tracing::debug!(%error, "cannot refresh the catalog after a change");
        }
        Ok(())
    }
}
