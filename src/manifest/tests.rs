use serde_json::{Value, json};

use super::*;
use crate::model::{Description, ScheduleSpec};

fn parse_valid(document: Value) -> Manifest {
    parse(&document, &Rules::default()).unwrap()
}

/// `expected` lists every problem, as its path and a part of its message.
#[track_caller]
fn assert_problems(mut problems: Vec<Problem>, expected: &[(&str, &str)]) {
    for (path, part) in expected {
        let found = problems.iter().position(|p| p.path == *path && p.message.contains(part));
        problems.remove(found.unwrap_or_else(|| panic!("no {path}: {part} in {problems:#?}")));
    }
    assert_eq!(problems, []);
}

#[track_caller]
fn assert_rejected(document: Value, expected: &[(&str, &str)]) {
    assert_problems(parse(&document, &Rules::default()).unwrap_err(), expected);
}

fn app_with_services() -> Manifest {
    parse_valid(json!({
        "scopes": ["mail.execute", "ai.use", "sms.execute", "Files:Read"],
        "jobs": { "services": ["mail.execute"], "queues": [
            { "name": "inherits" },
            { "name": "reports", "services": ["ai.use", "ai.use"] },
            { "name": "alone", "services": [] },
        ] },
    }))
}

fn parse_admin_schedule(fields: Value) -> Result<(ScheduleSpec, Option<String>), Vec<Problem>> {
    let fields = fields.as_object().unwrap().clone();
    parse_schedule("nightly", fields, &app_with_services(), &Rules::default())
}

#[test]
fn a_minimal_manifest_gets_every_default() {
    let manifest = parse_valid(json!({ "theme": "ignored", "jobs": {
        "schedules": [{ "name": "digest", "cron": "0  9 * * 1", "timeZone": null }],
        "queues": [{ "name": "digest" }],
    } }));
    assert_eq!(
        json!(manifest),
        json!({
            "slug": null, "version": null, "actingSessions": "read", "defaultServices": [],
            "schedules": [{
                "name": "digest", "description": null, "maxRetries": 3, "retryDelaySeconds": 30,
                "timeoutSeconds": 600, "delivery": "at-least-once", "services": [], "handler": null,
                "cron": "0 9 * * 1", "timeZone": "Europe/Istanbul", "catchUp": "skip", "dstGap": "skip",
            }],
            "queues": [{
                "name": "digest", "description": null, "maxRetries": 3, "retryDelaySeconds": 30,
                "timeoutSeconds": 600, "delivery": "at-least-once", "services": [],
                "concurrency": null, "rateLimit": null, "priority": 0, "circuitBreaker": true,
            }],
        })
    );
}

#[test]
fn every_field_that_is_given_is_kept() {
    let schedule = json!({
        "name": "digest", "description": { "tr": "Özet" }, "maxRetries": 0, "retryDelaySeconds": 1,
        "timeoutSeconds": 3600, "delivery": "at-most-once", "services": ["ai.use"],
        "cron": "0 9 * * 1", "timeZone": "UTC", "catchUp": "once", "dstGap": "run",
    });
    let queue = json!({
        "name": "reports", "description": "PDFs", "maxRetries": 10, "retryDelaySeconds": 3600,
        "timeoutSeconds": 1, "delivery": "at-most-once", "services": ["ai.use"], "concurrency": 2,
        "rateLimit": { "count": 100, "perSeconds": 60 }, "priority": -5, "circuitBreaker": false,
    });
    let mut kept = json!(parse_valid(json!({
        "app": { "slug": "crm", "version": "1.4.0", "icon": "ignored" },
        "scopes": ["ai.use"], "actingSessions": "write",
        "jobs": { "schedules": [schedule], "queues": [queue] },
    })));
    kept["schedules"][0].as_object_mut().unwrap().remove("handler");
    assert_eq!(
        kept,
        json!({
            "slug": "crm", "version": "1.4.0", "actingSessions": "write", "defaultServices": [],
            "schedules": [schedule], "queues": [queue],
        })
    );
}

#[test]
fn a_jobs_own_services_replace_the_default_ones() {
    let app = app_with_services();
    let services: Vec<_> = app.queues.iter().map(|queue| &queue.policy.services).collect();
    assert_eq!(json!(services), json!([["mail.execute"], ["ai.use"], []]));
    assert_eq!(app.declared_services(), ["ai.use", "mail.execute"].into());
}

#[test]
fn every_problem_is_reported_with_its_path() {
    assert_rejected(
        json!({ "app": { "slug": "My App", "version": "1\u{0}" }, "scopes": ["mail.execute"], "jobs": {
            "queue": [], "services": ["mail.exec"],
            "schedules": [
                { "name": "digest", "cron": "0 0 30 2 *", "timeZone": "Europe/Istambul" },
                { "name": "digest", "timezone": "UTC", "catchUp": "all", "services": ["ai.use"] },
            ],
            "queues": [
                "reports",
                { "name": "Reports", "maxRetries": 11, "timeout": 5, "concurrency": 1.5 },
                { "name": "ok", "rateLimit": { "count": "9" }, "description": { "en": "\u{0}" }, "a.b": 1 },
            ],
        } }),
        &[
            ("app.slug", "lower-case"),
            ("app.version", "NUL"),
            ("jobs.queue", "did you mean \"queues\""),
            ("jobs.services[0]", "scopes; did you mean \"mail.execute\""),
            ("jobs.schedules[0].cron", "does not exist"),
            ("jobs.schedules[0].timeZone", "Europe/Istanbul"),
            ("jobs.schedules[1].name", "already used by jobs.schedules[0].name"),
            ("jobs.schedules[1].cron", "required"),
            ("jobs.schedules[1].timezone", "did you mean \"timeZone\""),
            ("jobs.schedules[1].catchUp", "\"skip\" or \"once\""),
            ("jobs.schedules[1].services[0]", "scopes"),
            ("jobs.queues[0]", "expected an object"),
            ("jobs.queues[1].name", "lower-case"),
            ("jobs.queues[1].maxRetries", "0 to 10, found 11"),
            ("jobs.queues[1].timeout", "did you mean \"timeoutSeconds\""),
            ("jobs.queues[1].concurrency", "an integer"),
            ("jobs.queues[2].rateLimit.count", "found the string \"9\""),
            ("jobs.queues[2].rateLimit.perSeconds", "required"),
            ("jobs.queues[2].description.en", "NUL"),
            ("jobs.queues[2][\"a.b\"]", "the keys here are"),
        ],
    );
}

#[test]
fn a_manifest_has_exactly_one_form() {
    assert_rejected(json!([]), &[("", "expected an object")]);
    assert_rejected(json!({ "jobs": null }), &[("jobs", "needs")]);
    assert_rejected(json!({ "Jobs": {} }), &[("jobs", "is \"Jobs\" meant to be \"jobs\"")]);
    assert_rejected(json!({ "queues": [] }), &[("jobs", "belongs inside")]);
    assert_rejected(json!({ "jobs": {}, "scheduledJobs": [] }), &[("scheduledJobs", "keep one")]);
}

#[test]
fn the_operator_sets_the_default_zone_and_the_limits() {
    let queues: Vec<_> = (0..11).map(|n| json!({ "name": format!("q{n}") })).collect();
    let schedules = json!([{ "name": "digest", "cron": "0 9 * * 1" }]);
    let document = json!({ "jobs": { "queues": queues, "schedules": schedules } });
    let rules = Rules { default_time_zone: "utc".into(), max_schedules: 1, max_queues: 11 };
    assert_eq!(parse(&document, &rules).unwrap().schedules[0].time_zone, "UTC");
    assert_rejected(document, &[("jobs.queues", "has 11 entries; at most 10")]);
}

#[test]
fn the_problem_list_is_bounded() {
    let queues = vec![json!({ "name": "X".repeat(1000), "k".repeat(1000): 1 }); 1000];
    let problems = parse(&json!({ "jobs": { "queues": queues } }), &Rules::default()).unwrap_err();
    assert_eq!(problems.len(), 101);
    assert!(problems[100].message.contains("first 100"));
    assert!(problems.iter().all(|problem| problem.to_string().len() < 300));
}

#[test]
fn a_description_is_measured_in_characters() {
    let with =
        |text: &str| json!({ "jobs": { "queues": [{ "name": "qq", "description": text }] } });
    let longest = "ğ".repeat(1000);
    assert_rejected(
        with(&format!("{longest}.")),
        &[("jobs.queues[0].description", "at most 1000")],
    );
    assert_eq!(
        parse_valid(with(&longest)).queues[0].description,
        Some(Description::Plain(longest))
    );
}

#[test]
fn each_kind_of_name_has_its_own_pattern() {
    let kinds = |name: &str| [check_name, check_slug, check_service_name].map(|f| f(name).is_ok());
    assert_eq!(kinds("build-report2"), [true, true, true]);
    assert_eq!(kinds("file_access"), [false, true, true]);
    assert_eq!(kinds("mail.execute"), [false, false, true]);
    assert_eq!(kinds("7"), [false, true, false]);
    assert_eq!(kinds(&"a".repeat(40)), [true, true, true]);
    assert_eq!(kinds(&"a".repeat(41)), [false, true, true]);
    for name in ["", "-a", "__one", "aB", "a/b", "çay", "ab\n", &"a".repeat(64)] {
        assert_eq!(kinds(name), [false; 3], "{name}");
    }
}

#[test]
fn raconas_entries_become_schedules_whatever_the_operators_rules() {
    let document = json!({
        "id": "leave", "version": "0.2.0", "permissions": ["database", "scheduler", "file_access"],
        "scheduledJobs": [{ "id": "7-day-check", "handler": "runCheck", "schedule": "*/5 * * * *" }],
    });
    let rules = Rules { default_time_zone: "UTC".into(), max_schedules: 0, max_queues: 0 };
    assert_eq!(
        json!(parse(&document, &rules).unwrap()),
        json!({
            "slug": "leave", "version": "0.2.0", "actingSessions": "read", "queues": [],
            "defaultServices": ["file_access"],
            "schedules": [{
                "name": "7-day-check", "description": null, "maxRetries": 0, "retryDelaySeconds": 30,
                "timeoutSeconds": 600, "delivery": "at-most-once", "services": ["file_access"],
                "cron": "*/5 * * * *", "timeZone": "Europe/Budapest", "catchUp": "once",
                "dstGap": "run", "handler": "runCheck",
            }],
        })
    );
}

#[test]
fn raconas_own_limits_apply() {
    let job = |n| json!({ "id": format!("job-{n}"), "handler": "run", "schedule": "0 7 * * *" });
    let mut jobs: Vec<_> = (0..21).map(job).collect();
    jobs[1] = json!({ "id": "job-0", "handler": "1st", "schedule": "*/7 * * * *" });
    jobs[2] = json!({ "id": "ab", "handler": "run", "timeZone": "UTC", "timeoutSeconds": 9 });
    assert_rejected(
        json!({ "scheduledJobs": jobs }),
        &[
            ("permissions", "scheduler"),
            ("scheduledJobs", "at most 20"),
            ("scheduledJobs[1].id", "already used"),
            ("scheduledJobs[1].handler", "not starting with a digit"),
            ("scheduledJobs[1].schedule", "5 minutes apart"),
            ("scheduledJobs[2].id", "3 to 50"),
            ("scheduledJobs[2].schedule", "required"),
            ("scheduledJobs[2].timeZone", "did you mean \"timezone\""),
            ("scheduledJobs[2].timeoutSeconds", "10 to 3600"),
        ],
    );
}

#[test]
fn an_admins_schedule_takes_its_queues_services_or_else_the_default_ones() {
    let (schedule, queue) =
        parse_admin_schedule(json!({ "cron": "0 3 * * *", "queue": "reports" })).unwrap();
    assert_eq!((schedule.name.as_str(), queue.as_deref()), ("nightly", Some("reports")));
    assert_eq!(schedule.policy.services, ["ai.use"]);
    let (schedule, queue) =
        parse_admin_schedule(json!({ "cron": "0 3 * * *", "name": "nightly" })).unwrap();
    assert_eq!((schedule.policy.services, queue), (vec!["mail.execute".to_owned()], None));
}

#[test]
fn an_admins_schedule_is_limited_to_what_the_manifest_declares() {
    let fields = json!({
        "name": "other", "cron": "0 3 * * *", "queue": "report", "bdoy": {},
        "services": ["ai.use", "sms.execute"],
    });
    assert_problems(
        parse_admin_schedule(fields).unwrap_err(),
        &[
            ("name", "as in the URL"),
            ("bdoy", "did you mean \"body\""),
            ("queue", "did you mean \"reports\""),
            ("services[1]", "not among"),
        ],
    );
}

#[test]
fn a_byte_order_mark_or_utf_16_reads_like_a_clean_file() {
    let text = "\u{feff}{\r\n\"tr\": \"Özet\"\r\n}";
    let utf_16 = |order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    for bytes in [text.as_bytes().to_vec(), utf_16(u16::to_le_bytes), utf_16(u16::to_be_bytes)] {
        assert_eq!(read_file_bytes(&bytes), Ok(json!({ "tr": "Özet" })));
    }
}

#[test]
fn a_file_that_is_not_plain_json_gets_the_position_and_the_cause() {
    for (bytes, position, cause) in [
        ("{\n \"ğ\": 1, // why\n}".as_bytes(), "line 2, column 10", "no comments"),
        (b"{\"a\": [1,]}", "line 1, column 10", "trailing comma"),
        (b"{'a': 1}", "line 1, column 2", "double quotes"),
        (b"[{\"a\": 1,\n\"\\u0061\": 2}]", "line 2", "\"a\" appears twice"),
        (b"{\n\"a\": \"\xd6zet\"}", "line 2", "not valid UTF-8"),
        (b"{\"a\": NaN}", "line 1, column 7", "bare word"),
        (b"```json\n{}\n```", "line 1, column 1", "Markdown fence"),
        (b" \n", "", "empty"),
        (&[b'['; 10_000], "line 1", "recursion limit"),
        (&vec![b' '; MAX_FILE_BYTES + 1], "", "at most 1 MiB"),
    ] {
        let message = read_file_bytes(bytes).unwrap_err().message;
        assert!(message.starts_with(position) && message.contains(cause), "{message}");
    }
}
