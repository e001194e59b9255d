//! The fields of a schedule and of a queue, and their defaults.

use std::collections::{BTreeSet, HashMap};

use super::{
    Rules,
    input::{DescriptionInput, EnumValue, Integer, List, object},
    names::{Cron, Name, ServiceName, Zone},
    report::Location,
};
use crate::model::{
    CatchUp, Delivery, DstGap, Flow, JobPolicy, QueueSpec, RateLimit, ScheduleSpec,
    find_closest_match, format_suggestion, quote_text,
};

const MAX_SERVICES: usize = 50;

object! {
    JobFields, open: false;
    required {
        /// The last part of the path that the job is sent to.
        "name" name: Name,
    }
    optional {
        /// A string, or strings by language code.
        "description" description: DescriptionInput,
        /// The maximum number of retries after a failed attempt.
        #[schemars(extend("default" = JobPolicy::default().max_retries))]
        "maxRetries" max_retries: Integer<0, 10>,
        /// The delay before the first retry. It doubles with each retry.
        #[schemars(extend("default" = JobPolicy::default().retry_delay_seconds))]
        "retryDelaySeconds" retry_delay_seconds: Integer<1, 3600>,
        /// The timeout of one attempt, response body included.
        #[schemars(extend("default" = JobPolicy::default().timeout_seconds))]
        "timeoutSeconds" timeout_seconds: Integer<1, 3600>,
        /// With at-most-once, an attempt that may have reached the app is never repeated.
        #[schemars(extend("default" = Delivery::default()))]
        "delivery" delivery: EnumValue<Delivery>,
        /// The services that this job may call, instead of jobs.services.
        "services" services: List<ServiceName>,
    }
}

object! {
    ScheduleFields, open: false, with job: JobFields;
    required {
        /// Minute, hour, day of month, month, day of week.
        "cron" cron: Cron,
    }
    optional {
        /// An IANA name. Without one, the gateway's default zone applies.
        "timeZone" time_zone: Zone,
        /// After an outage, skip runs the newest time if it is at most 5 minutes late; once runs the first missed time.
        #[schemars(extend("default" = CatchUp::default()))]
        "catchUp" catch_up: EnumValue<CatchUp>,
        /// Whether a fixed time in a daylight saving gap is skipped, or runs when the gap ends.
        #[schemars(extend("default" = DstGap::default()))]
        "dstGap" dst_gap: EnumValue<DstGap>,
    }
}

object! {
    QueueFields, open: false, with job: JobFields;
    required {}
    optional {
        /// The maximum number of attempts in flight. The installation's limit applies too.
        "concurrency" concurrency: Integer<1, 100_000>,
        /// The maximum number of attempts started in a period, evenly spaced.
        "rateLimit" rate_limit: RateLimitFields,
        /// Among one installation's queues, higher goes first.
        #[schemars(extend("default" = Flow::default().priority))]
        "priority" priority: Integer<-1_000_000, 1_000_000>,
        /// Whether the circuit opens, and suspends delivery, while the app is down or misconfigured.
        #[schemars(extend("default" = Flow::default().circuit_breaker))]
        "circuitBreaker" circuit_breaker: bool,
    }
}

object! {
    RateLimitFields, open: false;
    required {
        "count" count: Integer<1, 1_000_000>,
        "perSeconds" per_seconds: Integer<1, 86_400>,
    }
    optional {}
}

/// Which services a job may list, and which it gets if it has no list.
pub struct ServiceRules<'a> {
    pub allowed: BTreeSet<&'a str>,
    /// Where the allowed ones are written, for messages.
    pub source: &'static str,
    pub default: Vec<String>,
}

impl ServiceRules<'_> {
    /// `location` is the object that contains the list.
    pub fn resolve(&self, listed: Option<List<ServiceName>>, location: &Location) -> Vec<String> {
        let Some(listed) = listed else { return self.default.clone() };
        let mut services = Vec::new();
        let listed = listed.iter_with_limit(MAX_SERVICES, location.key("services"));
        for (ServiceName(name), location) in listed.take_while(|_| !location.is_full()) {
            if !self.allowed.contains(name.as_str()) {
                let hint = format_suggestion(find_closest_match(
                    &name,
                    self.allowed.iter().copied().take(200),
                ));
                location.report(format!(
                    "{} is not among {}{hint}",
                    quote_text(&name),
                    self.source
                ));
            } else if !services.contains(&name) {
                services.push(name);
            }
        }
        services
    }
}

/// The names that one list has used so far, and where.
#[derive(Default)]
pub struct UniqueNames(HashMap<String, String>);

impl UniqueNames {
    pub fn register(&mut self, name: &str, location: &Location) {
        let first = self.0.entry(name.to_owned()).or_insert_with(|| location.path().to_owned());
        if first != location.path() {
            location.report(format!("{} is already used by {first}", quote_text(name)));
        }
    }
}

impl JobFields {
    fn take_policy(&mut self, services: &ServiceRules, location: &Location) -> JobPolicy {
        let defaults = JobPolicy::default();
        JobPolicy {
            max_retries: self.max_retries.map_or(defaults.max_retries, Integer::to_u32),
            retry_delay_seconds: self
                .retry_delay_seconds
                .map_or(defaults.retry_delay_seconds, Integer::to_u32),
            timeout_seconds: self.timeout_seconds.map_or(defaults.timeout_seconds, Integer::to_u32),
            delivery: EnumValue::or_default(self.delivery.take()),
            services: services.resolve(self.services.take(), location),
        }
    }
}

impl ScheduleFields {
    pub fn resolve(
        mut self,
        services: &ServiceRules,
        rules: &Rules,
        location: &Location,
    ) -> Option<ScheduleSpec> {
        Some(ScheduleSpec {
            policy: self.job.take_policy(services, location),
            name: self.job.name?.0,
            description: self.job.description.map(|description| description.0),
            cron: self.cron?.0,
            time_zone: match self.time_zone {
                Some(Zone(zone)) => zone,
                None => location
                    .key("timeZone")
                    .report_if_error(crate::cron::canonicalize_zone(&rules.default_time_zone))?,
            },
            catch_up: EnumValue::or_default(self.catch_up),
            dst_gap: EnumValue::or_default(self.dst_gap),
            handler: None,
        })
    }
}

impl QueueFields {
    pub fn resolve(mut self, services: &ServiceRules, location: &Location) -> Option<QueueSpec> {
        let defaults = Flow::default();
        Some(QueueSpec {
            policy: self.job.take_policy(services, location),
            name: self.job.name?.0,
            description: self.job.description.map(|description| description.0),
            flow: Flow {
                concurrency: self.concurrency.map(Integer::to_u32),
                rate_limit: self.rate_limit.and_then(RateLimitFields::resolve),
                priority: self.priority.map_or(defaults.priority, |priority| priority.0),
                circuit_breaker: self.circuit_breaker.unwrap_or(defaults.circuit_breaker),
            },
        })
    }
}

impl RateLimitFields {
    fn resolve(self) -> Option<RateLimit> {
        Some(RateLimit { count: self.count?.to_u32(), per_seconds: self.per_seconds?.to_u32() })
    }
}
