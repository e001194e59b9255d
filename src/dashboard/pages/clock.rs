//! The movable clock of `onegate dev`.

use super::prelude::*;
use crate::control::dev_clock::ClockInput;

pub fn build_routes() -> Router {
    Router::new().route("/clock", get(show_clock).post(move_clock))
}

#[derive(Template)]
#[template(path = "clock.html")]
struct ClockPage {
    context: PageContext,
}

async fn show_clock(context: PageContext) -> PageResult {
    render_page(ClockPage { context })
}

async fn move_clock(context: PageContext, form: FormFields) -> PageResult {
    // A button that advances the clock sends the time field too.
    let advance_seconds = form.get("seconds").parse().ok();
    let to = form.parse_time("to")?.filter(|_| advance_seconds.is_none());
    if to.is_none() && advance_seconds.is_none() {
        return Err(PageError::malformed("pick a time to move the clock to"));
    }
    let input =
        ClockInput { to, advance_seconds, mode: form.parse_enum("mode")?.unwrap_or_default() };
    let now = context.control.dev_clock.move_clock(&context.caller, input).await?;
    redirect_with_notice(
        &links::build_url("/clock", &[]),
        &format!("Moved the clock to {}.", format_utc(&now)),
    )
}
