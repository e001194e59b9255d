//! Queues that serve their keys round robin.

use std::{collections::VecDeque, hash::Hash};

use foldhash::HashMap;

use super::TenantKey;
use crate::model::{EnvironmentId, InstallationId};

/// A rotation of keys, each with a value.
pub struct RoundRobinQueue<K, V> {
    order: VecDeque<K>,
    values: HashMap<K, V>,
}

impl<K, V> Default for RoundRobinQueue<K, V> {
    fn default() -> Self {
        Self { order: VecDeque::new(), values: HashMap::default() }
    }
}

impl<K: Copy + Eq + Hash, V: Default> RoundRobinQueue<K, V> {
    pub fn len(&self) -> usize {
        self.order.len()
    }

    pub fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    pub fn get(&self, key: K) -> Option<&V> {
        self.values.get(&key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.values.iter().map(|(key, value)| (*key, value))
    }

    /// The value of `key`, which joins at the back if it is new.
    pub fn get_or_insert(&mut self, key: K) -> &mut V {
        self.values.entry(key).or_insert_with(|| {
            self.order.push_back(key);
            V::default()
        })
    }

    /// Offers each key a turn, from the front, until `serve` returns a result. Every key that had a
    /// turn moves to the back, or is removed if its value `is_exhausted`.
    pub fn serve_next<T>(
        &mut self,
        mut serve: impl FnMut(K, &mut V) -> Option<T>,
        is_exhausted: impl Fn(&V) -> bool,
    ) -> Option<T> {
        for _ in 0..self.order.len() {
            let key = self.order.pop_front()?;
            let value = self.values.get_mut(&key)?;
            let result = serve(key, value);
            if is_exhausted(value) {
                self.values.remove(&key);
            } else {
                self.order.push_back(key);
            }
            if result.is_some() {
                return result;
            }
        }
        None
    }
}

/// Serves environments round robin, their installations round robin, and each one's items in order.
pub struct FairQueue<T>(
    RoundRobinQueue<EnvironmentId, RoundRobinQueue<InstallationId, VecDeque<T>>>,
);

impl<T> Default for FairQueue<T> {
    fn default() -> Self {
        Self(RoundRobinQueue::default())
    }
}

impl<T> FairQueue<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, tenant: TenantKey) -> bool {
        let installations = self.0.get(tenant.environment);
        installations.is_some_and(|installations| installations.get(tenant.installation).is_some())
    }

    pub fn list_environments(&self) -> impl Iterator<Item = EnvironmentId> {
        self.0.iter().map(|(environment, _)| environment)
    }

    /// The items of `tenant`. The caller must leave at least one.
    pub fn get_or_insert(&mut self, tenant: TenantKey) -> &mut VecDeque<T> {
        self.0.get_or_insert(tenant.environment).get_or_insert(tenant.installation)
    }

    pub fn push(&mut self, tenant: TenantKey, item: T) {
        self.get_or_insert(tenant).push_back(item);
    }

    pub fn pop(&mut self) -> Option<(TenantKey, T)> {
        self.pop_if(|_| true, |_, _| true)
    }

    /// Takes the next item that is first in its installation and that both predicates accept.
    pub fn pop_if(
        &mut self,
        accepts_environment: impl Fn(EnvironmentId) -> bool,
        accepts_item: impl Fn(TenantKey, &T) -> bool,
    ) -> Option<(TenantKey, T)> {
        let serve_environment = |environment, installations: &mut RoundRobinQueue<_, _>| {
            let serve_installation = |installation, items: &mut VecDeque<T>| {
                let tenant = TenantKey { environment, installation };
                Some((tenant, items.pop_front_if(|item| accepts_item(tenant, item))?))
            };
            accepts_environment(environment)
                .then(|| installations.serve_next(serve_installation, VecDeque::is_empty))?
        };
        self.0.serve_next(serve_environment, RoundRobinQueue::is_empty)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn environments_alternate_however_many_installations_they_have() {
        let mut queue = FairQueue::default();
        for (environment, installation, item) in
            [(1, 1, 'a'), (1, 1, 'b'), (1, 2, 'c'), (1, 3, 'd'), (2, 4, 'x'), (2, 4, 'y')]
        {
            let (environment, installation) =
                (EnvironmentId(environment), InstallationId(installation));
            queue.push(TenantKey { environment, installation }, item);
        }
        let served: String = std::iter::from_fn(|| queue.pop()).map(|(_, item)| item).collect();
        assert_eq!(served, "axcydb");
        assert!(queue.is_empty());
    }
}
