//! Tenant queues: their depth, pausing them, listing them, and draining removed ones.

mod drainer;
mod listing;
pub(super) mod queries;
mod views;

use std::sync::Arc;

pub(super) use drainer::{QueueDrainer, fail_first_batch};
use foldhash::HashSet;
pub use listing::QueueQuery;
pub(super) use listing::select_queue_page;
use serde::Deserialize;
use serde_json::json;
pub use views::{QueuePatch, QueueView};

use super::{
    Caller, ControlError, ControlResult, Dependencies, Page,
    access::{RequiredRole, TenantResolver},
    configuration::{ConfigChange, ConfigWriter},
};
use crate::{
    db::Database,
    engine::{Engine, backlog::count_queue_depths},
    fairness::TenantKey,
    model::{Backlog, JobKind, QueueRef, Scope, TenantQueue},
};

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum QueueCondition {
    #[serde(rename = "held")]
    CircuitOpen,
    Paused,
    /// It has pending or running jobs.
    Busy,
}

/// A queue as of the last backlog snapshot.
pub struct QueueSummary {
    pub queue: QueueRef,
    pub backlog: Backlog,
    pub is_circuit_open: bool,
}

pub struct QueueService {
    database: Database,
    resolver: TenantResolver,
    config: ConfigWriter,
    engine: Arc<Engine>,
}

impl QueueService {
    pub(super) fn new(dependencies: &Dependencies, config: &ConfigWriter) -> Self {
        Self {
            database: dependencies.database.clone(),
            resolver: TenantResolver::new(dependencies),
            config: config.clone(),
            engine: dependencies.engine.clone(),
        }
    }

    /// One installation's queues, with exact counts.
    pub async fn list_queues(
        &self,
        caller: &Caller,
        scope: &Scope,
    ) -> ControlResult<Vec<QueueView>> {
        self.read_queues(caller, scope, None).await
    }

    pub async fn get_queue(
        &self,
        caller: &Caller,
        scope: &Scope,
        name: &str,
    ) -> ControlResult<QueueView> {
        let queue = self.read_queues(caller, scope, Some(name)).await?.pop();
        queue.ok_or(ControlError::NotFound("queue"))
    }

    async fn read_queues(
        &self,
        caller: &Caller,
        scope: &Scope,
        name: Option<&str>,
    ) -> ControlResult<Vec<QueueView>> {
        let installation =
            self.resolver.resolve_installation(caller, RequiredRole::Read, scope).await?;
        let queues: Vec<_> = (installation.environment.manifest.queues.iter())
            .filter(|spec| name.is_none_or(|name| spec.name == name))
            .filter_map(|spec| {
                Some((spec, installation.find_declared_queue(JobKind::Queue, &spec.name)?))
            })
            .collect();
        let ids: Vec<_> = queues.iter().map(|(_, queue)| queue.id).collect();
        let mut snapshot = self.database.begin_snapshot(TenantKey::of(&installation)).await?;
        let depths = count_queue_depths(&mut snapshot, &ids).await?;
        let views = queues.into_iter().zip(depths).map(|((spec, queue), depth)| {
            let circuit_open_since = depth.circuit_open_since.filter(|_| spec.flow.circuit_breaker);
            QueueView {
                spec: spec.clone(),
                pending: depth.pending,
                running: depth.running,
                first_due_at: depth.first_due,
                paused: queue.paused,
                held: circuit_open_since.is_some(),
                held_since: circuit_open_since,
            }
        });
        Ok(views.collect())
    }

    /// Queues across installations. It reads only the catalog and the backlog snapshot.
    pub fn list_queue_summaries(
        &self,
        caller: &Caller,
        query: &QueueQuery,
        condition: Option<QueueCondition>,
    ) -> ControlResult<Page<QueueSummary>> {
        let snapshot = self.engine.get_backlog();
        let open_circuits = HashSet::from_iter(&snapshot.open_circuits);
        let is_circuit_open = |queue: &TenantQueue| {
            queue.rules.flow.circuit_breaker && open_circuits.contains(&queue.id)
        };
        let is_selected = |queue: &TenantQueue| match condition {
            Some(QueueCondition::CircuitOpen) => is_circuit_open(queue),
            Some(QueueCondition::Paused) => queue.paused,
            Some(QueueCondition::Busy) => snapshot.queues.contains_key(&queue.id),
            None => true,
        };
        let catalog = self.resolver.read_catalog();
        let page = select_queue_page(&catalog, caller, query, JobKind::Queue, is_selected)?;
        Ok(page.map(|queue| QueueSummary {
            backlog: snapshot.queues.get(&queue.id()).copied().unwrap_or_default(),
            is_circuit_open: is_circuit_open(&queue.queue),
            queue,
        }))
    }

    pub async fn patch_queue(
        &self,
        caller: &Caller,
        scope: &Scope,
        name: &str,
        QueuePatch { paused }: QueuePatch,
    ) -> ControlResult<QueueView> {
        let (role, kind) = (RequiredRole::Write, JobKind::Queue);
        let queue = self.resolver.resolve_queue(caller, role, scope, kind, name).await?;
        let action = if paused { "queue.pause" } else { "queue.resume" };
        let write = |mut change: ConfigChange| async {
            queries::set_queue_paused(&mut change.transaction, queue.id(), paused).await?;
            change.changed_ids.installations.push(queue.installation.id);
            change.commit(caller, action, scope, &json!({ "name": name })).await
        };
        self.config.apply(TenantKey::of(&queue.installation), write).await?;
        self.get_queue(caller, scope, name).await
    }
}
