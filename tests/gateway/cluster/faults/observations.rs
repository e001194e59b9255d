//! Runs the load and the faults together, and collects all that the checker reads.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fmt,
    time::{Duration, Instant},
};

use futures_util::{StreamExt, future::OptionFuture, stream};
use http::Method;
use onegate::model::{Attempt, AttemptOutcome, JobStatus, Timestamp};
use serde::Deserialize;
use serde_json::json;
use tokio::{sync::watch, time::sleep};
use uuid::Uuid;

use super::{
    Plan,
    app::{Delivery, JobName},
    deployment::Deployment,
    inject::{self, InjectedFault},
    load::{self, Acknowledgements},
    noise::NoisyTenant,
};
use crate::harness::*;

const TICK: Duration = Duration::from_millis(500);
/// Jobs count as stranded once their number has not fallen for this long.
const STRANDED_AFTER: Duration = Duration::from_secs(60);

/// A job as the API reports it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReportedJob {
    pub id: Uuid,
    pub portal_id: Uuid,
    #[serde(rename = "name")]
    pub job_name: JobName,
    pub status: JobStatus,
    pub attempts: usize,
    pub scheduled_time: Timestamp,
    pub completed_at: Option<Timestamp>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    jobs: Vec<ReportedJob>,
    next_cursor: Option<String>,
}

pub struct Observations {
    pub acknowledgements: Acknowledgements,
    pub faults: Vec<InjectedFault>,
    pub deliveries: Vec<Delivery>,
    /// Ended jobs, as they were seen during the run.
    pub samples: Vec<ReportedJob>,
    pub jobs: Vec<ReportedJob>,
    /// Of the jobs that did not simply succeed at their first attempt.
    pub histories: HashMap<Uuid, Vec<Attempt>>,
    duration: Duration,
}

pub async fn collect_observations(
    plan: &Plan,
    deployment: &Deployment,
    noisy_tenant: Option<&NoisyTenant<'_>>,
) -> Observations {
    let (started_at, mut samples) = (Instant::now(), Vec::new());
    let (progress, accepted) = watch::channel(0);
    let work = async {
        tokio::join!(
            load::run(plan, deployment, &progress),
            inject::run(plan, deployment, accepted)
        )
    };
    let noise = OptionFuture::from(noisy_tenant.map(|tenant| tenant.run(plan.rounds)));
    let (acknowledgements, faults) = tokio::select! {
        done = work => done,
        Some(never) = noise => match never {},
        never = advance_to_due_times(deployment) => match never {},
        never = sample_ended_jobs(deployment, &mut samples) => match never {},
    };
    drain_jobs(deployment).await;
    let (duration, jobs) = (started_at.elapsed(), list_jobs(deployment).await);
    let nontrivial = jobs.iter().filter(|job| (job.status, job.attempts) != (JobStatus::Done, 1));
    let histories = stream::iter(nontrivial.enumerate()).map(async |(slot, job)| {
        let mut read = deployment.get(slot, &format!("/jobs/{}", job.id)).await.json;
        (job.id, serde_json::from_value(read["history"].take()).unwrap())
    });
    let histories = histories.buffer_unordered(12).collect().await;
    let deliveries = std::mem::take(&mut *deployment.app.deliveries.lock());
    Observations { acknowledgements, faults, deliveries, samples, jobs, histories, duration }
}

/// Moves the clock to the next minute as soon as every schedule has fired for this one.
async fn advance_to_due_times(deployment: &Deployment) -> ! {
    let advance_clock = "UPDATE onegate.settings SET clock_offset_micros = greatest(clock_offset_micros,
                    (SELECT extract(epoch FROM min(next_run_at) - clock_timestamp()) * 1e6 FROM onegate.schedules))
                RETURNING clock_offset_micros";
    loop {
        deployment.query_scalar(advance_clock).await;
        sleep(TICK).await;
    }
}

async fn sample_ended_jobs(deployment: &Deployment, samples: &mut Vec<ReportedJob>) -> ! {
    let mut slot = 0;
    loop {
        for filter in ["status=done", "status=done&name=slow", "status=failed", "status=cancelled"]
        {
            slot += 1;
            samples.extend(read_page(deployment, slot, &format!("{filter}&limit=50")).await.jobs);
            sleep(TICK / 2).await;
        }
    }
}

/// Stops the schedules, and advances the clock until no job is live or the rest are stranded.
async fn drain_jobs(deployment: &Deployment) {
    for portal in &deployment.portals {
        let route = format!("{ENVIRONMENT}/portals/{portal}/schedules/minutely");
        deployment.call(0, Method::PATCH, &route, &json!({ "enabled": false })).await;
    }
    let advance_and_count =
        "UPDATE onegate.settings SET clock_offset_micros = clock_offset_micros + 60e6
                          RETURNING (SELECT count(*) FROM onegate.jobs)";
    let (mut min_live_count, mut since) = (i64::MAX, Instant::now());
    while min_live_count > 0 && since.elapsed() < STRANDED_AFTER {
        sleep(TICK).await;
        let live = deployment.query_scalar(advance_and_count).await.unwrap();
        if live < min_live_count {
            (min_live_count, since) = (live, Instant::now());
        }
    }
}

async fn read_page(deployment: &Deployment, slot: usize, query: &str) -> Page {
    serde_json::from_value(deployment.get(slot, &format!("/jobs?app=crm&{query}")).await.json)
        .unwrap()
}

async fn list_jobs(deployment: &Deployment) -> Vec<ReportedJob> {
    let (mut jobs, mut query) = (Vec::new(), "limit=1000".to_owned());
    loop {
        let page = read_page(deployment, 0, &query).await;
        jobs.extend(page.jobs);
        let Some(cursor) = page.next_cursor else { return jobs };
        query = format!("limit=1000&cursor={cursor}");
    }
}

fn count_values<T: fmt::Debug>(items: impl Iterator<Item = T>) -> BTreeMap<String, usize> {
    items.fold(BTreeMap::new(), |mut counts, item| {
        *counts.entry(format!("{item:?}")).or_default() += 1;
        counts
    })
}

impl fmt::Display for Observations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { acknowledgements, faults, deliveries, jobs, histories, duration, .. } = self;
        let attempts = histories.values().flatten().map(|attempt| attempt.outcome);
        let runs = jobs.iter().filter(|job| job.job_name == JobName::Minutely);
        let due_times: HashSet<_> = runs.map(|job| job.scheduled_time).collect();
        writeln!(
            f,
            "{} jobs accepted and {} due times in {duration:.0?}",
            acknowledgements.accepted.len(),
            due_times.len()
        )?;
        writeln!(
            f,
            "{} faults: {:?}",
            faults.len(),
            count_values(faults.iter().map(|injected| injected.fault))
        )?;
        let unfinished = attempts.filter(|outcome| *outcome != AttemptOutcome::Done);
        writeln!(
            f,
            "{} deliveries; attempts that failed: {:?}",
            deliveries.len(),
            count_values(unfinished)
        )?;
        write!(
            f,
            "{} jobs reported: {:?}",
            jobs.len(),
            count_values(jobs.iter().map(|job| job.status))
        )
    }
}
