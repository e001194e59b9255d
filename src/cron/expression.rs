//! The five-field cron syntax, matched against wall-clock times without a zone.
//!
//! croner also accepts Quartz's extensions, and its errors name no field, so the text is checked
//! here before croner sees it.

use chrono::{DateTime, Days, NaiveDate, NaiveTime};
use croner::{Cron, parser::CronParser};

use super::CronError;
use crate::model::quote_text;

/// In bytes. Enough to list every value of every field.
pub const MAX_CRON_BYTES: usize = 512;

const EXPECTED_FIELDS: &str = "five fields: minute, hour, day of month, month, day of week";
const MINUTES_PER_DAY: u16 = 24 * 60;

struct Field {
    label: &'static str,
    min: u32,
    max: u32,
    max_step: u32,
    /// The names of the values from `min` upwards.
    names: &'static [&'static str],
}

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const FIELDS: [Field; 5] = [
    Field { label: "minute", min: 0, max: 59, max_step: 60, names: &[] },
    Field { label: "hour", min: 0, max: 23, max_step: 24, names: &[] },
    Field { label: "day of month", min: 1, max: 31, max_step: 31, names: &[] },
    Field { label: "month", min: 1, max: 12, max_step: 12, names: &MONTHS },
    Field { label: "day of week", min: 0, max: 7, max_step: 7, names: &WEEKDAYS },
];

/// Validates a cron without a time zone, and returns it with single spaces between its fields.
pub fn check_expression(cron: &str) -> Result<String, CronError> {
    Expression::parse(cron).map(|expression| expression.text)
}

#[derive(Clone, Debug)]
pub(super) struct Expression {
    pub text: String,
    /// Neither `*` nor a step occurs in the minute or the hour field.
    pub is_fixed_time: bool,
    cron: Cron,
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self, CronError> {
        let fields = validate_fields(text).map_err(CronError::Expression)?;
        let text = fields.join(" ");
        // Sloppy ranges are what croner calls `5/15`.
        let cron = CronParser::builder().sloppy_ranges(true).build().parse(&text);
        let cron = cron.map_err(|error| CronError::Expression(error.to_string()))?;
        if !has_valid_date(&cron) {
            let cause = format!("day {} does not exist in month {}", fields[2], fields[3]);
            return Err(CronError::Expression(cause));
        }
        let is_fixed_time = !fields[..2].iter().any(|field| field.contains(['*', '/']));
        Ok(Self { text, is_fixed_time, cron })
    }

    pub fn describe(&self) -> String {
        // croner writes "At every 15 minutes, of hour 8-18."
        let description = self.cron.describe();
        description.trim_end_matches('.').replace("At every", "Every").replace(", of ", " of ")
    }

    /// The first match at or after `wall`. Both are wall-clock times, in epoch seconds.
    pub fn find_first_from(&self, wall: i64) -> Option<i64> {
        let start = DateTime::from_timestamp(wall, 0)?;
        Some(self.cron.find_next_occurrence(&start, true).ok()?.timestamp())
    }

    pub fn repeats_within(&self, minutes: u16) -> bool {
        let (hours, minute_values) =
            (self.cron.pattern.hours.values(), self.cron.pattern.minutes.values());
        let times: Vec<u16> = hours
            .iter()
            .flat_map(|hour| minute_values.iter().map(move |minute| hour * 60 + minute))
            .collect();
        let (Some(&first), Some(&last)) = (times.first(), times.last()) else { return false };
        times.windows(2).any(|pair| pair[1] - pair[0] < minutes)
            || (first + MINUTES_PER_DAY - last < minutes && self.matches_consecutive_days(first))
    }

    fn matches_consecutive_days(&self, minute_of_day: u16) -> bool {
        let time = NaiveTime::MIN + chrono::TimeDelta::minutes(minute_of_day.into());
        let matches = |day: NaiveDate| self.cron.is_time_matching(&day.and_time(time).and_utc());
        // Dates and weekdays pair up in every possible way within 28 years.
        let mut days = NaiveDate::default().iter_days().take(28 * 366);
        days.any(|day| matches(day) == Ok(true) && matches(day + Days::new(1)) == Ok(true))
    }
}

/// croner would search thousands of years to learn that February has no 30th.
fn has_valid_date(cron: &Cron) -> bool {
    const LEAP_YEAR: i32 = 2000;
    let pattern = &cron.pattern;
    let first_day = pattern.days.values().first().copied().unwrap_or(1);
    let has_that_day =
        |month: u16| NaiveDate::from_ymd_opt(LEAP_YEAR, month.into(), first_day.into()).is_some();
    !pattern.is_dow_wildcard() || pattern.months.values().into_iter().any(has_that_day)
}

fn validate_fields(text: &str) -> Result<[&str; 5], String> {
    if text.len() > MAX_CRON_BYTES {
        return Err(format!("a cron may be at most {MAX_CRON_BYTES} characters long"));
    }
    let fields: Vec<&str> = text.split_whitespace().collect();
    let fields: [&str; 5] =
        fields.as_slice().try_into().map_err(|_| describe_field_count_error(&fields))?;
    for (field, text) in FIELDS.iter().zip(fields) {
        let checked = text.split(',').try_for_each(|item| field.check_item(item));
        checked.map_err(|cause| format!("in the {} field, {cause}", field.label))?;
    }
    Ok(fields)
}

fn describe_field_count_error(fields: &[&str]) -> String {
    match fields {
        [first, ..] if first.starts_with('@') => {
            let equivalent = match first.to_ascii_lowercase().as_str() {
                "@hourly" => "0 * * * *",
                "@weekly" => "0 0 * * 0",
                "@monthly" => "0 0 1 * *",
                "@yearly" | "@annually" => "0 0 1 1 *",
                _ => "0 0 * * *",
            };
            format!(
                "{} is not supported; write five fields, such as {equivalent:?}",
                quote_text(first)
            )
        }
        [first, ..] if first.contains('=') => {
            format!("{} is not a cron field; give the time zone separately", quote_text(first))
        }
        _ if matches!(fields.len(), 6 | 7) && !fields.iter().any(|field| field.ends_with(',')) => {
            format!(
                "found {} fields, as in a Quartz expression; omit the seconds and the year, \
                 and write {EXPECTED_FIELDS} (0 is Sunday)",
                fields.len()
            )
        }
        _ => {
            format!("expected {EXPECTED_FIELDS}, with no spaces inside one; found {}", fields.len())
        }
    }
}

impl Field {
    fn check_item(&self, item: &str) -> Result<(), String> {
        let (range, step) = item.split_once('/').map_or((item, None), |(a, b)| (a, Some(b)));
        match range.split_once('-') {
            None if range == "*" => {}
            None => drop(self.parse_value(range)?),
            Some((from, to)) => {
                let (start, end) = (self.parse_value(from)?, self.parse_value(to)?);
                // As the end of a range, Sunday is 7.
                if start > end && !to.eq_ignore_ascii_case("sun") {
                    return Err(format!(
                        "the range {range} runs backwards; write {start}-{},{}-{end}",
                        self.max, self.min
                    ));
                }
            }
        }
        match step {
            Some(step) if !parse_number(step).is_some_and(|n| (1..=self.max_step).contains(&n)) => {
                Err(format!("the step {} is not from 1 to {}", quote_text(step), self.max_step))
            }
            _ => Ok(()),
        }
    }

    fn parse_value(&self, text: &str) -> Result<u32, String> {
        let named = (self.min..).zip(self.names).find(|(_, name)| name.eq_ignore_ascii_case(text));
        let value = named.map(|(value, _)| value).or_else(|| parse_number(text));
        value
            .filter(|value| (self.min..=self.max).contains(value))
            .ok_or_else(|| self.describe_invalid_value(text))
    }

    fn describe_invalid_value(&self, text: &str) -> String {
        let letters = text.trim_start_matches(|c: char| c.is_ascii_digit()).to_ascii_uppercase();
        let (shown, min, max) = (quote_text(text), self.min, self.max);
        match self.names {
            _ if text.is_empty() => "a value is missing beside a comma, hyphen or slash".to_owned(),
            _ if text == "?" => {
                "\"?\" is Quartz syntax, which is not supported; write *".to_owned()
            }
            _ if text.contains('#') || matches!(letters.as_str(), "L" | "W" | "LW") => {
                format!("{shown} is Quartz syntax; L, W and # are not supported")
            }
            [first, .., last] => {
                format!(
                    "{shown} is not a number from {min} to {max} or a name from {first} to {last}"
                )
            }
            _ => format!("{shown} is not a number from {min} to {max}"),
        }
    }
}

/// Digits only: `str::parse` would also accept a sign.
fn parse_number(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}
