//! Moving the clock, which only `onegate dev` offers.

mod views;

use std::{sync::Arc, time::Duration};

use serde_json::json;
use sqlx::PgConnection;
pub use views::{ClockInput, ClockMode};

use super::{
    Caller, ControlResult, Dependencies, access::RequiredRole, audit::queries::insert_audit_entry,
};
use crate::{
    db::Database,
    engine::{Engine, cluster},
    fairness::TenantKey,
    model::{Scope, Timestamp},
};

const MIN_POLL_INTERVAL: Duration = Duration::from_micros(500);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(20);

pub struct DevClockService {
    database: Database,
    engine: Arc<Engine>,
}

impl DevClockService {
    pub(super) fn new(Dependencies { database, engine, .. }: &Dependencies) -> Self {
        Self { database: database.clone(), engine: engine.clone() }
    }

    /// Returns the new time.
    pub async fn move_clock(&self, caller: &Caller, input: ClockInput) -> ControlResult<Timestamp> {
        caller.require_role(RequiredRole::Operator)?;
        let now = self.engine.clock.now();
        let target = input.resolve_target(now)?;
        let detail = json!({ "to": target, "mode": input.mode });
        // One connection for all steps: acquiring one costs more than a step's statements.
        let connection = &mut self.database.acquire(TenantKey::of_token(caller.token_id())).await?;
        insert_audit_entry(connection, now, caller, "clock.move", &Scope::default(), &detail)
            .await?;
        match input.mode {
            ClockMode::Run => self.run_until(connection, target).await?,
            ClockMode::Jump => self.set_clock(connection, target).await?,
        }
        Ok(self.engine.clock.now())
    }

    /// Steps from each due time to the next, and waits for its work to end before continuing.
    async fn run_until(
        &self,
        connection: &mut PgConnection,
        target: Timestamp,
    ) -> ControlResult<()> {
        let mut poll_interval = MIN_POLL_INTERVAL;
        loop {
            let throttled = self.engine.list_throttled_queues();
            let next_work = cluster::find_next_work(connection, &throttled.queues).await?;
            let next_due =
                next_work.into_iter().chain(throttled.until).min().filter(|time| *time <= target);
            match (next_due, self.engine.clock.now()) {
                (Some(next_due), now) if next_due <= now => {
                    tokio::time::sleep(poll_interval).await;
                    poll_interval = MAX_POLL_INTERVAL.min(poll_interval * 5 / 4);
                }
                (None, now) if target <= now => return Ok(()),
                _ => {
                    self.set_clock(connection, next_due.unwrap_or(target)).await?;
                    poll_interval = MIN_POLL_INTERVAL;
                }
            }
        }
    }

    async fn set_clock(&self, connection: &mut PgConnection, time: Timestamp) -> ControlResult<()> {
        self.engine.clock.observe(cluster::move_clock(connection, time).await?);
        self.engine.notify_other_nodes();
        // The local estimate may lag the database by a round trip.
        self.engine.clock.sleep_until(time).await;
        Ok(())
    }
}
