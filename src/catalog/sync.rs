//! Keeping the catalog in sync with the database.

use std::time::{Duration, Instant};

use parking_lot::RwLockReadGuard;
use tokio::sync::{Mutex, watch};

use super::{
    Catalog, Index,
    loader::{ConfigLoader, ConfigUpdate},
};
use crate::db::{Database, DbError, DbResult};

/// A change, a revoked token above all, must take effect on every gateway within this time.
const MAX_AGE: Duration = Duration::from_secs(1);
/// Enough to load a large configuration; bounds the wait on a stalled connection.
const LOAD_TIMEOUT: Duration = Duration::from_secs(20);

pub struct CatalogSync {
    catalog: Catalog,
    database: Database,
    loader: Mutex<ConfigLoader>,
    version: watch::Sender<Option<i64>>,
    /// When the catalog was last known to be current. `None` while the database is unavailable.
    confirmed_at: parking_lot::Mutex<Option<Instant>>,
}

impl CatalogSync {
    pub async fn load(database: Database) -> DbResult<Self> {
        let (catalog, loader, version, confirmed_at) = Default::default();
        let sync = Self { catalog, database, loader, version, confirmed_at };
        sync.refresh().await?;
        Ok(sync)
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub fn read(&self) -> RwLockReadGuard<'_, Index> {
        self.catalog.read()
    }

    pub fn version(&self) -> Option<i64> {
        *self.version.borrow()
    }

    pub fn subscribe(&self) -> watch::Receiver<Option<i64>> {
        self.version.subscribe()
    }

    pub fn is_current(&self) -> bool {
        self.confirmed_at.lock().is_some_and(|at| at.elapsed() < MAX_AGE)
    }

    pub fn is_disconnected(&self) -> bool {
        self.confirmed_at.lock().is_none()
    }

    pub fn mark_disconnected(&self) {
        *self.confirmed_at.lock() = None;
    }

    /// Refreshes unless the catalog has `version`, which a query sent at `queried_at` returned.
    pub async fn sync_to_version(&self, version: i64, queried_at: Instant) -> DbResult<()> {
        if self.version() != Some(version) {
            return self.refresh().await;
        }
        self.mark_current(queried_at);
        Ok(())
    }

    /// Afterwards the catalog holds every change committed before the call. Callers share one load.
    pub async fn refresh(&self) -> DbResult<()> {
        let called_at = Instant::now();
        let mut loader = self.loader.lock().await;
        if self.confirmed_at.lock().is_some_and(|at| at > called_at) {
            return Ok(());
        }
        let queried_at = Instant::now();
        let update = tokio::time::timeout(LOAD_TIMEOUT, loader.load_update(&self.database)).await;
        if let Some(update) = update.map_err(|_| DbError::timed_out())?? {
            apply_update(&mut self.catalog.0.write(), update);
            self.version.send_replace(loader.version());
        }
        self.mark_current(queried_at);
        Ok(())
    }

    fn mark_current(&self, at: Instant) {
        let mut confirmed_at = self.confirmed_at.lock();
        *confirmed_at = Some(at).max(*confirmed_at);
    }
}

fn apply_update(index: &mut Index, update: ConfigUpdate) {
    match update.changed_ids {
        None => *index = Index::default(),
        Some(changed_ids) => {
            changed_ids.installations.into_iter().for_each(|id| index.remove_installation(id));
            changed_ids.tokens.into_iter().for_each(|id| index.remove_token(id));
        }
    }
    update.installations.into_iter().for_each(|installation| index.add_installation(installation));
    update.tokens.into_iter().for_each(|row| index.add_token(row.hash, row.token));
    index.set_services(update.services);
}
