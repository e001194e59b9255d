//! `onegate clock`.

use std::time::Duration;

use clap::{Args, Subcommand};

use crate::{
    api::Now,
    cli::client::{CliResult, Client, Exit, Route, input, output::format_time, progress},
    control::dev_clock::{ClockInput, ClockMode},
    model::Timestamp,
};

const EXAMPLES: &str = "Examples:
  onegate clock
  onegate clock advance 7d
  onegate clock set 2030-01-01T09:00:00+03:00 --mode jump

The clock moves forward only, keeps running from there, and keeps its offset across restarts.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct ClockArgs {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// The gateway's time (the default)
    Show,
    /// Advance the clock by a duration
    Advance {
        /// Such as 90s, 15m, 1h30m, 7d or 2w
        #[arg(value_parser = input::parse_duration)]
        duration: Duration,
        #[command(flatten)]
        options: MoveOptions,
    },
    /// Advance the clock to a time
    Set {
        /// RFC 3339 with an offset, or epoch milliseconds
        time: Timestamp,
        #[command(flatten)]
        options: MoveOptions,
    },
}

#[derive(Args)]
struct MoveOptions {
    /// What happens to the work that becomes due in between
    #[arg(long, value_enum, default_value_t)]
    mode: ClockMode,
}

pub fn run(args: ClockArgs, client: &Client) -> CliResult {
    let route = Route::new(["dev", "clock"]);
    let move_clock = |input: ClockInput| {
        let read_time = || format_time(client.get::<Now>(&route).ok().map(|clock| clock.now));
        let send = || client.post::<Now>(&route, &input);
        progress::with_spinner(|| format!("Running jobs; it is {}", read_time()), send)
    };
    let clock = match args.action.unwrap_or(Action::Show) {
        Action::Show => client.get::<Now>(&route),
        Action::Advance { duration, options } => move_clock(ClockInput {
            to: None,
            advance_seconds: Some(duration.as_secs_f64()),
            mode: options.mode,
        }),
        Action::Set { time, options } => {
            move_clock(ClockInput { to: Some(time), advance_seconds: None, mode: options.mode })
        }
    }
    .map_err(|error| {
        error.with_hint_if(Exit::NotFound, "only `onegate dev` has a movable clock")
    })?;
    client.print_result(&clock, format_time(clock.now))
}
