//! `onegate cron`

use std::iter;

use clap::Args;
use serde_json::json;

use super::terminal;
use crate::{
    cron::Recurrence,
    manifest::DEFAULT_TIME_ZONE,
    model::{DstGap, Timestamp},
};

const EXAMPLES: &str = "Examples:
  onegate cron '0 9 * * mon-fri' --time-zone Europe/Berlin
  onegate cron '30 2 * * *' --time-zone America/New_York --from 2027-03-13T00:00:00Z --dst-gap run
  onegate cron '*/15 * * * *' --count 10 --json";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct CronArgs {
    /// Minute, hour, day of month, month and day of week, in one pair of quotes
    #[arg(value_name = "EXPR", allow_hyphen_values = true)]
    expression: String,
    /// An IANA name
    #[arg(long, value_name = "ZONE", env = "ONEGATE_DEFAULT_TIME_ZONE")]
    #[arg(default_value = DEFAULT_TIME_ZONE)]
    time_zone: String,
    /// List the times after this one, in RFC 3339 or epoch milliseconds [default: now]
    #[arg(long, value_name = "TIME")]
    from: Option<Timestamp>,
    /// How many times to list
    #[arg(long, value_name = "N", default_value_t = 5)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100_000))]
    count: u32,
    /// What happens to a fixed time that falls in a daylight saving gap
    #[arg(long, value_name = "POLICY", value_enum, default_value_t)]
    dst_gap: DstGap,
    /// Print {"description", "timeZone", "next"}
    #[arg(long)]
    json: bool,
}

pub fn run(args: &CronArgs) -> anyhow::Result<()> {
    let recurrence = Recurrence::new(&args.expression, &args.time_zone, args.dst_gap)?;
    let first = recurrence.next_after(args.from.unwrap_or_else(Timestamp::real_now));
    let times = iter::successors(first, |time| recurrence.next_after(*time));
    let times: Vec<Timestamp> = times.take(args.count as usize).collect();
    let (description, zone) = (recurrence.describe(), recurrence.time_zone());
    if args.json {
        let document = json!({ "description": description, "timeZone": zone, "next": times });
        return Ok(terminal::print_json(&document)?);
    }
    terminal::print(format_args!("{description} ({zone})"))?;
    for time in times {
        terminal::print(format_args!("  {}   {time}", recurrence.format_local(time)))?;
    }
    Ok(())
}
