//! Rate-limits failed authentications by address, without locking out valid tokens.
//!
//! A generated token cannot be guessed, so it always passes. A user-chosen token passes from an
//! address that is over its limit only if it has authenticated from that address before.

use std::{
    net::IpAddr,
    num::NonZeroU32,
    time::{Duration, Instant},
};

use foldhash::{HashMap, HashSet};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;

use crate::{
    model::{TokenHash, hash_token, is_guessable},
    net::server::to_client_network,
};

const FAILURE_BURST: NonZeroU32 = NonZeroU32::new(30).unwrap();
const FAILURES_PER_SECOND: NonZeroU32 = NonZeroU32::MIN;
/// Longer than the interval between allowed failures, so that continuous guessing stays blocked.
const BLOCK_DURATION: Duration = Duration::from_secs(2);
/// After this idle time an address has its full burst again, and its entry can be evicted.
const ENTRY_TTL: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct AuthFailureLimiter(Mutex<State>);

#[derive(Default)]
struct State {
    failures_by_address: HashMap<IpAddr, Failures>,
    authenticated: HashSet<(IpAddr, TokenHash)>,
}

struct Failures {
    rate_limiter: DefaultDirectRateLimiter,
    last_failure_at: Instant,
    blocked_until: Instant,
}

impl AuthFailureLimiter {
    /// Returns whether the client may be told if `token` is valid.
    pub fn record_attempt(&self, address: IpAddr, token: &str, is_valid: bool) -> bool {
        if is_valid && !is_guessable(token) {
            return true;
        }
        let (address, now) = (to_client_network(address), Instant::now());
        let State { failures_by_address, authenticated } = &mut *self.0.lock();
        let blocked =
            failures_by_address.get(&address).is_some_and(|failures| failures.blocked_until > now);
        if is_valid {
            let pair = (address, hash_token(token));
            if !blocked {
                authenticated.insert(pair);
            }
            return authenticated.contains(&pair);
        }

        if failures_by_address.len() == failures_by_address.capacity() {
            failures_by_address.retain(|_, failures| now - failures.last_failure_at < ENTRY_TTL);
        }
        let quota = Quota::per_second(FAILURES_PER_SECOND).allow_burst(FAILURE_BURST);
        let failures = failures_by_address.entry(address).or_insert_with(|| Failures {
            rate_limiter: RateLimiter::direct(quota),
            last_failure_at: now,
            blocked_until: now,
        });
        failures.last_failure_at = now;
        if failures.rate_limiter.check().is_err() {
            failures.blocked_until = now + BLOCK_DURATION;
        }
        failures.blocked_until <= now
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv6Addr;

    use super::*;
    use crate::model::generate_token;

    #[test]
    fn a_blocked_address_passes_only_known_and_generated_tokens() {
        let limiter = AuthFailureLimiter::default();
        let (blocked, other) = ("2001:db8::1".parse().unwrap(), "2001:db8:1::1".parse().unwrap());
        assert!(limiter.record_attempt(blocked, "chosen-and-used", true));

        let same_subnet = |n: u16| Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, n).into();
        let allowed_count =
            (0..100).filter(|&n| limiter.record_attempt(same_subnet(n), "guess", false)).count();
        assert_eq!(allowed_count, 30);

        assert!(!limiter.record_attempt(blocked, "a-correct-guess", true));
        assert!(limiter.record_attempt(blocked, "chosen-and-used", true));
        assert!(limiter.record_attempt(blocked, &generate_token(), true));
        assert!(limiter.record_attempt(other, "a-correct-guess", true));
    }
}
