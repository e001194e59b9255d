//! The faults, and the order in which they are injected.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::{
    Plan,
    deployment::{Deployment, GATEWAYS, GatewaySlot},
};
use crate::{cluster::support::*, harness::*};

const COMMITTING_FUNCTIONS: [&str; 5] =
    ["enqueue_batch", "claim_jobs", "complete_batch", "poll_wakeups", "renew_lease"];

#[derive(Clone, Copy, Debug)]
pub enum Script {
    Everything,
    RollingRestart,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Cut,
    Stall,
    CutAfterCommit,
    StallAfterCommit,
    /// A restart with a clock that is up to an hour wrong.
    SkewedClock,
    RollingRestart,
    PostgresCrash,
    Kill,
    /// SIGSTOP until the others have marked it dead, then SIGCONT.
    Freeze,
    /// A stalled link for as long.
    Partition,
}

const TRANSIENT_FAULTS: [Fault; 5] =
    [Fault::Cut, Fault::Stall, Fault::CutAfterCommit, Fault::StallAfterCommit, Fault::SkewedClock];

pub struct InjectedFault {
    pub fault: Fault,
    pub started_at: Instant,
    pub ended_at: Instant,
}

impl InjectedFault {
    pub fn is_gateway_loss(&self, lease: Duration) -> bool {
        match self.fault {
            Fault::Kill | Fault::Freeze | Fault::Partition => true,
            Fault::RollingRestart => false,
            // On a loaded machine a transient fault may last long enough for the lease to expire.
            _ => self.ended_at - self.started_at > lease.mul_f64(0.8),
        }
    }
}

struct Injector<'a> {
    deployment: &'a Deployment,
    random: Mutex<StdRng>,
    injected: Mutex<Vec<InjectedFault>>,
}

/// Each round waits for its share of the load, so that a slow machine still has faults to the end.
pub async fn run(
    plan: &Plan,
    deployment: &Deployment,
    mut accepted: watch::Receiver<usize>,
) -> Vec<InjectedFault> {
    // With an outdated name, a fault after a commit would silently become a plain cut or stall.
    for function in COMMITTING_FUNCTIONS {
        let query = format!("SELECT count(*) FROM pg_proc WHERE proname = '{function}'");
        assert_eq!(deployment.query_scalar(&query).await, Some(1), "onegate.{function}");
    }
    let random = StdRng::seed_from_u64(plan.seed).into();
    let injector = Injector { deployment, random, injected: Mutex::default() };
    for round in 0..plan.rounds {
        accepted.wait_for(|jobs| *jobs > plan.jobs * round / plan.rounds).await.unwrap();
        match plan.script {
            Script::Everything => injector.run_round(round).await,
            Script::RollingRestart => injector.inject(Fault::RollingRestart, 0).await,
        }
    }
    injector.injected.into_inner()
}

impl Injector<'_> {
    async fn run_round(&self, round: usize) {
        let mut transient = TRANSIENT_FAULTS.repeat(2);
        transient.shuffle(&mut *self.random.lock());
        let faults_by_slot = transient.chunks(transient.len().div_ceil(GATEWAYS)).enumerate();
        join_all(faults_by_slot.map(|(slot, faults)| self.inject_each(faults, slot))).await;
        self.inject_each(&[Fault::PostgresCrash, Fault::RollingRestart], 0).await;

        // One gateway gets no fault, since marking another dead requires a whole lease of heartbeats.
        let unresponsive = if round % 3 == 2 { Fault::Partition } else { Fault::Freeze };
        let others = [&transient[..2], &[Fault::Kill], &transient[2..4]].concat();
        sleep(Duration::from_secs(1)).await;
        tokio::join!(self.inject(unresponsive, round), self.inject_each(&others, round + 1));
    }

    async fn inject_each(&self, faults: &[Fault], slot: usize) {
        for fault in faults {
            self.inject(*fault, slot).await;
        }
    }

    async fn inject(&self, fault: Fault, slot: usize) {
        let (slot, started_at) = (&self.deployment.slots[slot % GATEWAYS], Instant::now());
        let mut fault = fault;
        match fault {
            Fault::Cut => self.break_link(slot, LinkState::Cut).await,
            Fault::Stall => self.break_link(slot, LinkState::Stalled).await,
            Fault::CutAfterCommit | Fault::StallAfterCommit => {
                let (state, plain) = match fault {
                    Fault::CutAfterCommit => (LinkState::Cut, Fault::Cut),
                    _ => (LinkState::Stalled, Fault::Stall),
                };
                let function = COMMITTING_FUNCTIONS
                    [self.random.lock().random_range(0..COMMITTING_FUNCTIONS.len())];
                let lost = slot.proxy.drop_reply_of(function, state);
                if timeout(Duration::from_millis(1500), lost).await.is_err() {
                    fault = plain;
                }
                self.break_link(slot, state).await;
            }
            Fault::SkewedClock => {
                let seconds = self.random.lock().random_range(-3600..3600);
                restart_gateway(slot, seconds).await;
            }
            Fault::RollingRestart => {
                for slot in &self.deployment.slots {
                    restart_gateway(slot, 0).await;
                }
            }
            Fault::PostgresCrash => self.crash_postgres().await,
            Fault::Kill => {
                let mut gateway = slot.gateway.lock().await;
                gateway.kill().await;
                slot.start_replacement(&mut gateway, 0).await;
            }
            Fault::Freeze => {
                let gateway = slot.gateway.lock().await;
                gateway.send_signal(Signal::STOP);
                self.wait_for_rescue(slot).await;
                gateway.send_signal(Signal::CONT);
            }
            Fault::Partition => {
                slot.proxy.set_state(LinkState::Stalled);
                self.wait_for_rescue(slot).await;
                slot.proxy.set_state(LinkState::Open);
            }
        }
        wait_for_readiness(&slot.api(), 200).await;
        self.injected.lock().push(InjectedFault { fault, started_at, ended_at: Instant::now() });
    }

    async fn break_link(&self, slot: &GatewaySlot, state: LinkState) {
        let millis = self.random.lock().random_range(100..1200);
        slot.proxy.set_state(state);
        sleep(Duration::from_millis(millis)).await;
        slot.proxy.set_state(LinkState::Open);
    }

    /// When one of its processes is killed, Postgres ends all the others and recovers from its log.
    async fn crash_postgres(&self) {
        let mut connection = self.deployment.pool.acquire().await.unwrap().detach();
        let pid = sqlx::query_scalar("SELECT pg_backend_pid()").fetch_one(&mut connection).await;
        // Recovery empties an unlogged table, which distinguishes a recovered server from one that has not crashed yet.
        let mark = "DROP TABLE IF EXISTS uncrashed; CREATE UNLOGGED TABLE uncrashed AS SELECT 1";
        sqlx::raw_sql(mark).execute(&mut connection).await.unwrap();
        kill_process(Pid::from_raw(pid.unwrap()).unwrap(), Signal::KILL).unwrap();
        self.wait_for_zero("SELECT count(*) FROM uncrashed").await;
        for slot in &self.deployment.slots {
            wait_for_readiness(&slot.api(), 200).await;
        }
    }

    /// Returns while the attempts that replace the gateway's own are likely to be in flight.
    async fn wait_for_rescue(&self, slot: &GatewaySlot) {
        let url = slot.api().url;
        self.wait_for_zero(&format!(
            "SELECT count(*) FROM onegate.nodes WHERE name LIKE '% {url}'"
        ))
        .await;
        sleep(Duration::from_millis(500)).await;
    }

    async fn wait_for_zero(&self, count: &str) {
        wait_until(&format!("`{count}` gives 0"), async || {
            sleep(Duration::from_millis(100)).await;
            self.deployment.query_scalar(count).await.filter(|count| *count == 0)
        })
        .await;
    }
}

async fn restart_gateway(slot: &GatewaySlot, skew_seconds: i32) {
    let mut gateway = slot.gateway.lock().await;
    gateway.stop().await;
    slot.start_replacement(&mut gateway, skew_seconds).await;
}
