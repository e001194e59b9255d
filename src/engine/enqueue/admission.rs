//! An installation's two enqueue limits. Both are approximate, and the rate is for each gateway.

use std::{
    num::NonZeroU32,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::{Duration, Instant},
};

use foldhash::HashMap;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tokio::sync::Mutex;

use super::{StoreJobsError, queries::count_pending_jobs};
use crate::{
    engine::context::NodeContext,
    fairness::TenantKey,
    model::{Installation, InstallationId},
    protocol::enqueue::{EnqueueError, EnqueueErrorKind},
};

/// A count that is quicker than this is repeated whenever it might admit a job.
const CHEAP_COUNT_DURATION: Duration = Duration::from_millis(10);
/// After a slower count, the next waits for this multiple of the excess.
const INTERVAL_PER_DURATION: u32 = 10;
/// Before a gateway's first backlog snapshot nothing is known, so the first enqueue counts.
const UNCOUNTED: i64 = i64::MAX / 2;

pub struct Admission {
    context: Arc<NodeContext>,
    limiters: parking_lot::Mutex<HashMap<InstallationId, Arc<Limiter>>>,
}

struct Limiter {
    jobs_per_second: i32,
    rate: DefaultDirectRateLimiter,
    pending: Mutex<PendingEstimate>,
    /// Jobs that were admitted and that a count cannot see yet.
    uncommitted: AtomicI64,
}

/// Counting is too slow for every call, so this is the last count plus all that was admitted since.
struct PendingEstimate {
    upper_bound: i64,
    snapshot_number: u64,
    /// Admitted since the last snapshot was adopted, or uncommitted then. The next may not include them.
    recent: i64,
    next_count_at: Instant,
}

/// Hold it until the admitted jobs are committed or discarded.
pub struct PendingPermit {
    limiter: Arc<Limiter>,
    job_count: i64,
}

impl Drop for PendingPermit {
    fn drop(&mut self) {
        self.limiter.uncommitted.fetch_sub(self.job_count, Ordering::Relaxed);
    }
}

fn to_nonzero(count: u32) -> NonZeroU32 {
    NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN)
}

impl Limiter {
    fn new(jobs_per_second: i32) -> Self {
        let estimate = PendingEstimate {
            upper_bound: UNCOUNTED,
            snapshot_number: 0,
            recent: 0,
            next_count_at: Instant::now(),
        };
        Self {
            jobs_per_second,
            rate: RateLimiter::direct(Quota::per_second(to_nonzero(
                jobs_per_second.unsigned_abs(),
            ))),
            pending: Mutex::new(estimate),
            uncommitted: AtomicI64::new(0),
        }
    }
}

impl Admission {
    pub(in crate::engine) fn new(context: Arc<NodeContext>) -> Self {
        Self { context, limiters: parking_lot::Mutex::default() }
    }

    fn get_limiter(&self, installation: &Installation) -> Arc<Limiter> {
        let jobs_per_second = installation.limits.enqueue_per_second;
        let create = || Arc::new(Limiter::new(jobs_per_second));
        let mut limiters = self.limiters.lock();
        let limiter = limiters.entry(installation.id).or_insert_with(create);
        if limiter.jobs_per_second != jobs_per_second {
            *limiter = create();
        }
        limiter.clone()
    }

    /// Applies `limits.enqueuePerSecond`.
    pub fn check_rate(
        &self,
        installation: &Installation,
        job_count: usize,
    ) -> Result<(), EnqueueError> {
        let limiter = self.get_limiter(installation);
        let advice = match limiter.rate.check_n(to_nonzero(job_count as u32)) {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(_)) => "",
            Err(_) => " in one batch; split it",
        };
        Err(EnqueueErrorKind::OverLimit.with_message(format!(
            "limits.enqueuePerSecond ({}) exceeded: {job_count} submitted{advice}",
            limiter.jobs_per_second
        )))
    }

    /// Applies `limits.maxPending`.
    pub async fn reserve_pending(
        &self,
        installation: &Installation,
        job_count: usize,
    ) -> Result<PendingPermit, StoreJobsError> {
        let limiter = self.get_limiter(installation);
        let (job_count, max_pending) = (job_count as i64, installation.limits.max_pending);
        let mut estimate = limiter.pending.lock().await;
        // Read before the count, so that a job which commits meanwhile is counted twice and not missed.
        let uncommitted = limiter.uncommitted.load(Ordering::Relaxed);
        let snapshot = self.context.backlog.lock().clone();
        // A snapshot can overstate the backlog, so it is adopted only when a count may correct it.
        let may_count = Instant::now() >= estimate.next_count_at;
        if may_count && estimate.snapshot_number != snapshot.sequence_number {
            let unseen = std::mem::replace(&mut estimate.recent, uncommitted);
            estimate.upper_bound = snapshot.get_installation(installation.id).pending + unseen;
            estimate.snapshot_number = snapshot.sequence_number;
        }
        if may_count && estimate.upper_bound + job_count > max_pending {
            let mut connection = self.context.database.acquire(TenantKey::of(installation)).await?;
            let started_at = Instant::now();
            let pending = count_pending_jobs(&mut connection, installation.id, max_pending).await?;
            let excess = started_at.elapsed().saturating_sub(CHEAP_COUNT_DURATION);
            estimate.upper_bound = pending + uncommitted;
            estimate.next_count_at = Instant::now() + excess * INTERVAL_PER_DURATION;
        }
        if estimate.upper_bound + job_count > max_pending {
            return Err(StoreJobsError::Rejected(EnqueueErrorKind::OverLimit.with_message(format!(
                "limits.maxPending ({max_pending}) exceeded: about {} pending, {job_count} submitted",
                estimate.upper_bound
            ))));
        }
        estimate.upper_bound += job_count;
        estimate.recent += job_count;
        limiter.uncommitted.fetch_add(job_count, Ordering::Relaxed);
        drop(estimate);
        Ok(PendingPermit { limiter, job_count })
    }
}
