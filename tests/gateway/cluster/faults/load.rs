//! One caller for each tenant, which enqueues at a constant rate and occasionally cancels.

use std::time::Duration;

use futures_util::future::join_all;
use http::Method;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};
use tokio::{sync::watch, time::Instant};
use uuid::Uuid;

use super::{
    Plan,
    app::{Body, JobName},
    deployment::{Deployment, TENANTS},
};

const BATCH_INTERVAL: Duration = Duration::from_millis(400);
const ORDER_KEYS: u8 = 8;

#[derive(Default)]
pub struct Acknowledgements {
    /// Jobs that got a 202.
    pub accepted: Vec<Uuid>,
    /// Jobs that got `"cancelled": true`.
    pub cancelled: Vec<Uuid>,
}

/// `progress` counts the accepted jobs.
pub async fn run(
    plan: &Plan,
    deployment: &Deployment,
    progress: &watch::Sender<usize>,
) -> Acknowledgements {
    let mut all = Acknowledgements::default();
    for of_tenant in
        join_all((0..TENANTS).map(|tenant| run_caller(plan, deployment, tenant, progress))).await
    {
        all.accepted.extend(of_tenant.accepted);
        all.cancelled.extend(of_tenant.cancelled);
    }
    all
}

async fn run_caller(
    plan: &Plan,
    deployment: &Deployment,
    tenant: usize,
    progress: &watch::Sender<usize>,
) -> Acknowledgements {
    let mut random = StdRng::seed_from_u64(plan.seed << 8 | tenant as u64);
    let batches = plan.load_time.div_duration_f64(BATCH_INTERVAL) as usize;
    let size = plan.jobs.div_ceil(TENANTS * batches);
    let started_at = Instant::now() + BATCH_INTERVAL * tenant as u32 / TENANTS as u32;
    let mut acknowledgements = Acknowledgements::default();
    for batch in 0..batches {
        tokio::time::sleep_until(started_at + BATCH_INTERVAL * batch as u32).await;
        let job_names = [JobName::Plain, JobName::Throttled]
            .into_iter()
            .chain((batch % 2 == 0).then_some(JobName::Slow));
        let mut job_names: Vec<_> = job_names.collect();
        job_names.resize_with(size.max(job_names.len()), || pick_queue(&mut random));
        let first_index = acknowledgements.accepted.len();
        let jobs = job_names
            .iter()
            .zip(first_index..)
            .map(|(job_name, index)| build_job(*job_name, index, &mut random));
        let mut jobs: Vec<_> = jobs.collect();
        // The clock moves in jumps, so its cancel sometimes comes too late, or just as it is claimed.
        let cancels_first = random.random_ratio(1, 4);
        if cancels_first {
            jobs[0] =
                json!({ "queue": JobName::Plain, "delaySeconds": random.random_range(0.0..0.3) });
        }

        let ids = deployment.enqueue(tenant + batch, tenant, jobs).await;
        if cancels_first {
            let route = format!("/jobs/{}/cancel", ids[0]);
            if deployment.call(batch, Method::POST, &route, &json!({})).await.json["cancelled"]
                == true
            {
                acknowledgements.cancelled.push(ids[0]);
            }
        }
        progress.send_modify(|accepted| *accepted += ids.len());
        acknowledgements.accepted.extend(ids);
    }
    acknowledgements
}

fn pick_queue(random: &mut StdRng) -> JobName {
    match random.random_range(0..100) {
        0..10 => JobName::Ordered,
        10..18 => JobName::Limited,
        18..24 => JobName::Once,
        _ => JobName::Plain,
    }
}

fn build_job(job_name: JobName, index: usize, random: &mut StdRng) -> Value {
    let body = Body {
        index: index as u32,
        order_key: random.random_range(0..ORDER_KEYS),
        fails_first: job_name == JobName::Slow
            || (job_name != JobName::Once && random.random_ratio(1, 100)),
    };
    let mut job = json!({ "queue": job_name, "body": body });
    if job_name == JobName::Ordered {
        // A batch that is sent again would otherwise put copies into the order.
        job["idempotencyKey"] = json!(index.to_string());
        job["orderKey"] = json!(body.order_key.to_string());
    }
    job
}
