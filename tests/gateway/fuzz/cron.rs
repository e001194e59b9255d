//! The cron allow-list, against a reference parser of the documented grammar.

use chrono::{Datelike, NaiveDate};
use onegate::{
    cron::Recurrence,
    model::{DstGap, Timestamp},
};
use proptest::{prelude::*, sample::select};

use super::{assert_readable, build_seeded_config, mutate};

#[rustfmt::skip]
const SEEDS: &[&str] = &[
    "* * * * *", "0 9 * * 1", "*/15 8-18 * * mon-fri", "5/15 0,12 1-7/2 jan-MAR *", "0 0 29 2 *",
    "0 0 13 * fri-sun", "30 2 31 4,5 *", "0 0 * * 0-7/2", "0 0 * dec sun",
];
#[rustfmt::skip]
const WORDS: &[&str] = &[
    "*", ",", "-", "/", "0", "1", "2", "3", "7", "/1", "/2", "/7", "-7", "-0", ",*", ",7", "sun",
    "-sun", "sun-", "SAT", "wed", "jul", "feb", "L", "W", "#2", "?", "+", "@daily",
];
const MONTHS: &str = "jan feb mar apr may jun jul aug sep oct nov dec";
const WEEKDAYS: &str = "sun mon tue wed thu fri sat";

/// The values that a field stands for, or `None` if the grammar has no such field.
fn expand_field(field: &str, min: u32, max: u32, names: &str) -> Option<Vec<u32>> {
    let number = |text: &str| text.parse().ok().filter(|_| !text.contains('+'));
    let value = |text: &str| {
        let named = names.split_whitespace().position(|name| name.eq_ignore_ascii_case(text));
        named.map(|index| min + index as u32).or(number(text)).filter(|n| (min..=max).contains(n))
    };
    let mut all = Vec::new();
    for item in field.split(',') {
        let (range, step) = item.split_once('/').map_or((item, None), |(a, b)| (a, Some(b)));
        let (from, to) = match range.split_once('-') {
            None if range == "*" => (min, max),
            None if step.is_none() => (value(range)?, value(range)?),
            None => (value(range)?, if names == WEEKDAYS { value(range)?.max(6) } else { max }),
            Some((from, to))
                if to.eq_ignore_ascii_case("sun") && !from.eq_ignore_ascii_case("sun") =>
            {
                (value(from)?, value(to)? + 7)
            }
            Some((from, to)) => (value(from)?, value(to)?),
        };
        let max_step = if names == WEEKDAYS { 7 } else { max - min + 1 };
        let step = step.map_or(Some(1), number).filter(|n| (1..=max_step).contains(n))?;
        all.extend((from <= to).then_some(from..=to)?.step_by(step as usize));
    }
    all.sort();
    all.dedup();
    Some(all)
}

/// The first times in UTC from 2027 on: enough to show every minute, or else every weekday.
fn compute_reference_times(cron: &str) -> Option<Vec<Timestamp>> {
    let [minute, hour, day, month, weekday] = Vec::from_iter(cron.split_whitespace())[..] else {
        return None;
    };
    let (minutes, hours) = (expand_field(minute, 0, 59, "")?, expand_field(hour, 0, 23, "")?);
    let (days, months) = (expand_field(day, 1, 31, "")?, expand_field(month, 1, 12, MONTHS)?);
    let weekdays = expand_field(weekday, 0, 7, WEEKDAYS)?;
    let is_due = |date: &NaiveDate| {
        let by_day = days.contains(&date.day());
        let by_weekday = weekdays.iter().any(|n| n % 7 == date.weekday().num_days_from_sunday());
        let matches_either =
            [day, weekday].iter().all(|field| field.split(',').next() != Some("*"));
        months.contains(&date.month())
            && if matches_either { by_day || by_weekday } else { by_day && by_weekday }
    };
    let dates = NaiveDate::from_ymd_opt(2027, 1, 1)?.iter_days().take(2 * 366).filter(is_due);
    let times_of_day =
        Vec::from_iter(hours.iter().flat_map(|h| minutes.iter().map(move |m| (*h, *m))));
    let times = dates.flat_map(|date| {
        times_of_day
            .iter()
            .map(move |(h, m)| Timestamp(date.and_hms_opt(*h, *m, 0).unwrap().and_utc()))
    });
    Some(times.take(61).collect::<Vec<_>>()).filter(|times| !times.is_empty() && cron.len() <= 512)
}

proptest! {
    #![proptest_config(build_seeded_config(2000))]

    #[test]
    fn a_cron_is_accepted_only_if_it_matches_the_reference_parser(
        cron in mutate::text(select(SEEDS).prop_map(String::from), WORDS),
    ) {
        match (Recurrence::new(&cron, "UTC", DstGap::Skip), compute_reference_times(&cron)) {
            (Err(error), None) => assert_readable(&error.to_string()),
            (Ok(recurrence), Some(times)) => {
                assert_readable(&recurrence.describe().chars().take(999).collect::<String>());
                let mut after: Timestamp = "2026-12-31T23:59:59Z".parse().unwrap();
                for time in times {
                    prop_assert_eq!(recurrence.next_after(after), Some(time));
                    after = time;
                }
            }
            (actual, reference) => prop_assert!(false, "{:?}, but the reference gives {:?}", actual.err(), reference.map(|all| all[0])),
        }
    }
}
