//! The audit log.

pub(super) mod queries;
mod views;

pub use views::{AuditEntry, AuditQuery};

use super::{
    Caller, ControlResult, Dependencies, Page,
    access::TenantResolver,
    pagination::{MAX_PAGE_BYTES, compute_row_limit},
};
use crate::{db::Database, model::Scope};

const DEFAULT_PAGE_SIZE: u32 = 100;

pub struct AuditService {
    database: Database,
    resolver: TenantResolver,
}

impl AuditService {
    pub(super) fn new(dependencies: &Dependencies) -> Self {
        Self {
            database: dependencies.database.clone(),
            resolver: TenantResolver::new(dependencies),
        }
    }

    /// Newest first.
    pub async fn list_entries(
        &self,
        caller: &Caller,
        query: AuditQuery,
    ) -> ControlResult<Page<AuditEntry>> {
        let AuditQuery { app, env, portal, limit, cursor } = query;
        let scope = caller.authorize_listing(&Scope { app, env, portal }, "installation")?;
        let row_limit = compute_row_limit(limit, DEFAULT_PAGE_SIZE)?;
        let tenant = self.resolver.resolve_tenant(caller, &scope);
        let mut snapshot = self.database.begin_snapshot(tenant).await?;
        // Entries refer to names, and before its deletion a name may have had another owner.
        let deletion_id = queries::find_last_deletion(&mut snapshot, caller.scope()).await?;
        let ids = deletion_id.unwrap_or(0) + 1..cursor.unwrap_or(i64::MAX);
        let rows =
            queries::list_audit_entries(&mut snapshot, &scope, ids, row_limit, MAX_PAGE_BYTES);
        let rows = rows.await?;
        let page = Page::with_byte_limit(
            rows,
            row_limit,
            |row| row.detail_bytes,
            |row| row.id.to_string(),
        );
        Ok(page.map(AuditEntry::from))
    }
}
