//! This node's copy of the configuration, which stays readable while the database is unavailable.

mod index;
mod loader;
mod queries;
mod sync;

use std::sync::Arc;

pub use index::Index;
use parking_lot::{RwLock, RwLockReadGuard};
pub use queries::{ChangedIds, EnvironmentSecrets, StoredService, list_services};
pub use sync::CatalogSync;

#[derive(Clone, Default)]
pub struct Catalog(Arc<RwLock<Index>>);

impl Catalog {
    pub fn new(index: Index) -> Self {
        Self(Arc::new(RwLock::new(index)))
    }

    /// Drop the guard promptly: it blocks the next refresh.
    pub fn read(&self) -> RwLockReadGuard<'_, Index> {
        self.0.read()
    }
}
