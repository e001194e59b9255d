//! Compares due times with a minute-by-minute scan that uses neither croner nor jiff.

use std::{iter, ops::RangeInclusive, time::Duration};

use chrono::{DateTime, Datelike, NaiveDateTime, Offset, TimeDelta, Timelike, Utc};
use chrono_tz::Tz;
use proptest::{prelude::*, sample, test_runner::RngSeed};

use super::{Firing, Missed, Recurrence};
use crate::model::{CatchUp, DstGap, Timestamp};

/// Zones whose rules for 2023 to 2028 are the same in both sets of data. Their clocks change at
/// midnight, across midnight, by half an hour, by two hours and at a quarter to the hour.
const ZONES: [Tz; 9] = [
    Tz::Europe__Budapest,
    Tz::Europe__London,
    Tz::America__New_York,
    Tz::America__Santiago,
    Tz::Atlantic__Azores,
    Tz::America__Nuuk,
    Tz::Australia__Lord_Howe,
    Tz::Antarctica__Troll,
    Tz::Pacific__Chatham,
];
const MINUTE: TimeDelta = TimeDelta::minutes(1);

#[derive(Clone, Debug)]
struct Field {
    text: String,
    values: Vec<u32>,
}

#[derive(Clone, Debug)]
struct Case {
    fields: [Field; 5],
    zone: Tz,
    dst_gap: DstGap,
    start: DateTime<Utc>,
}

/// `likely` is where single values and ranges are drawn from.
fn field_strategy(
    all: RangeInclusive<u32>,
    likely: Vec<u32>,
    wildcard_weight: u32,
) -> impl Strategy<Value = Field> {
    let (min, max) = all.into_inner();
    let value = || sample::select(likely.clone());
    let item = (value(), value(), 1..=max / 2, 0..10).prop_map(move |(a, b, step, form)| {
        let (low, high) = (a.min(b), a.max(b));
        let (text, range, step) = match form {
            0 => (format!("*/{step}"), min..=max, step),
            1 => (format!("{low}-{high}/{step}"), low..=high, step),
            2 | 3 => (format!("{low}-{high}"), low..=high, 1),
            _ => (a.to_string(), a..=a, 1),
        };
        Field { text, values: range.step_by(step as usize).collect() }
    });
    let list = prop::collection::vec(item, 1..3).prop_map(|items| Field {
        text: items.iter().map(|item| item.text.as_str()).collect::<Vec<_>>().join(","),
        values: items.into_iter().flat_map(|item| item.values).collect(),
    });
    prop_oneof![wildcard_weight => Just(Field { text: "*".into(), values: (min..=max).collect() }), 5 => list]
}

/// A schedule, and a start in the two days before one of its zone's clock changes.
fn case_strategy() -> impl Strategy<Value = Case> {
    let fields = (
        field_strategy(0..=59, vec![0, 1, 15, 29, 30, 44, 45, 59], 1),
        field_strategy(0..=23, vec![0, 1, 2, 3, 23], 1),
        field_strategy(1..=31, (1..=31).collect(), 15),
        field_strategy(1..=12, vec![3, 10], 30),
        field_strategy(0..=7, (0..=7).collect(), 10),
    );
    let dst_gap = sample::select(vec![DstGap::Skip, DstGap::Run]);
    (fields, sample::select(&ZONES[..]), dst_gap, 0..5 * 365_i64, 0..24 * 60_i64).prop_map(
        |(fields, zone, dst_gap, day, minutes)| {
            let offset = |time: DateTime<Utc>| time.with_timezone(&zone).offset().fix();
            let epoch: DateTime<Utc> = "2023-01-01T00:00:00Z".parse().unwrap();
            let mut days = (day..).map(|day| epoch + TimeDelta::days(day));
            let day_before =
                days.find(|day| offset(*day) != offset(*day + TimeDelta::days(1))).unwrap();
            Case {
                fields: fields.into(),
                zone,
                dst_gap,
                start: day_before - TimeDelta::minutes(minutes),
            }
        },
    )
}

impl Case {
    fn recurrence(&self) -> Recurrence {
        let cron = self.fields.each_ref().map(|field| field.text.as_str()).join(" ");
        Recurrence::new(&cron, self.zone.name(), self.dst_gap).unwrap()
    }

    fn end(&self) -> DateTime<Utc> {
        self.start + TimeDelta::days(3)
    }

    fn matches(&self, wall: NaiveDateTime) -> bool {
        let [minute, hour, day, month, weekday] = &self.fields;
        let on_day = day.values.contains(&wall.day());
        let on_weekday =
            weekday.values.iter().any(|value| value % 7 == wall.weekday().num_days_from_sunday());
        let is_either = day.text != "*" && weekday.text != "*";
        minute.values.contains(&wall.minute())
            && hour.values.contains(&wall.hour())
            && month.values.contains(&wall.month())
            && if is_either { on_day || on_weekday } else { on_day && on_weekday }
    }

    fn scan(&self) -> Vec<Timestamp> {
        let wall = |time: DateTime<Utc>| time.with_timezone(&self.zone).naive_local();
        let is_fixed = self.fields[..2].iter().all(|field| !field.text.contains(['*', '/']));
        let mut latest_wall_time = wall(self.start);
        let minutes = iter::successors(Some(self.start + MINUTE), |time| Some(*time + MINUTE));
        let due = minutes.take_while(|time| *time <= self.end()).filter(|time| {
            let now = wall(*time);
            let mut newly_passed =
                iter::successors(Some(latest_wall_time + MINUTE), |wall| Some(*wall + MINUTE))
                    .take_while(|wall| *wall <= now);
            latest_wall_time = latest_wall_time.max(now);
            match self.dst_gap {
                _ if !is_fixed => self.matches(now),
                DstGap::Skip => newly_passed.last().is_some_and(|wall| self.matches(wall)),
                DstGap::Run => newly_passed.any(|wall| self.matches(wall)),
            }
        });
        due.map(Timestamp).collect()
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(2027),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn next_times_agree_with_the_scan_from_any_start(case in case_strategy()) {
        let (recurrence, expected) = (case.recurrence(), case.scan());
        let (start, end) = (Timestamp(case.start), Timestamp(case.end()));
        let between = (0..200).map(|step| start + Duration::from_secs(step * 1021));
        for from in between.chain(expected.iter().copied()) {
            let next = expected.get(expected.partition_point(|time| *time <= from)).copied();
            let found = recurrence.next_after(from).filter(|time| *time <= end);
            prop_assert_eq!(found, next, "after {}", from);
        }
    }

    #[test]
    fn catching_up_accounts_for_every_scanned_time(
        case in case_strategy(),
        (first, last) in any::<(sample::Index, sample::Index)>(),
        seconds_late in prop_oneof![0..600_u64, 299..302_u64, 0..86_400_u64],
    ) {
        let (recurrence, times) = (case.recurrence(), case.scan());
        prop_assume!(!times.is_empty());
        let times = &times[first.index(times.len())..];
        let now = (*last.get(times) + Duration::from_secs(seconds_late)).min(Timestamp(case.end()));
        let due = &times[..times.partition_point(|time| *time <= now)];
        let firing = |run, missed: &[Timestamp]| Firing {
            run,
            missed: missed.first().zip(missed.last()).map(|(&first, &last)| Missed { first, last }),
            next: recurrence.next_after(now),
        };

        let once = firing(Some(due[0]), &due[1..]);
        prop_assert_eq!(recurrence.catch_up(CatchUp::Once, due[0], now), once);
        let (newest, older) = due.split_last().unwrap();
        let is_fresh = now.since(*newest).as_secs() <= 300;
        let skip = if is_fresh { firing(Some(*newest), older) } else { firing(None, due) };
        prop_assert_eq!(recurrence.catch_up(CatchUp::Skip, due[0], now), skip);
    }
}
