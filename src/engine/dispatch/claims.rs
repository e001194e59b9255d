//! The claims that this node accounts for. The rescuer inspects every other claim of this node.

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::model::ClaimToken;

#[derive(Default)]
pub struct ClaimRegistry(Mutex<Claims>);

#[derive(Default)]
struct Claims {
    /// How many of each claim's jobs have no committed transition. Zero while its statement runs.
    unfinished_counts: HashMap<ClaimToken, usize>,
    /// Claims whose rows can be deleted without looking their jobs up.
    finished: Vec<ClaimToken>,
}

impl ClaimRegistry {
    /// Call before the claiming statement, and call [`Self::set_job_count`] after it.
    pub fn open_claim(&self) -> ClaimToken {
        let claim = ClaimToken(rand::random());
        self.0.lock().unfinished_counts.insert(claim, 0);
        claim
    }

    /// A `job_count` of zero, as after a failed statement, leaves the claim to the rescuer.
    pub fn set_job_count(&self, claim: ClaimToken, job_count: usize) {
        let counts = &mut self.0.lock().unfinished_counts;
        match job_count {
            0 => counts.remove(&claim),
            _ => counts.insert(claim, job_count),
        };
    }

    /// Takes the claim of each job whose transition has been committed.
    pub fn finish_jobs(&self, claims: impl Iterator<Item = ClaimToken>) {
        let Claims { unfinished_counts, finished } = &mut *self.0.lock();
        for claim in claims {
            match unfinished_counts.get_mut(&claim) {
                Some(count) if *count > 1 => *count -= 1,
                Some(_) => {
                    finished.extend(unfinished_counts.remove_entry(&claim).map(|(claim, _)| claim))
                }
                None => {}
            }
        }
    }

    pub fn is_tracked(&self, claim: ClaimToken) -> bool {
        self.0.lock().unfinished_counts.contains_key(&claim)
    }

    pub fn list_tracked(&self) -> Vec<ClaimToken> {
        self.0.lock().unfinished_counts.keys().copied().collect()
    }

    pub fn take_finished(&self) -> Vec<ClaimToken> {
        std::mem::take(&mut self.0.lock().finished)
    }
}
