//! The fault suite: three gateways carry a load while they, their links and their database fail.
//! Afterwards [`check`] compares what the app received with what the API reports.

mod app;
mod check;
mod deployment;
mod inject;
mod load;
mod noise;
mod observations;
mod pgbouncer;

use std::time::Duration;

use self::{deployment::Deployment, inject::Script, noise::NoisyTenant};
use crate::harness::SHORT_LEASE;

const DEFAULT_LEASE: Duration = Duration::from_secs(10);

#[derive(Debug)]
struct Plan {
    seed: u64,
    jobs: usize,
    /// The load is spread over this time, unless the gateways cannot keep up.
    load_time: Duration,
    script: Script,
    rounds: usize,
    /// The gateways' `--lease-seconds`.
    lease: Duration,
    has_noisy_tenant: bool,
    through_pgbouncer: bool,
}

fn read_env_number(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

impl Plan {
    /// Every kind of fault occurs in a round.
    fn for_one_round() -> Self {
        Self {
            seed: read_env_number("FAULTS_SEED", 1),
            jobs: 3000,
            load_time: Duration::from_secs(16),
            script: Script::Everything,
            rounds: 1,
            lease: SHORT_LEASE,
            has_noisy_tenant: true,
            through_pgbouncer: false,
        }
    }

    async fn run_and_check(&self) {
        let deployment = Deployment::start(self).await;
        let noisy_tenant = match self.has_noisy_tenant {
            true => Some(NoisyTenant::deploy(&deployment).await),
            false => None,
        };
        let observations =
            observations::collect_observations(self, &deployment, noisy_tenant.as_ref()).await;
        println!("{self:?}\n{observations}");
        let mut violations = check::find_violations(&observations, self.lease);
        if let Some(noisy_tenant) = noisy_tenant {
            violations.extend(noisy_tenant.find_violations().await);
        }
        let first = violations[..violations.len().min(30)].join("\n");
        assert!(violations.is_empty(), "{} violations, including:\n{first}", violations.len());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_rule_holds_through_one_round_of_every_fault() {
    Plan::for_one_round().run_and_check().await;
}

/// No gateway is lost, so the checker allows no interruption and no missed due time.
#[tokio::test(flavor = "multi_thread")]
async fn a_rolling_restart_under_load_repeats_nothing_and_misses_no_due_time() {
    let (script, load_time) = (Script::RollingRestart, Duration::from_secs(3));
    Plan {
        script,
        load_time,
        jobs: 1500,
        rounds: 2,
        has_noisy_tenant: false,
        lease: DEFAULT_LEASE,
        ..Plan::for_one_round()
    }
    .run_and_check()
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes; run loadtest/faults.sh"]
async fn long_run() {
    let rounds = read_env_number("FAULTS_ROUNDS", 12) as usize;
    let jobs = read_env_number("FAULTS_JOBS", 1_000_000) as usize;
    let load_time = Duration::from_secs(25) * rounds as u32;
    Plan { jobs, rounds, load_time, lease: DEFAULT_LEASE, ..Plan::for_one_round() }
        .run_and_check()
        .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PgBouncer 1.21 or newer; run loadtest/faults.sh pgbouncer"]
async fn pgbouncer_in_transaction_mode_violates_no_rule() {
    Plan { through_pgbouncer: true, ..Plan::for_one_round() }.run_and_check().await;
}
