//! The manifest with a `jobs` section.

use super::{
    Rules,
    fields::{JobFields, QueueFields, ScheduleFields, ServiceRules, UniqueNames},
    input::{EnumValue, List, Text, object},
    names::{ServiceName, Slug},
    report::Location,
};
use crate::model::{ActingSessions, Manifest};

pub type Version = Text<100>;
/// Scopes and permissions also name things that the gateway ignores.
pub type Grant = Text<200>;

object! {
    JobsManifest, open: true;
    required {
        /// The app's schedules and queues.
        "jobs" jobs: Jobs,
    }
    optional {
        "app" app: App,
        /// What the app asks for. Every service that a job uses must be here.
        "scopes" scopes: List<Grant>,
        /// With write, someone acting as another user may enqueue and cancel.
        #[schemars(extend("default" = ActingSessions::default()))]
        "actingSessions" acting_sessions: EnumValue<ActingSessions>,
    }
}

object! {
    App, open: true;
    required {}
    optional {
        /// The app's name in URLs and headers.
        "slug" slug: Slug,
        "version" version: Version,
    }
}

object! {
    Jobs, open: false;
    required {}
    optional {
        /// The services that a job may call unless it has a list of its own.
        "services" services: List<ServiceName>,
        /// Jobs that run at set times.
        "schedules" schedules: List<ScheduleFields>,
        /// Jobs that run when they are enqueued.
        "queues" queues: List<QueueFields>,
    }
}

impl JobsManifest {
    pub fn resolve(self, rules: &Rules, location: &Location) -> Option<Manifest> {
        let (jobs, location) = (self.jobs?, location.key("jobs"));
        let scopes = self.scopes.unwrap_or_default();
        let allowed = scopes.values().map(|scope| scope.0.as_str()).collect();
        let mut services =
            ServiceRules { allowed, source: "the manifest's scopes", default: vec![] };
        services.default = services.resolve(jobs.services, &location);

        let mut names = UniqueNames::default();
        let schedules = jobs.schedules.unwrap_or_default();
        let schedules = schedules.iter_with_limit(rules.max_schedules, location.key("schedules"));
        let schedules = schedules.filter_map(|(schedule, location)| {
            register_name(&mut names, &schedule.job, &location);
            schedule.resolve(&services, rules, &location)
        });
        let schedules = schedules.collect();

        let mut names = UniqueNames::default();
        let queues = jobs
            .queues
            .unwrap_or_default()
            .iter_with_limit(rules.max_queues, location.key("queues"));
        let queues = queues.filter_map(|(queue, location)| {
            register_name(&mut names, &queue.job, &location);
            queue.resolve(&services, &location)
        });
        let queues = queues.collect();

        let (slug, version) = self.app.map(|app| (app.slug, app.version)).unwrap_or_default();
        Some(Manifest {
            slug: slug.map(|slug| slug.0),
            version: version.map(|version| version.0),
            acting_sessions: EnumValue::or_default(self.acting_sessions),
            default_services: services.default,
            schedules,
            queues,
        })
    }
}

fn register_name(names: &mut UniqueNames, job: &JobFields, location: &Location) {
    if let Some(name) = &job.name {
        names.register(&name.0, &location.key("name"));
    }
}
