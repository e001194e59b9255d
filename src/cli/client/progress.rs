//! Progress indicators. They are drawn on standard error, and only if that is a terminal.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// No spinner is drawn for work that finishes within one interval.
const REDRAW_INTERVAL: Duration = Duration::from_millis(200);

pub fn with_spinner<T>(describe: impl Fn() -> String + Send, work: impl FnOnce() -> T) -> T {
    let spinner = apply_style(ProgressBar::new_spinner(), "{spinner} {wide_msg} {elapsed}");
    if spinner.is_hidden() {
        return work();
    }
    thread::scope(|scope| {
        let (_sender, receiver) = mpsc::channel::<()>();
        scope.spawn(move || {
            while receiver.recv_timeout(REDRAW_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                spinner.set_message(describe());
                spinner.tick();
            }
        });
        work()
    })
}

pub fn create_bar(total: usize) -> ProgressBar {
    apply_style(ProgressBar::new(total as u64), "{wide_bar} {human_pos} of {human_len}, {eta} left")
}

fn apply_style(bar: ProgressBar, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| bar.style());
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}
