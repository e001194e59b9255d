//! A manifest after validation, with every default filled in.
//!
//! These types are stored as JSON, so a change to their fields needs a migration.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    /// A manifest may omit its slug; the deploy's URL then names the app.
    pub slug: Option<String>,
    pub version: Option<String>,
    pub acting_sessions: ActingSessions,
    /// `jobs.services`: what a job may call unless it has a list of its own.
    pub default_services: Vec<String>,
    pub schedules: Vec<ScheduleSpec>,
    pub queues: Vec<QueueSpec>,
}

impl Manifest {
    /// Every service that the manifest asks for on behalf of any job.
    pub fn declared_services(&self) -> BTreeSet<&str> {
        let schedules = self.schedules.iter().flat_map(|schedule| &schedule.policy.services);
        let queues = self.queues.iter().flat_map(|queue| &queue.policy.services);
        self.default_services.iter().chain(schedules).chain(queues).map(String::as_str).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScheduleSpec {
    pub name: String,
    pub description: Option<Description>,
    #[serde(flatten)]
    pub policy: JobPolicy,
    /// Fields separated by single spaces.
    pub cron: String,
    /// The IANA name in its canonical letter case.
    pub time_zone: String,
    pub catch_up: CatchUp,
    pub dst_gap: DstGap,
    /// Sent in the job request. Only `scheduledJobs` manifests have one.
    pub handler: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueueSpec {
    pub name: String,
    pub description: Option<Description>,
    #[serde(flatten)]
    pub policy: JobPolicy,
    #[serde(flatten)]
    pub flow: Flow,
}

/// How one job is attempted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobPolicy {
    pub max_retries: u32,
    pub retry_delay_seconds: u32,
    pub timeout_seconds: u32,
    pub delivery: Delivery,
    pub services: Vec<String>,
}

impl Default for JobPolicy {
    fn default() -> Self {
        Self {
            max_retries: 3,
            retry_delay_seconds: 30,
            timeout_seconds: 600,
            delivery: Delivery::default(),
            services: Vec::new(),
        }
    }
}

impl JobPolicy {
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.into())
    }
}

/// How many of a queue's jobs may start, and when.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Flow {
    pub concurrency: Option<u32>,
    pub rate_limit: Option<RateLimit>,
    pub priority: i32,
    pub circuit_breaker: bool,
}

impl Default for Flow {
    fn default() -> Self {
        Self { concurrency: None, rate_limit: None, priority: 0, circuit_breaker: true }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RateLimit {
    pub count: u32,
    pub per_seconds: u32,
}

impl RateLimit {
    /// The minimum interval between two starts.
    pub fn min_interval(self) -> Duration {
        Duration::from_secs(self.per_seconds.into()) / self.count.max(1)
    }
}

/// A string, or strings by language code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema, JsonSchema)]
#[serde(untagged)]
pub enum Description {
    Plain(String),
    ByLanguage(BTreeMap<String, String>),
}

macro_rules! choice {
    ($(#[$meta:meta])* $name:ident { $($variants:tt)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[derive(Serialize, Deserialize, ToSchema, JsonSchema, clap::ValueEnum)]
        #[serde(rename_all = "kebab-case")]
        pub enum $name { $($variants)* }
    };
}

choice!(Delivery {
    #[default]
    AtLeastOnce,
    /// An attempt that may have reached the app is never repeated.
    AtMostOnce,
});

choice!(
    /// What a schedule does about times that it missed.
    CatchUp {
        /// The newest missed time runs if it is at most five minutes late.
        #[default]
        Skip,
        /// One run, for the first missed time.
        Once,
    }
);

choice!(
    /// What happens to a fixed time that falls in a daylight saving gap.
    DstGap {
        /// It does not run that day.
        #[default]
        Skip,
        /// It runs when the gap ends.
        Run,
    }
);

choice!(
    /// What someone acting as another user may do.
    ActingSessions {
        #[default]
        Read,
        /// They may also enqueue and cancel.
        Write,
    }
);
