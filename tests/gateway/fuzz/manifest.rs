//! Manifests in both forms, and an admin's own schedule.

use onegate::{
    cron::Recurrence,
    manifest::{self, Rules},
    model::{Manifest, Problem, ScheduleSpec, Timestamp},
};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{assert_readable, build_seeded_config, mutate};

fn build_schedule() -> Value {
    json!({
        "name": "digest", "description": { "en": "Weekly", "tr": "Haftalık" }, "cron": "0 9 * * 1",
        "timeZone": "Europe/Istanbul", "catchUp": "once", "dstGap": "run", "maxRetries": 0,
        "delivery": "at-most-once", "services": ["mail.execute"],
    })
}

fn build_jobs_form() -> Value {
    let queue = json!({
        "name": "work", "retryDelaySeconds": 5, "timeoutSeconds": 60, "concurrency": 4,
        "rateLimit": { "count": 100, "perSeconds": 60 }, "priority": -1, "circuitBreaker": false,
    });
    json!({
        "app": { "slug": "crm", "version": "1.4.0" }, "scopes": ["mail.execute"],
        "actingSessions": "write",
        "jobs": { "services": ["mail.execute"], "schedules": [build_schedule()], "queues": [queue] },
    })
}

fn build_scheduled_jobs_form() -> Value {
    let entry = json!({
        "id": "overdue-loans", "handler": "remind", "schedule": "15 8 * * *", "description": "Daily",
        "timezone": "Europe/Budapest", "timeoutSeconds": 10, "catchUp": "skip",
    });
    let permissions = ["scheduler", "notifications"];
    json!({ "id": "library", "version": "1", "permissions": permissions, "scheduledJobs": [entry] })
}

fn assert_readable_problems(problems: &[Problem]) {
    assert!((1..=101).contains(&problems.len()));
    problems.iter().for_each(|problem| assert_readable(&problem.to_string()));
}

fn assert_can_run(spec: &ScheduleSpec) {
    let recurrence = Recurrence::new(&spec.cron, &spec.time_zone, spec.dst_gap).unwrap();
    assert_eq!((recurrence.cron(), recurrence.time_zone()), (&*spec.cron, &*spec.time_zone));
    assert!(recurrence.next_after(Timestamp::EPOCH).is_some());
    assert!(spec.policy.max_retries <= 10 && (1..=3600).contains(&spec.policy.timeout_seconds));
}

fn assert_can_be_stored(manifest: &Manifest) {
    let stored = serde_json::to_string(manifest).unwrap();
    assert!(!stored.replace("\\\\", "").contains("\\u0000"), "{stored}");
    assert_eq!(&serde_json::from_str::<Manifest>(&stored).unwrap(), manifest);
}

#[test]
fn the_seeds_are_valid() {
    for seed in [build_jobs_form(), build_scheduled_jobs_form()] {
        manifest::parse(&seed, &Rules::default()).unwrap();
    }
}

proptest! {
    #![proptest_config(build_seeded_config(500))]

    #[test]
    fn a_manifest_is_rejected_with_a_message_or_can_be_stored_and_run(
        bytes in mutate::json(vec![build_jobs_form(), build_scheduled_jobs_form()]),
    ) {
        let document = manifest::read_file_bytes(&bytes).map_err(|problem| vec![problem]);
        match document.and_then(|document| manifest::parse(&document, &Rules::default())) {
            Err(problems) => assert_readable_problems(&problems),
            Ok(manifest) => {
                assert_can_be_stored(&manifest);
                manifest.schedules.iter().for_each(assert_can_run);
                for queue in &manifest.queues {
                    prop_assert!(manifest::check_name(&queue.name).is_ok());
                    prop_assert!(queue.flow.rate_limit.is_none_or(|rate| !rate.min_interval().is_zero()));
                    prop_assert_ne!(queue.flow.concurrency, Some(0));
                }
            }
        }
    }

    #[test]
    fn an_admins_schedule_is_rejected_with_a_message_or_can_run(bytes in mutate::json(vec![build_schedule()])) {
        let app = manifest::parse(&build_jobs_form(), &Rules::default()).unwrap();
        let fields = serde_json::from_slice(&bytes).unwrap_or_default();
        match manifest::parse_schedule("digest", fields, &app, &Rules::default()) {
            Err(problems) => assert_readable_problems(&problems),
            Ok((spec, _)) => {
                assert_can_run(&spec);
                prop_assert!(spec.policy.services.iter().all(|name| name == "mail.execute"));
            }
        }
    }
}
