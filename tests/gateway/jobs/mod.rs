//! Enqueueing, delivery, responses and history.

mod cancel;
mod connections;
mod demo;
mod effects;
mod enqueue;
mod history;
mod keys;
mod listing;
mod outcomes;
mod plans;
mod request;
mod responses;
mod sql;
mod states;
mod support;
