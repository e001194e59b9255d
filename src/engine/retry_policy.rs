//! Decides what an attempt means for its job and for the circuit breaker.

use std::time::Duration;

use crate::{
    model::{AttemptCounts, AttemptOutcome, Delivery, JobPolicy},
    protocol::job_response::ResponseHead,
};

const MAX_RETRY_DELAY: Duration = Duration::from_secs(3600);
const MAX_JITTER: f64 = 0.1;
/// A job that takes its gateway down would otherwise do so indefinitely.
const MAX_INTERRUPTIONS: i16 = 5;

/// How an exchange with the app ended.
#[derive(Clone, Copy, Debug)]
pub enum Exchange {
    Responded(ResponseHead),
    /// A 2xx whose effects cannot be applied.
    InvalidEffects,
    /// A 2xx whose follow-ups would exceed `limits.maxPending`.
    ExceedsMaxPending,
    /// The request certainly did not reach the app.
    NoConnection,
    Broken,
    TimedOut,
    Interrupted,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NextStep {
    Done,
    Failed,
    RetryIn(Duration),
    /// Retry at once, at its old position in the queue.
    Resume,
}

/// What an attempt says about the deployment behind its queue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Health {
    Healthy,
    Faulty,
    Unknown,
}

#[derive(Debug, PartialEq)]
pub struct Decision {
    pub outcome: AttemptOutcome,
    pub next: NextStep,
    pub counts: AttemptCounts,
}

/// `jitter` is from 0 to 1.
pub fn decide_next_step(
    policy: &JobPolicy,
    before: AttemptCounts,
    exchange: Exchange,
    jitter: f64,
) -> Decision {
    let outcome = classify_outcome(exchange);
    let mut counts = AttemptCounts { attempts: before.attempts + 1, ..before };
    match outcome {
        AttemptOutcome::Done => {}
        AttemptOutcome::Interrupted => counts.interruptions += 1,
        _ => counts.failures += 1,
    }
    let may_repeat =
        policy.delivery == Delivery::AtLeastOnce || matches!(exchange, Exchange::NoConnection);
    let next = match outcome {
        AttemptOutcome::Done => NextStep::Done,
        AttemptOutcome::Interrupted if may_repeat && counts.interruptions < MAX_INTERRUPTIONS => {
            NextStep::Resume
        }
        AttemptOutcome::Error | AttemptOutcome::Timeout
            if may_repeat && i64::from(counts.failures) <= policy.max_retries.into() =>
        {
            let seconds =
                f64::from(policy.retry_delay_seconds) * 2_f64.powi(before.failures.into());
            let backoff = Duration::try_from_secs_f64(seconds * (1.0 + MAX_JITTER * jitter))
                .unwrap_or(MAX_RETRY_DELAY);
            let retry_after =
                if let Exchange::Responded(head) = exchange { head.retry_after } else { None };
            NextStep::RetryIn(backoff.max(retry_after.unwrap_or_default()).min(MAX_RETRY_DELAY))
        }
        _ => NextStep::Failed,
    };
    Decision { outcome, next, counts }
}

fn classify_outcome(exchange: Exchange) -> AttemptOutcome {
    match exchange {
        Exchange::Responded(head) => match head.status.as_u16() {
            200..300 => AttemptOutcome::Done,
            // Hosts use these for their own timeouts and rate limits.
            408 | 429 if !head.from_handler => AttemptOutcome::Error,
            400..500 => AttemptOutcome::Rejected,
            _ => AttemptOutcome::Error,
        },
        Exchange::InvalidEffects => AttemptOutcome::Rejected,
        Exchange::NoConnection | Exchange::Broken | Exchange::ExceedsMaxPending => {
            AttemptOutcome::Error
        }
        Exchange::TimedOut => AttemptOutcome::Timeout,
        Exchange::Interrupted => AttemptOutcome::Interrupted,
    }
}

pub fn classify_health(exchange: Exchange) -> Health {
    match exchange {
        Exchange::Responded(head) => match head.status.as_u16() {
            502..=504 => Health::Faulty,
            401 | 403..=405 if !head.from_handler => Health::Faulty,
            _ => Health::Healthy,
        },
        Exchange::InvalidEffects | Exchange::ExceedsMaxPending => Health::Healthy,
        Exchange::NoConnection => Health::Faulty,
        Exchange::Broken | Exchange::TimedOut | Exchange::Interrupted => Health::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn respond_with(status: u16, from_handler: bool, retry_after: Option<Duration>) -> Exchange {
        Exchange::Responded(ResponseHead {
            status: status.try_into().unwrap(),
            from_handler,
            has_effects: false,
            retry_after,
        })
    }

    fn decide_after(failures: i16, exchange: Exchange, jitter: f64) -> NextStep {
        let policy = JobPolicy { max_retries: 10, ..JobPolicy::default() };
        decide_next_step(
            &policy,
            AttemptCounts { failures, ..AttemptCounts::default() },
            exchange,
            jitter,
        )
        .next
    }

    fn retry_in(seconds: u64) -> NextStep {
        NextStep::RetryIn(Duration::from_secs(seconds))
    }

    #[test]
    fn a_4xx_is_final_unless_it_is_a_hosts_408_or_429() {
        for (status, from_handler, next) in [
            (204, false, NextStep::Done),
            (302, false, retry_in(30)),
            (400, false, NextStep::Failed),
            (408, false, retry_in(30)),
            (429, false, retry_in(30)),
            (429, true, NextStep::Failed),
            (500, true, retry_in(30)),
        ] {
            assert_eq!(
                decide_after(0, respond_with(status, from_handler, None), 0.0),
                next,
                "{status}"
            );
        }
    }

    #[test]
    fn the_delay_doubles_with_jitter_up_to_an_hour_and_then_the_job_fails() {
        let delays =
            [0, 1, 2, 9, 10].map(|failures| decide_after(failures, Exchange::TimedOut, 1.0));
        assert_eq!(
            delays,
            [retry_in(33), retry_in(66), retry_in(132), retry_in(3600), NextStep::Failed]
        );
    }

    #[test]
    fn only_a_longer_retry_after_is_obeyed_and_only_up_to_an_hour() {
        let delays = [1, 90, u64::MAX].map(|retry_after| {
            decide_after(0, respond_with(503, false, Some(Duration::from_secs(retry_after))), 0.0)
        });
        assert_eq!(delays, [retry_in(30), retry_in(90), retry_in(3600)]);
    }

    #[test]
    fn interruptions_spend_no_retry_but_the_fifth_fails_the_job() {
        let policy = JobPolicy { max_retries: 0, ..JobPolicy::default() };
        let mut counts = AttemptCounts::default();
        for expected in [
            NextStep::Resume,
            NextStep::Resume,
            NextStep::Resume,
            NextStep::Resume,
            NextStep::Failed,
        ] {
            let decision = decide_next_step(&policy, counts, Exchange::Interrupted, 0.0);
            assert_eq!((decision.next, decision.counts.failures), (expected, 0));
            counts = decision.counts;
        }
    }

    #[test]
    fn at_most_once_repeats_only_what_cannot_have_arrived() {
        let policy = JobPolicy { delivery: Delivery::AtMostOnce, ..JobPolicy::default() };
        let next =
            |exchange| decide_next_step(&policy, AttemptCounts::default(), exchange, 0.0).next;
        assert_eq!(next(Exchange::NoConnection), retry_in(30));
        for exchange in [
            respond_with(500, false, None),
            Exchange::Broken,
            Exchange::TimedOut,
            Exchange::Interrupted,
        ] {
            assert_eq!(next(exchange), NextStep::Failed);
        }
    }
}
