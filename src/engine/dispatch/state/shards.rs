//! What this node may do in each shard.

use crate::model::Shard;

const SHARD_COUNT: usize = 256;

/// A shard passes through these in order. No job starts in it before the rescuer has found what the
/// previous owner left running, and the reconciler what it left pending and throttled.
#[derive(Clone, Copy, PartialEq)]
pub enum ShardStatus {
    NotOwned,
    Acquired,
    Rescuing,
    Rescued,
    Reconciling,
    Serving,
}

pub struct Shards([ShardStatus; SHARD_COUNT]);

impl Default for Shards {
    fn default() -> Self {
        Self([ShardStatus::NotOwned; SHARD_COUNT])
    }
}

fn to_index(shard: Shard) -> usize {
    usize::from(shard.0 as u8)
}

impl Shards {
    pub fn get_status(&self, shard: Shard) -> ShardStatus {
        self.0[to_index(shard)]
    }

    pub fn is_owned(&self, shard: Shard) -> bool {
        self.get_status(shard) != ShardStatus::NotOwned
    }

    pub fn is_serving(&self, shard: Shard) -> bool {
        self.get_status(shard) == ShardStatus::Serving
    }

    /// `kept` were this node's without a break. Returns whether anything changed.
    pub fn set_owned(&mut self, kept: &[Shard], owned: &[Shard]) -> bool {
        let mut next = [ShardStatus::NotOwned; SHARD_COUNT];
        for &shard in owned {
            next[to_index(shard)] = ShardStatus::Acquired;
        }
        for &shard in kept {
            if next[to_index(shard)] == ShardStatus::Acquired && self.is_owned(shard) {
                next[to_index(shard)] = self.get_status(shard);
            }
        }
        std::mem::replace(&mut self.0, next) != next
    }

    /// Returns whether any shard had the status `from`.
    pub fn advance(&mut self, from: ShardStatus, to: ShardStatus) -> bool {
        let has_any = self.has_any(from);
        self.0.iter_mut().filter(|status| **status == from).for_each(|status| *status = to);
        has_any
    }

    pub fn list_owned(&self) -> Vec<Shard> {
        (0..SHARD_COUNT as i16).map(Shard).filter(|&shard| self.is_owned(shard)).collect()
    }

    pub fn has_any(&self, status: ShardStatus) -> bool {
        self.0.contains(&status)
    }
}
