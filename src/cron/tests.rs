use std::iter;

use serde_json::{Value, from_value, json};

use super::*;
use crate::model::{CatchUp, DstGap, Timestamp};

fn load_vectors(key: &str) -> Vec<Value> {
    let file: Value = serde_json::from_str(include_str!("../../tests/vectors/cron.json")).unwrap();
    file[key].as_array().unwrap().clone()
}

fn parse_time(time: &str) -> Timestamp {
    time.parse().unwrap()
}

fn parse_utc_cron(cron: &str) -> Recurrence {
    Recurrence::new(cron, "UTC", DstGap::Skip).unwrap()
}

fn missed_range(first: &str, last: &str) -> Option<Missed> {
    Some(Missed { first: parse_time(first), last: parse_time(last) })
}

#[test]
fn the_accepted_vectors_give_their_times() {
    for case in load_vectors("accepted") {
        let text = |key: &str| case[key].as_str().unwrap();
        let dst_gap = from_value(case["dstGap"].clone()).unwrap();
        let recurrence = Recurrence::new(text("cron"), text("timeZone"), dst_gap).unwrap();
        let times =
            iter::successors(Some(parse_time(text("from"))), |time| recurrence.next_after(*time));
        let times: Vec<_> = times.skip(1).take(case["next"].as_array().unwrap().len()).collect();
        assert_eq!(json!(times), case["next"], "{}", case["case"]);
    }
}

#[test]
fn the_invalid_vectors_report_the_cron_field() {
    for cron in load_vectors("rejected") {
        let error = Recurrence::new(cron.as_str().unwrap(), "UTC", DstGap::Skip).unwrap_err();
        assert_eq!(error.field(), "cron", "{cron}");
    }
}

#[test]
fn an_error_names_its_cause() {
    let too_long = format!("{}0 * * * *", "0,".repeat(300));
    for (cron, cause) in [
        ("0 0 12 ? * MON", "Quartz"),
        ("0 0 ? * *", "day of month field, \"?\" is Quartz"),
        ("0 0 15W * *", "Quartz"),
        ("0 0 * * fri#2", "Quartz"),
        ("@weekly", "\"0 0 * * 0\""),
        ("TZ=UTC 0 9 * * *", "time zone separately"),
        ("0, 30 9 * * *", "no spaces inside"),
        ("0 22-2 * * *", "backwards; write 22-23,0-2"),
        ("*/90 * * * *", "step \"90\" is not from 1 to 60"),
        ("0 0 * * monday", "a name from sun to sat"),
        ("0 mon * * *", "hour field"),
        ("+5 * * * *", "minute field"),
        ("1,,2 * * * *", "missing"),
        ("0 0 30,31 feb *", "does not exist"),
        (&too_long, "at most 512"),
    ] {
        let message = check_expression(cron).unwrap_err().to_string();
        assert!(message.contains(cause), "{cron}: {message}");
    }
}

#[test]
fn an_impossible_date_is_valid_with_a_weekday() {
    let next = parse_utc_cron("0 0 30 2 mon").next_after(parse_time("2027-01-02T00:00:00Z"));
    assert_eq!(next, Some(parse_time("2027-02-01T00:00:00Z")));
}

#[test]
fn a_range_of_weekdays_may_end_on_sunday() {
    let next = parse_utc_cron("0 0 * * Sat-Sun").next_after(parse_time("2027-01-02T00:00:00Z"));
    assert_eq!(next, Some(parse_time("2027-01-03T00:00:00Z")));
}

#[test]
fn whitespace_and_the_zones_letter_case_are_normalised() {
    let recurrence = Recurrence::new(" 0  9\t* *\u{a0}1\n", " america/NEW_york", DstGap::Skip);
    let recurrence = recurrence.unwrap();
    assert_eq!((recurrence.cron(), recurrence.time_zone()), ("0 9 * * 1", "America/New_York"));
    assert_eq!(
        recurrence.format_local(parse_time("2027-01-04T14:00:00Z")),
        "Mon 2027-01-04 09:00 -05:00"
    );
}

#[test]
fn a_misspelt_zone_suggests_the_nearest() {
    for (input, expected) in [
        ("Europe/Istambul", "Europe/Istanbul"),
        ("America/New York", "America/New_York"),
        ("Budapest", "Europe/Budapest"),
        ("Europe/Tokyo", "Asia/Tokyo"),
    ] {
        let error = canonicalize_zone(input).unwrap_err();
        assert_eq!(error.field(), "timeZone");
        assert!(error.to_string().ends_with(&format!("did you mean \"{expected}\"?")), "{error}");
    }
}

#[test]
fn an_offset_is_not_mistaken_for_the_zone_of_opposite_sign() {
    assert!(!canonicalize_zone("GMT+3").unwrap_err().to_string().contains("Etc/"));
}

#[test]
fn a_fraction_of_a_second_neither_skips_nor_repeats_a_time() {
    let next = |from| parse_utc_cron("* * * * *").next_after(parse_time(from)).unwrap();
    assert_eq!(next("2027-01-02T00:00:59.999Z"), parse_time("2027-01-02T00:01:00Z"));
    assert_eq!(next("2027-01-02T00:01:00.001Z"), parse_time("2027-01-02T00:02:00Z"));
}

#[test]
fn a_gap_that_ends_on_the_next_day_still_runs() {
    let recurrence = Recurrence::new("30 23 * * sat", "America/Nuuk", DstGap::Run).unwrap();
    assert_eq!(
        recurrence.next_after(parse_time("2027-03-25T00:00:00Z")),
        Some(parse_time("2027-03-28T01:00:00Z"))
    );
}

#[test]
fn the_far_future_has_no_next_time() {
    assert_eq!(parse_utc_cron("* * * * *").next_after(parse_time("9999-12-31T23:59:59Z")), None);
}

#[test]
fn close_runs_are_found_across_the_hour_and_midnight() {
    for (cron, is_close) in [
        ("*/5 * * * *", false),
        ("*/7 * * * *", true),
        ("*/7 9 * * *", false),
        ("1,58 0,23 * * *", true),
        ("1,58 0,23 * * mon,wed", false),
        ("1,58 0,23 1,31 * *", true),
    ] {
        assert_eq!(parse_utc_cron(cron).repeats_within(5), is_close, "{cron}");
    }
}

#[test]
fn skip_runs_a_time_that_is_five_minutes_late_and_no_later() {
    let due = parse_time("2027-01-02T10:00:00Z");
    let fire = |now| parse_utc_cron("0 10 * * *").catch_up(CatchUp::Skip, due, parse_time(now));
    let next = Some(parse_time("2027-01-03T10:00:00Z"));
    assert_eq!(fire("2027-01-02T10:05:00Z"), Firing { run: Some(due), missed: None, next });
    let missed = Some(Missed { first: due, last: due });
    assert_eq!(fire("2027-01-02T10:05:00.001Z"), Firing { run: None, missed, next });
}

#[test]
fn skip_runs_todays_time_after_a_two_day_outage() {
    let (due, now) = (parse_time("2027-01-02T06:00:00Z"), parse_time("2027-01-04T06:01:00Z"));
    let firing = parse_utc_cron("0 6 * * *").catch_up(CatchUp::Skip, due, now);
    assert_eq!(firing.run, Some(parse_time("2027-01-04T06:00:00Z")));
    assert_eq!(firing.missed, missed_range("2027-01-02T06:00:00Z", "2027-01-03T06:00:00Z"));
}

#[test]
fn a_thousand_years_of_minutes_leave_one_run_and_one_missed_series() {
    let (due, now) = (parse_time("2027-01-02T00:00:00Z"), parse_time("3027-01-02T00:00:30Z"));
    let skip = parse_utc_cron("* * * * *").catch_up(CatchUp::Skip, due, now);
    assert_eq!(skip.run, Some(parse_time("3027-01-02T00:00:00Z")));
    assert_eq!(skip.missed, missed_range("2027-01-02T00:00:00Z", "3027-01-01T23:59:00Z"));
    let once = parse_utc_cron("* * * * *").catch_up(CatchUp::Once, due, now);
    assert_eq!((once.run, once.next), (Some(due), Some(parse_time("3027-01-02T00:01:00Z"))));
    assert_eq!(once.missed, missed_range("2027-01-02T00:01:00Z", "3027-01-02T00:00:00Z"));
}
