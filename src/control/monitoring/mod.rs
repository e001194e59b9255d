//! Readiness, the list of gateways, and the metrics. A scrape reads no job table.

mod queries;
mod views;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
pub use views::GatewayView;

use self::queries::VacuumHorizon;
use super::{Caller, ControlError, ControlResult, Dependencies, access::RequiredRole};
use crate::{
    catalog::CatalogSync,
    cron,
    db::Database,
    engine::{Engine, cluster::list_nodes},
    fairness::TenantKey,
    model::{Backlog, Scope},
    telemetry::metrics::{Backlogs, GatewayState, METRICS},
};

/// Well within Prometheus's default scrape timeout of 10 s.
const QUERY_TIMEOUT: Duration = Duration::from_secs(2);

pub struct MonitoringService {
    database: Database,
    catalog: Arc<CatalogSync>,
    engine: Arc<Engine>,
    /// Postgres hides the start of another role's transaction, but not its id. So this records
    /// when the oldest id was first seen.
    oldest_xid: Mutex<Option<(String, Instant)>>,
}

impl MonitoringService {
    pub(super) fn new(Dependencies { database, catalog, engine, .. }: &Dependencies) -> Self {
        Self {
            database: database.clone(),
            catalog: catalog.clone(),
            engine: engine.clone(),
            oldest_xid: Mutex::default(),
        }
    }

    /// The error says why this gateway should get no traffic.
    pub fn check_readiness(&self) -> Result<(), &'static str> {
        if !self.catalog.is_current() {
            return Err("the database is unavailable");
        }
        if !self.engine.is_serving() {
            return Err("this gateway is stopping or has no lease");
        }
        Ok(())
    }

    pub async fn list_gateways(&self, caller: &Caller) -> ControlResult<Vec<GatewayView>> {
        caller.authorize(RequiredRole::Read, &Scope::default(), "gateway")?;
        let mut connection = self.database.acquire(TenantKey::of_token(caller.token_id())).await?;
        Ok(list_nodes(&mut connection).await?.into_iter().map(Into::into).collect())
    }

    /// Every metric, in Prometheus's text format.
    pub async fn render_metrics(&self, caller: &Caller) -> ControlResult<String> {
        authorize_scrape(caller)?;
        let read_horizon = async {
            let mut connection =
                self.database.acquire(TenantKey::of_token(caller.token_id())).await?;
            queries::get_vacuum_horizon(&mut connection).await
        };
        let horizon =
            tokio::time::timeout(QUERY_TIMEOUT, read_horizon).await.ok().and_then(Result::ok);
        let state = GatewayState {
            database_up: true,
            oldest_transaction: horizon.map(|horizon| self.compute_horizon_age(horizon)),
            ..self.get_local_state()
        };
        Ok(METRICS.to_text(state, Some(self.collect_backlogs())))
    }

    /// For when the database is unavailable. The token may have been revoked, so no tenant is named.
    pub fn render_local_metrics(&self, caller: &Caller) -> ControlResult<String> {
        authorize_scrape(caller)?;
        Ok(METRICS.to_text(self.get_local_state(), None))
    }

    fn compute_horizon_age(&self, horizon: VacuumHorizon) -> Duration {
        let mut oldest_xid = self.oldest_xid.lock();
        if oldest_xid.as_ref().map(|(xid, _)| xid) != horizon.xid.as_ref() {
            *oldest_xid = horizon.xid.map(|xid| (xid, Instant::now()));
        }
        let observed_age =
            oldest_xid.as_ref().map(|(_, since)| since.elapsed()).unwrap_or_default();
        observed_age.max(Duration::try_from_secs_f64(horizon.age_seconds).unwrap_or_default())
    }

    fn get_local_state(&self) -> GatewayState {
        let counted_at = self.engine.get_backlog().counted_at;
        GatewayState {
            ready: self.check_readiness().is_ok(),
            shards: self.engine.list_owned_shards().len(),
            database_up: false,
            zone_data: cron::zone_data_version(),
            oldest_transaction: None,
            backlog_age: counted_at.map(|time| self.engine.clock.now().since(time)),
        }
    }

    fn collect_backlogs(&self) -> Backlogs {
        let snapshot = self.engine.get_backlog();
        let mut backlogs =
            Backlogs::new(snapshot.counted_at.unwrap_or_else(|| self.engine.clock.now()));
        let catalog = self.catalog.read();
        // A counter must be exported at zero, or Prometheus misses a schedule's first failure.
        for installation in catalog.list_installations() {
            for queue in installation.queues.iter().filter(|queue| !queue.removed) {
                backlogs.declare(installation, queue);
            }
        }
        let busy = snapshot.queues.iter().map(|(queue, backlog)| (*queue, *backlog, false));
        let open = snapshot.open_circuits.iter().map(|queue| (*queue, Backlog::default(), true));
        for (queue, backlog, is_circuit_open) in busy.chain(open) {
            if let Some(queue) = catalog.get_queue(queue).filter(|queue| !queue.removed) {
                backlogs.add(queue, backlog, is_circuit_open);
            }
        }
        backlogs
    }
}

fn authorize_scrape(caller: &Caller) -> ControlResult<()> {
    caller.require_role(RequiredRole::Read)?;
    if !caller.scope().contains(&Scope::default()) {
        let cause = "the metrics cover every tenant, so they need a token without a scope";
        return Err(ControlError::Forbidden(cause.into()));
    }
    Ok(())
}
