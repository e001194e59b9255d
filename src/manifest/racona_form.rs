//! Racona's manifest, with `scheduledJobs`. Its entries become ordinary schedules.

use super::{
    fields::UniqueNames,
    input::{DescriptionInput, EnumValue, Integer, List, object},
    jobs_form::{Grant, Version},
    names::{Cron, Handler, RaconaId, Slug, Zone},
    report::Location,
};
use crate::{
    cron::Recurrence,
    model::{CatchUp, Delivery, DstGap, JobPolicy, Manifest, ScheduleSpec},
};

const DEFAULT_TIME_ZONE: &str = "Europe/Budapest";
const DEFAULT_CATCH_UP: CatchUp = CatchUp::Once;
const MAX_JOBS: usize = 20;
const MIN_INTERVAL_MINUTES: u16 = 5;
/// The permissions that declare a service of the same name.
const SERVICES: [&str; 2] = ["notifications", "file_access"];

object! {
    RaconaManifest, open: true;
    required {
        /// Jobs that run at set times.
        #[schemars(length(max = MAX_JOBS))]
        "scheduledJobs" scheduled_jobs: List<ScheduledJob>,
    }
    optional {
        /// The app's name in URLs and headers.
        "id" id: Slug,
        "version" version: Version,
        /// Must include scheduler.
        "permissions" permissions: List<Grant>,
    }
}

object! {
    ScheduledJob, open: false;
    required {
        /// The last part of the path that the job is sent to.
        "id" id: RaconaId,
        /// The function to call. It is sent in the job request.
        "handler" handler: Handler,
        /// Minute, hour, day of month, month, day of week.
        "schedule" schedule: Cron,
    }
    optional {
        /// An IANA name.
        #[schemars(extend("default" = DEFAULT_TIME_ZONE))]
        "timezone" timezone: Zone,
        /// A string, or strings by language code.
        "description" description: DescriptionInput,
        /// The timeout of a run, response body included.
        #[schemars(extend("default" = JobPolicy::default().timeout_seconds))]
        "timeoutSeconds" timeout_seconds: Integer<10, 3600>,
        /// After an outage, once runs the first missed time; skip runs the newest if it is at most 5 minutes late.
        #[schemars(extend("default" = DEFAULT_CATCH_UP))]
        "catchUp" catch_up: EnumValue<CatchUp>,
    }
}

impl RaconaManifest {
    pub fn resolve(self, location: &Location) -> Option<Manifest> {
        let permissions = self.permissions.unwrap_or_default();
        let permits = |name: &str| permissions.values().any(|permission| permission.0 == name);
        if !permits("scheduler") {
            location
                .key("permissions")
                .report("must include \"scheduler\" for scheduledJobs to run");
        }
        let services: Vec<String> =
            SERVICES.into_iter().filter(|name| permits(name)).map(String::from).collect();

        let mut ids = UniqueNames::default();
        let jobs = self.scheduled_jobs?.iter_with_limit(MAX_JOBS, location.key("scheduledJobs"));
        let schedules = jobs.filter_map(|(job, location)| {
            if let Some(id) = &job.id {
                ids.register(&id.0, &location.key("id"));
            }
            job.resolve(&services, &location)
        });
        Some(Manifest {
            slug: self.id.map(|id| id.0),
            version: self.version.map(|version| version.0),
            schedules: schedules.collect(),
            default_services: services,
            ..Manifest::default()
        })
    }
}

impl ScheduledJob {
    fn resolve(self, services: &[String], location: &Location) -> Option<ScheduleSpec> {
        let (cron, location) = (self.schedule?.0, location.key("schedule"));
        let time_zone = self.timezone.map_or_else(|| DEFAULT_TIME_ZONE.to_owned(), |zone| zone.0);
        let dst_gap = DstGap::Run;
        let recurrence = location.report_if_error(Recurrence::new(&cron, &time_zone, dst_gap))?;
        if let Err(cause) = check_min_interval(&recurrence) {
            location.report(cause);
        }
        let defaults = JobPolicy::default();
        Some(ScheduleSpec {
            name: self.id?.0,
            description: self.description.map(|description| description.0),
            policy: JobPolicy {
                max_retries: 0,
                timeout_seconds: self
                    .timeout_seconds
                    .map_or(defaults.timeout_seconds, Integer::to_u32),
                delivery: Delivery::AtMostOnce,
                services: services.to_vec(),
                ..defaults
            },
            cron,
            time_zone,
            catch_up: self.catch_up.map_or(DEFAULT_CATCH_UP, |value| value.0),
            dst_gap,
            handler: Some(self.handler?.0),
        })
    }
}

fn check_min_interval(recurrence: &Recurrence) -> Result<(), String> {
    if recurrence.repeats_within(MIN_INTERVAL_MINUTES) {
        return Err(format!("two runs would be less than {MIN_INTERVAL_MINUTES} minutes apart"));
    }
    Ok(())
}

/// Applies `MIN_INTERVAL_MINUTES` to an admin's cron for a schedule of this form, the only form with handlers.
pub fn check_cron_override(spec: &ScheduleSpec, cron: &str) -> Result<(), String> {
    if spec.handler.is_none() {
        return Ok(());
    }
    let recurrence = Recurrence::new(cron, &spec.time_zone, spec.dst_gap);
    check_min_interval(&recurrence.map_err(|error| error.to_string())?)
}
