//! A cron in a time zone.

use jiff::tz::TimeZone;

use super::{CronError, expression::Expression, zone};
use crate::model::{DstGap, Timestamp};

#[derive(Clone, Debug)]
pub struct Recurrence {
    expression: Expression,
    zone_name: &'static str,
    zone: TimeZone,
    dst_gap: DstGap,
}

impl Recurrence {
    pub fn new(cron: &str, time_zone: &str, dst_gap: DstGap) -> Result<Self, CronError> {
        let expression = Expression::parse(cron)?;
        let (zone_name, zone) = zone::find_zone(time_zone)?;
        Ok(Self { expression, zone_name, zone, dst_gap })
    }

    /// With single spaces between the fields.
    pub fn cron(&self) -> &str {
        &self.expression.text
    }

    /// In its canonical letter case.
    pub fn time_zone(&self) -> &str {
        self.zone_name
    }

    /// The cron in English words.
    pub fn describe(&self) -> String {
        self.expression.describe()
    }

    /// Such as `Mon 2027-01-04 09:00 +03:00`.
    pub fn format_local(&self, time: Timestamp) -> String {
        to_jiff_timestamp(time.seconds()).map_or_else(
            || time.to_string(),
            |at| at.to_zoned_datetime(self.zone.clone()).strftime("%a %F %R %:z").to_string(),
        )
    }

    /// Whether two due times are ever less than `minutes` apart on the wall clock.
    pub fn repeats_within(&self, minutes: u16) -> bool {
        self.expression.repeats_within(minutes)
    }

    /// The first due time strictly after `time`. `None` past the year 5000.
    ///
    /// Between two transitions the offset is constant, so croner searches the wall clock one
    /// such interval at a time. Its own zone handling drops a run whose gap ends on the next day,
    /// as Greenland's does.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let mut from = time.seconds() + 1;
        loop {
            // A transition at `from` itself is included: its gap may contain a due time.
            let before = to_jiff_timestamp(from - 1)?;
            let offset = i64::from(self.zone.to_offset(before).seconds());
            let wall = self.expression.find_first_from(from + offset)?;
            let due = wall - offset;
            let transition = self.zone.following(before).next();
            let transition = transition
                .map(|transition| (transition.timestamp().as_second(), transition.offset()));
            let due = match transition.filter(|(at, _)| *at <= due) {
                None => due,
                Some((at, new_offset)) => {
                    let wall_after = at + i64::from(new_offset.seconds());
                    let runs_for_gap = wall < wall_after
                        && self.expression.is_fixed_time
                        && self.dst_gap == DstGap::Run;
                    if !runs_for_gap && self.expression.find_first_from(wall_after)? != wall_after {
                        from = at + 1;
                        continue;
                    }
                    at
                }
            };
            if !(self.expression.is_fixed_time && self.is_repeated_time(due)?) {
                return Timestamp::from_millis(due * 1000).ok();
            }
            from = due + 1;
        }
    }

    /// Whether this is the second occurrence of an ambiguous wall-clock time.
    fn is_repeated_time(&self, seconds: i64) -> Option<bool> {
        let at = to_jiff_timestamp(seconds)?;
        Some(self.zone.to_ambiguous_timestamp(self.zone.to_datetime(at)).earlier().ok()? != at)
    }
}

fn to_jiff_timestamp(seconds: i64) -> Option<jiff::Timestamp> {
    jiff::Timestamp::from_second(seconds).ok()
}
