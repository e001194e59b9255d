//! The dashboard, over HTTP. `tests/browser` drives it in Chromium.

mod changes;
mod charts;
mod guards;
mod lists;
mod roles;
mod sign_in;
mod support;
