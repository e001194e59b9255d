//! Queues are numbered in the order in which they are added.

mod random_events;
mod simulation;

use std::time::Duration;

use self::simulation::*;
use super::{CircuitState, ShardStatus};
use crate::{
    engine::{dispatch::queries::QueueFlow, retry_policy::Health},
    model::{Delivery, Flow, QueueRules, RateLimit, Shard},
};

const NOW: Duration = Duration::ZERO;
const QUICK: Duration = Duration::from_millis(1);

fn plain_queue() -> QueueRules {
    queue(Flow::default())
}

fn simulate_one_tenant(
    concurrency: i32,
    queues: impl IntoIterator<Item = QueueRules>,
) -> Simulation {
    let mut simulation = Simulation::new(1000);
    simulation.add_tenant(concurrency, queues);
    simulation
}

/// `count` jobs in every queue, which fall due together.
fn with_backlogs(mut simulation: Simulation, count: u32) -> Simulation {
    (0..simulation.queues.len()).for_each(|queue| _ = simulation.enqueue(queue, count, SLOW));
    simulation.advance_time(SLOW);
    simulation.quiesce();
    simulation
}

fn list_start_intervals(simulation: &Simulation) -> Vec<Duration> {
    simulation.starts.windows(2).map(|pair| pair[1].1.since(pair[0].1)).collect()
}

#[test]
fn claim_on_insert_is_for_a_queue_with_capacity_and_no_backlog() {
    let mut simulation = simulate_one_tenant(3, [plain_queue()]);
    assert_eq!(simulation.enqueue(0, 5, NOW), 3);
    simulation.end_attempt(0, Health::Healthy, SLOW);
    assert_eq!(simulation.enqueue(0, 1, NOW), 0);
}

#[test]
fn the_last_connection_goes_round_robin() {
    // One for queues, and none for schedules.
    let mut simulation = Simulation::new(1);
    (0..3).for_each(|_| simulation.add_tenant(64, [plain_queue()]));
    let mut simulation = with_backlogs(simulation, 3);
    simulation.drain(Health::Healthy);
    assert_eq!(simulation.list_started_queues(), [0, 1, 2, 0, 1, 2, 0, 1, 2]);
}

#[test]
fn tenants_whose_jobs_hang_leave_capacity_for_one_that_uses_none() {
    let mut simulation = Simulation::new(100);
    (0..3).for_each(|_| simulation.add_tenant(64, [plain_queue()]));
    let mut simulation = with_backlogs(simulation, 500);
    simulation.add_tenant(64, [plain_queue()]);
    assert_eq!(simulation.enqueue(3, 1, NOW), 1);
}

#[test]
fn an_app_that_hangs_in_200_portals_leaves_a_neighbour_its_whole_concurrency() {
    // 1,500 slots for queues, of which an environment may use four fifths.
    let mut simulation = Simulation::new(2000);
    (0..200).for_each(|_| simulation.add_tenant_in(-1, 64, [plain_queue()]));
    let mut simulation = with_backlogs(simulation, 64);
    assert_eq!(simulation.running.len(), 1200);
    simulation.add_tenant(64, [plain_queue()]);
    assert_eq!(simulation.enqueue(200, 64, NOW), 64);
}

#[test]
fn a_schedule_needs_no_slot_of_its_installation_and_no_connection_of_the_queues() {
    let mut simulation = Simulation::new(7);
    simulation.add_tenant(3, [plain_queue(), schedule()]);
    assert_eq!(simulation.enqueue(0, 10, NOW), 3);
    assert_eq!(simulation.enqueue(1, 2, NOW), 1);
    assert_eq!(simulation.list_started_queues(), [0, 0, 0, 1]);
}

#[test]
fn queues_go_by_priority_and_equals_round_robin() {
    let queues = [-1, 0, 0, 7].map(|priority| queue(Flow { priority, ..Flow::default() }));
    let mut simulation = with_backlogs(simulate_one_tenant(1, queues), 2);
    simulation.drain(Health::Healthy);
    assert_eq!(simulation.list_started_queues(), [3, 3, 2, 1, 2, 1, 0, 0]);
}

#[test]
fn a_high_priority_queue_at_its_own_limit_leaves_the_other_slots_to_lower_ones() {
    let high = queue(Flow { priority: 1, concurrency: Some(1), ..Flow::default() });
    assert_eq!(
        with_backlogs(simulate_one_tenant(3, [high, plain_queue()]), 5).list_started_queues(),
        [0, 1, 1]
    );
}

#[test]
fn a_rate_limit_is_reached_and_saves_up_no_burst() {
    let rate_limit = Some(RateLimit { count: 100, per_seconds: 1 });
    let mut simulation =
        with_backlogs(simulate_one_tenant(64, [queue(Flow { rate_limit, ..Flow::default() })]), 50);
    simulation.drain(Health::Healthy);
    assert_eq!(list_start_intervals(&simulation)[1..], [Duration::from_millis(10); 48]);

    simulation.advance_time(SLOW * 60);
    assert_eq!(with_backlogs(simulation, 50).running.len(), 1);
}

#[test]
fn only_a_quick_queue_that_may_repeat_its_jobs_prefetches() {
    let mut once = plain_queue();
    once.policy.delivery = Delivery::AtMostOnce;
    for (rules, duration, prefetches) in
        [(plain_queue(), QUICK, true), (plain_queue(), SLOW, false), (once, QUICK, false)]
    {
        let mut simulation = with_backlogs(simulate_one_tenant(2, [rules]), 100);
        for _ in 0..10 {
            simulation.end_attempt(0, Health::Healthy, duration);
            simulation.quiesce();
        }
        assert_eq!(simulation.pending.len() < 100 - 12, prefetches);

        // What is still unsent after 100 ms is released.
        simulation.advance_time(Duration::from_millis(100));
        simulation.quiesce();
        assert_eq!(simulation.pending.len(), 100 - 12);
    }
}

#[test]
fn nothing_starts_in_an_acquired_shard_before_its_rescue_and_then_foreign_attempts_count() {
    let mut simulation = simulate_one_tenant(3, [plain_queue()]);
    simulation.state.set_owned_shards(&[], &[Shard(0)], simulation.now);
    let mut simulation = with_backlogs(simulation, 10);
    assert!(simulation.starts.is_empty());

    simulation.state.shards.advance(ShardStatus::Acquired, ShardStatus::Serving);
    for (foreign, running) in [(3, 0), (2, 1), (0, 3)] {
        simulation
            .state
            .set_foreign_attempts(&vec![simulation.queues[0].clone(); foreign], simulation.now);
        simulation.advance_time(NOW);
        simulation.quiesce();
        assert_eq!(simulation.running.len(), running);
    }
}

/// The circuit's changes during `count` attempts.
fn collect_circuit_changes(
    simulation: &mut Simulation,
    count: usize,
    health: Health,
) -> Vec<CircuitState> {
    let change = |_| {
        simulation.quiesce();
        simulation.end_attempt(0, health, SLOW)
    };
    (0..count).filter_map(change).collect()
}

#[test]
fn twenty_faults_in_a_row_open_the_circuit_to_one_probe_every_5_seconds_until_a_response() {
    let mut simulation = with_backlogs(simulate_one_tenant(1, [plain_queue()]), 43);
    assert!(collect_circuit_changes(&mut simulation, 19, Health::Faulty).is_empty());
    assert!(collect_circuit_changes(&mut simulation, 1, Health::Healthy).is_empty());
    assert_eq!(collect_circuit_changes(&mut simulation, 20, Health::Faulty), [CircuitState::Open]);
    simulation.drain(Health::Faulty);
    assert_eq!(list_start_intervals(&simulation)[39..], [SLOW * 5; 3]);

    simulation.enqueue(0, 5, NOW);
    simulation.advance_time(SLOW * 5);
    let released_at = simulation.now;
    assert_eq!(
        collect_circuit_changes(&mut simulation, 5, Health::Healthy),
        [CircuitState::Closed]
    );
    assert_eq!(simulation.starts[43..], [(0, released_at); 5]);
}

#[test]
fn a_former_owners_attempts_do_not_switch_the_breaker() {
    let mut simulation = with_backlogs(simulate_one_tenant(30, [plain_queue()]), 30);
    simulation.set_owner(false);
    assert!(collect_circuit_changes(&mut simulation, 30, Health::Faulty).is_empty());
}

#[test]
fn an_open_circuit_that_is_not_stored_yet_survives_a_reconciliation() {
    let mut simulation = with_backlogs(simulate_one_tenant(1, [plain_queue()]), 30);
    collect_circuit_changes(&mut simulation, 20, Health::Faulty);
    let (queue, now) = (simulation.queues[0].clone(), simulation.now);
    simulation.state.shards.advance(ShardStatus::Serving, ShardStatus::Reconciling);
    let stored =
        QueueFlow { queue_id: queue.id(), next_start_at: Some(now), is_circuit_open: false };
    simulation.state.restore_flow(&queue, &stored, now);
    simulation.state.shards.advance(ShardStatus::Reconciling, ShardStatus::Serving);
    simulation.advance_time(SLOW * 5);
    assert_eq!(
        collect_circuit_changes(&mut simulation, 1, Health::Healthy),
        [CircuitState::Closed]
    );
}
