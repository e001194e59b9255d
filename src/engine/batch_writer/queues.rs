//! Which writes form the next statement. It does no I/O.

use std::{collections::VecDeque, time::Instant};

use super::BatchItem;
use crate::{
    fairness::{FairQueue, RoundRobinQueue, TenantKey},
    model::{EnvironmentId, InstallationId},
};

/// Larger statements save nothing more, and delay every other write for longer.
const MAX_BATCH_ROWS: usize = 4000;
const MAX_BATCH_BYTES: usize = 4 << 20;
/// A larger item never joins a shared statement.
const MAX_SHARED_ITEM_BYTES: usize = 1 << 20;

/// The key of an environment's isolated writes that no single installation is known to be at fault for.
const WHOLE_ENVIRONMENT: InstallationId = InstallationId(0);

pub struct WriteQueues<T> {
    shared: FairQueue<T>,
    shared_count: usize,
    isolated: RoundRobinQueue<EnvironmentId, RoundRobinQueue<InstallationId, IsolatedWrites<T>>>,
}

/// The writes of one environment or installation that stay out of shared statements.
struct IsolatedWrites<T> {
    /// Parts of failed statements, as a stack.
    failed: Vec<Vec<T>>,
    /// Items that failed alone, in order of their retry time.
    retries: VecDeque<(Instant, T)>,
    fresh: FairQueue<T>,
    /// Fresh and failed writes alternate, so that neither starves the other.
    prefers_fresh: bool,
}

pub enum Next<T> {
    Batch(Vec<T>),
    RetryAt(Instant),
    Empty,
}

impl<T> Default for WriteQueues<T> {
    fn default() -> Self {
        Self { shared: FairQueue::default(), shared_count: 0, isolated: RoundRobinQueue::default() }
    }
}

impl<T> Default for IsolatedWrites<T> {
    fn default() -> Self {
        let (failed, retries, fresh) = Default::default();
        Self { failed, retries, fresh, prefers_fresh: false }
    }
}

impl<T: BatchItem> WriteQueues<T> {
    pub fn shared_count(&self) -> usize {
        self.shared_count
    }

    /// Returns whether `item` is for a shared statement.
    pub fn push(&mut self, item: T) -> bool {
        let tenant = item.tenant();
        match self.find_isolation_key(&item) {
            Some(installation) => {
                self.ensure_isolated(TenantKey { installation, ..tenant }).fresh.push(tenant, item);
                false
            }
            None => {
                self.shared.push(tenant, item);
                self.shared_count += 1;
                true
            }
        }
    }

    /// Diverts a write as narrowly as the known failures allow. The whole environment leaves the
    /// shared statements, or an app with a lock in each of 2,000 portals would fail 2,000 of them.
    fn find_isolation_key(&self, item: &T) -> Option<InstallationId> {
        let TenantKey { environment, installation } = item.tenant();
        if let Some(isolated) = self.isolated.get(environment).filter(|_| item.may_conflict()) {
            if isolated.get(installation).is_some_and(IsolatedWrites::has_failures) {
                return Some(installation);
            }
            if isolated.iter().any(|(_, writes)| writes.has_failures()) {
                return Some(WHOLE_ENVIRONMENT);
            }
        }
        (item.byte_count() > MAX_SHARED_ITEM_BYTES).then_some(WHOLE_ENVIRONMENT)
    }

    fn ensure_isolated(&mut self, key: TenantKey) -> &mut IsolatedWrites<T> {
        self.isolated.get_or_insert(key.environment).get_or_insert(key.installation)
    }

    pub fn take_shared(&mut self) -> Option<Vec<T>> {
        take_batch(&mut self.shared).inspect(|batch| self.shared_count -= batch.len())
    }

    /// `batch` holds one environment's writes, from a statement that failed.
    pub fn isolate(&mut self, batch: Vec<T>) {
        let Some(tenant) = batch.first().map(T::tenant) else { return };
        let is_one_installation = batch.iter().all(|item| item.tenant() == tenant);
        let installation =
            if is_one_installation { tenant.installation } else { WHOLE_ENVIRONMENT };
        self.ensure_isolated(TenantKey { installation, ..tenant }).failed.push(batch);
    }

    /// Bisects by installation, then by whether a write may conflict, then by position.
    pub fn isolate_halves(&mut self, batch: Vec<T>) {
        let [first, second] = split_by_key(batch, |item| item.tenant().installation)
            .or_else(|batch| split_by_key(batch, T::may_conflict))
            .unwrap_or_else(|mut batch| {
                let second = batch.split_off(batch.len() / 2);
                [batch, second]
            });
        self.isolate(second);
        self.isolate(first);
    }

    pub fn retry_at(&mut self, item: T, time: Instant) {
        self.ensure_isolated(item.tenant()).retries.push_back((time, item));
    }

    pub fn take_isolated(&mut self, now: Instant) -> Next<T> {
        let serve_environment = |_, isolated: &mut RoundRobinQueue<_, IsolatedWrites<T>>| {
            isolated.serve_next(|_, writes| writes.take_batch(now), IsolatedWrites::is_empty)
        };
        if let Some(batch) = self.isolated.serve_next(serve_environment, RoundRobinQueue::is_empty)
        {
            return Next::Batch(batch);
        }
        let all_writes = self.isolated.iter().flat_map(|(_, isolated)| isolated.iter());
        let retry_times = all_writes.filter_map(|(_, writes)| Some(writes.retries.front()?.0));
        retry_times.min().map_or(Next::Empty, Next::RetryAt)
    }
}

impl<T: BatchItem> IsolatedWrites<T> {
    fn has_failures(&self) -> bool {
        !self.failed.is_empty() || !self.retries.is_empty()
    }

    fn is_empty(&self) -> bool {
        !self.has_failures() && self.fresh.is_empty()
    }

    fn take_batch(&mut self, now: Instant) -> Option<Vec<T>> {
        let skips_failures = self.prefers_fresh && !self.fresh.is_empty();
        let failed = if skips_failures { None } else { self.take_failed(now) };
        self.prefers_fresh = failed.is_some();
        failed.or_else(|| take_batch(&mut self.fresh))
    }

    fn take_failed(&mut self, now: Instant) -> Option<Vec<T>> {
        let take_retry =
            || self.retries.pop_front_if(|(time, _)| *time <= now).map(|(_, item)| vec![item]);
        self.failed.pop().or_else(take_retry)
    }
}

fn take_batch<T: BatchItem>(queue: &mut FairQueue<T>) -> Option<Vec<T>> {
    let (mut batch, mut row_count, mut byte_count) = (Vec::new(), 0, 0);
    while row_count < MAX_BATCH_ROWS
        && byte_count < MAX_BATCH_BYTES
        && let Some((_, item)) = queue.pop()
    {
        row_count += item.row_count();
        byte_count += item.byte_count();
        batch.push(item);
    }
    (!batch.is_empty()).then_some(batch)
}

/// Splits `batch` so that no key is in both halves, or returns it if it has only one.
pub fn split_by_key<T, K: Ord>(
    batch: Vec<T>,
    get_key: impl Fn(&T) -> K,
) -> Result<[Vec<T>; 2], Vec<T>> {
    let mut keys: Vec<_> = batch.iter().map(&get_key).collect();
    keys.sort_unstable();
    keys.dedup();
    match keys.get(keys.len() / 2).filter(|_| keys.len() > 1) {
        Some(middle) => {
            let (low, high) = batch.into_iter().partition(|item| get_key(item) < *middle);
            Ok([low, high])
        }
        None => Err(batch),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// An upper-case name may conflict.
    #[derive(Debug, PartialEq)]
    struct Write {
        environment: i64,
        installation: i64,
        name: char,
        byte_count: usize,
    }

    impl BatchItem for Write {
        fn tenant(&self) -> TenantKey {
            TenantKey {
                environment: EnvironmentId(self.environment),
                installation: InstallationId(self.installation),
            }
        }

        fn row_count(&self) -> usize {
            1000
        }

        fn byte_count(&self) -> usize {
            self.byte_count
        }

        fn may_conflict(&self) -> bool {
            self.name.is_uppercase()
        }

        fn is_abandoned(&self) -> bool {
            false
        }
    }

    fn write(environment: i64, name: char) -> Write {
        Write { environment, installation: 1, name, byte_count: 1 }
    }

    fn list_names(batch: &[Write]) -> String {
        batch.iter().map(|write| write.name).collect()
    }

    fn drain_isolated(queues: &mut WriteQueues<Write>, now: Instant) -> Vec<String> {
        let take = || match queues.take_isolated(now) {
            Next::Batch(batch) => Some(list_names(&batch)),
            _ => None,
        };
        std::iter::from_fn(take).collect()
    }

    #[test]
    fn a_late_write_of_another_environment_joins_the_first_batch() {
        let mut queues = WriteQueues::default();
        "abcdef".chars().for_each(|name| assert!(queues.push(write(1, name))));
        queues.push(write(2, 'x'));
        assert_eq!(list_names(&queues.take_shared().unwrap()), "axbc");
        assert_eq!(queues.shared_count(), 3);
    }

    #[test]
    fn only_oversized_writes_and_a_contended_environments_conflicting_ones_are_isolated() {
        let (mut queues, now) = (WriteQueues::default(), Instant::now());
        assert!(!queues.push(Write { byte_count: 2 << 20, ..write(3, 'z') }));
        assert!(queues.push(write(3, 'Y')));
        queues.retry_at(write(1, 'A'), now);
        assert!(!queues.push(write(1, 'B')));
        assert!(queues.push(write(1, 'c')) && queues.push(write(2, 'D')));
        assert_eq!(drain_isolated(&mut queues, now), ["z", "A", "B"]);
        assert!(queues.push(write(1, 'E')));
    }

    #[test]
    fn another_installations_write_does_not_wait_for_a_bisection() {
        let (mut queues, now) = (WriteQueues::default(), Instant::now());
        let of_other_portal = |name| Write { installation: 2, ..write(1, name) };
        queues.isolate_halves(vec![
            write(1, 'A'),
            of_other_portal('X'),
            write(1, 'B'),
            write(1, 'c'),
        ]);
        assert_eq!(drain_isolated(&mut queues, now), ["X", "ABc"]);

        queues.isolate_halves(vec![write(1, 'A'), write(1, 'B'), write(1, 'c')]);
        assert!(!queues.push(of_other_portal('Y')) && !queues.push(write(1, 'D')));
        assert_eq!(drain_isolated(&mut queues, now), ["c", "Y", "D", "AB"]);
    }

    #[test]
    fn a_retry_waits_for_its_time() {
        let (mut queues, now) = (WriteQueues::default(), Instant::now());
        let later = now + Duration::from_secs(1);
        queues.retry_at(write(1, 'A'), later);
        assert!(matches!(queues.take_isolated(now), Next::RetryAt(time) if time == later));
        assert_eq!(drain_isolated(&mut queues, later), ["A"]);
        assert!(matches!(queues.take_isolated(later), Next::Empty));
    }

    #[test]
    fn a_split_keeps_each_environment_in_one_half() {
        let batch = vec![write(1, 'a'), write(2, 'x'), write(1, 'b'), write(1, 'c')];
        let [low, high] = split_by_key(batch, |write| write.environment).unwrap();
        assert_eq!([list_names(&low), list_names(&high)], ["abc", "x"]);
        assert_eq!(list_names(&split_by_key(low, |write| write.environment).unwrap_err()), "abc");
    }
}
