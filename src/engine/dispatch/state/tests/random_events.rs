//! Whatever happens in whatever order, no limit is passed and no job is left behind.

use std::time::Duration;

use proptest::{collection::vec, option, prelude::*, sample::Index, test_runner::RngSeed};

use super::simulation::*;
use crate::{
    engine::retry_policy::Health,
    model::{Delivery, Flow, QueueRules, RateLimit},
};

#[derive(Clone, Debug)]
enum Event {
    Enqueue { queue: Index, count: u32, delay_ms: u64 },
    StepClaim { succeeds: bool },
    EndAttempt { which: Index, health: Health, duration_ms: u64 },
    Commit,
    AdvanceTime { ms: u64 },
    Pause { queue: Index, paused: bool },
    Own(bool),
    EvictIdle,
}

fn event() -> impl Strategy<Value = Event> {
    let health = prop_oneof![4 => Just(Health::Healthy), 1 => Just(Health::Faulty)];
    let usually_true = || proptest::bool::weighted(0.8);
    prop_oneof![
        4 => (any::<Index>(), 1..20_u32, prop_oneof![Just(0), 0..300_u64])
            .prop_map(|(queue, count, delay_ms)| Event::Enqueue { queue, count, delay_ms }),
        10 => usually_true().prop_map(|succeeds| Event::StepClaim { succeeds }),
        12 => (any::<Index>(), health, 0..60_u64)
            .prop_map(|(which, health, duration_ms)| Event::EndAttempt { which, health, duration_ms }),
        3 => Just(Event::Commit),
        4 => prop_oneof![0..10_u64, 0..150_u64].prop_map(|ms| Event::AdvanceTime { ms }),
        1 => (any::<Index>(), usually_true()).prop_map(|(queue, open)| Event::Pause { queue, paused: !open }),
        1 => usually_true().prop_map(Event::Own),
        1 => Just(Event::EvictIdle),
    ]
}

fn any_rules() -> impl Strategy<Value = QueueRules> {
    let rate =
        option::weighted(0.3, (5..200_u32).prop_map(|count| RateLimit { count, per_seconds: 1 }));
    (0..8, option::of(1..5_u32), rate, -1..2).prop_map(
        |(kind, concurrency, rate_limit, priority)| {
            let mut rules =
                queue(Flow { concurrency, rate_limit, priority, circuit_breaker: true });
            match kind {
                0 => rules = schedule(),
                1 => rules.policy.delivery = Delivery::AtMostOnce,
                _ => {}
            }
            rules
        },
    )
}

fn apply_event(simulation: &mut Simulation, event: Event) {
    let (queues, millis) = (simulation.queues.len(), Duration::from_millis);
    match event {
        Event::Enqueue { queue, count, delay_ms } => {
            simulation.enqueue(queue.index(queues), count, millis(delay_ms));
        }
        Event::StepClaim { succeeds } => simulation.step_claim(succeeds),
        Event::EndAttempt { which, health, duration_ms } => {
            let which = which.index(simulation.running.len().max(1));
            simulation.end_attempt(which, health, millis(duration_ms));
        }
        Event::Commit => simulation.commit(),
        Event::AdvanceTime { ms } => simulation.advance_time(millis(ms)),
        Event::Pause { queue, paused } => simulation.set_paused(queue.index(queues), paused),
        Event::Own(is_owner) => simulation.set_owner(is_owner),
        // A node that is not the owner forgets a queue's rate limit, which the database then has to supply.
        Event::EvictIdle if simulation.state.shards.list_owned().is_empty() => {}
        Event::EvictIdle => simulation.state.evict_idle_queues(simulation.now),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 150,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_job_starts_once_within_its_limits_and_nothing_is_left_over(
        connections in 4..60_u32,
        tenants in vec((1..8, vec(any_rules(), 1..4)), 1..4),
        events in vec(event(), 0..250),
    ) {
        let mut simulation = Simulation::new(connections);
        for (concurrency, queues) in tenants {
            simulation.add_tenant(concurrency, queues);
        }
        for event in events {
            apply_event(&mut simulation, event);
        }
        // Each of these makes the dispatch state review every queue again, which could hide a lost wake_queue-up.
        if simulation.state.shards.list_owned().is_empty() {
            simulation.set_owner(true);
        }
        while let Some(queue) = simulation.queues.iter().position(|queue| queue.paused) {
            simulation.set_paused(queue, false);
        }
        simulation.drain(Health::Healthy);

        prop_assert_eq!(simulation.starts.len(), simulation.enqueued);
        prop_assert!(simulation.pending.is_empty() && simulation.state.is_idle());
        // A run of faults is rightly remembered until a response ends it.
        (0..simulation.queues.len()).for_each(|queue| _ = simulation.enqueue(queue, 1, SLOW));
        simulation.drain(Health::Healthy);
        simulation.advance_time(SLOW * 10);
        simulation.state.evict_idle_queues(simulation.now);
        prop_assert!(simulation.state.tenants.is_empty());
    }
}
