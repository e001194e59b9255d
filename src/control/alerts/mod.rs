//! Delivers alerts, and retries each for about a day.
//!
//! Deliveries run independently, and each tenant has a share of the concurrent ones.

mod queries;
mod target;

use std::{
    error::Error,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{Request, header};
pub(super) use target::{AlertTarget, AlertTargetUpdate};
use tokio::task::JoinSet;
use uuid::Uuid;

use self::queries::ClaimedAlert;
use super::Dependencies;
use crate::{
    clock::Clock,
    db::{Database, DbResult},
    fairness::{Budget, FairQueue, TenantKey},
    model::{AppUrl, SigningKeys},
    net::client::{Egress, Route},
    protocol::{job_request, signature::sign_webhook},
};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// In real time, for when the clock is being moved or deliveries end in quick succession.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// The pause after a poll, as a multiple of its duration.
const IDLE_TO_BUSY_RATIO: u32 = 4;
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(10);
/// Above [`DELIVERY_TIMEOUT`], so that two gateways never send one alert at once.
const LEASE_DURATION: Duration = Duration::from_secs(15);
const MAX_CONCURRENT_DELIVERIES: u64 = 200;
/// For each installation in one poll.
const MAX_CANDIDATES: i64 = 8;
const MAX_ATTEMPTS: i32 = 30;

#[derive(Clone)]
pub struct AlertSender {
    clock: Clock,
    database: Database,
    egress: Egress,
}

impl AlertSender {
    pub fn new(Dependencies { engine, database, .. }: &Dependencies, egress: Egress) -> Self {
        Self { clock: engine.clock.clone(), database: database.clone(), egress }
    }

    pub async fn run(self) {
        let mut budget = Budget::new(MAX_CONCURRENT_DELIVERIES);
        let mut deliveries = JoinSet::new();
        loop {
            let (next_poll_at, started_at) = (self.clock.now() + POLL_INTERVAL, Instant::now());
            let alerts = self.claim_alerts(&mut budget).await.unwrap_or_else(|error| {
                tracing::debug!(%error, "cannot claim alerts");
                Vec::new()
            });
            for alert in alerts {
                deliveries.spawn(self.clone().deliver_alert(alert));
            }
            let pause = started_at.elapsed() * IDLE_TO_BUSY_RATIO;
            tokio::time::sleep(pause.clamp(MIN_POLL_INTERVAL, POLL_INTERVAL)).await;
            let first_ended = tokio::select! {
                () = self.clock.sleep_until(next_poll_at) => None,
                Some(ended) = deliveries.join_next() => Some(ended),
            };
            let other_ended = std::iter::from_fn(|| deliveries.try_join_next());
            for tenant in first_ended.into_iter().chain(other_ended).flatten() {
                budget.adjust(tenant, 1, 0);
            }
        }
    }

    /// Claims due alerts round robin, as far as `budget` admits them, and charges them to it.
    async fn claim_alerts(&self, budget: &mut Budget) -> DbResult<Vec<ClaimedAlert>> {
        let mut connection = self.database.acquire(TenantKey::GATEWAY).await?;
        let now = self.clock.now();
        let mut candidates = FairQueue::default();
        for (id, environment, installation) in
            queries::list_due_alerts(&mut connection, now, MAX_CANDIDATES).await?
        {
            candidates.push(TenantKey { environment, installation }, id);
        }
        let (mut tenants, mut ids): (Vec<TenantKey>, Vec<Uuid>) = Default::default();
        while let Some((tenant, id)) = candidates.pop() {
            if budget.admits(tenant, 1) {
                budget.adjust(tenant, 0, 1);
                tenants.push(tenant);
                ids.push(id);
            }
        }
        // Only what is claimed stays charged: another gateway may claim some of them first.
        tenants.into_iter().for_each(|tenant| budget.adjust(tenant, 1, 0));
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let cipher = self.database.cipher();
        let alerts =
            queries::claim_alerts(&mut connection, cipher, &ids, now, LEASE_DURATION).await?;
        alerts.iter().for_each(|alert| budget.adjust(alert.tenant, 0, 1));
        Ok(alerts)
    }

    /// Makes one attempt, and returns the tenant that it was charged to.
    async fn deliver_alert(self, alert: ClaimedAlert) -> TenantKey {
        let result = tokio::time::timeout(DELIVERY_TIMEOUT, self.send_request(&alert)).await;
        let result = result.unwrap_or_else(|elapsed| Err(elapsed.into()));
        if let Err(cause) = &result {
            tracing::warn!(alert = %alert.id, attempt = alert.attempts, %cause, "cannot deliver an alert");
        }
        if let Err(error) = self.record_attempt(&alert, result.is_ok()).await {
            tracing::debug!(%error, "cannot record the delivery attempt of an alert");
        }
        alert.tenant
    }

    async fn record_attempt(&self, alert: &ClaimedAlert, is_delivered: bool) -> DbResult<()> {
        let mut connection = self.database.acquire(TenantKey::GATEWAY).await?;
        if is_delivered || alert.attempts >= MAX_ATTEMPTS {
            queries::delete_alert(&mut connection, alert.id).await
        } else {
            queries::release_alert(&mut connection, alert.id).await
        }
    }

    async fn send_request(&self, alert: &ClaimedAlert) -> Result<(), Box<dyn Error + Send + Sync>> {
        let url: AppUrl = alert.target.url.parse()?;
        let mut request = Request::post(url.path_and_query())
            .header(header::CONTENT_TYPE, job_request::JSON)
            .header(header::USER_AGENT, job_request::USER_AGENT)
            .body(Bytes::from(alert.payload.clone()).into())?;
        let (keys, now) = (SigningKeys::new(&alert.target.secret), self.clock.real_now());
        sign_webhook(request.headers_mut(), &keys, alert.id, alert.payload.as_bytes(), now)?;
        let route = Route { scope: alert.target.get_network_scope(), fresh_connection: true };
        match self.egress.send(&url, request, route).await?.status() {
            status if status.is_success() => Ok(()),
            status => Err(format!("the receiver responded with {status}").into()),
        }
    }
}
