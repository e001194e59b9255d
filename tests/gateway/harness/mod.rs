//! Shared fixtures of the black-box tests: a database, gateway processes, an app and a client.

// Each test uses only a part of it.
#![allow(dead_code)]

mod app;
mod client;
mod context;
mod database;
mod gateway;

use std::time::{Duration, Instant};

pub use app::*;
pub use client::*;
pub use context::*;
pub use database::*;
pub use gateway::*;

/// Long, because only a test that has already failed reaches it.
const TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Awaits `future`, and panics after `TIMEOUT`.
pub async fn with_timeout<T>(future: impl Future<Output = T>) -> T {
    let result = tokio::time::timeout(TIMEOUT, future).await;
    result.unwrap_or_else(|_| panic!("timed out after {TIMEOUT:?}"))
}

/// Calls `poll` until it returns `Some`, and panics with `condition` after `TIMEOUT`.
pub async fn wait_until<T>(condition: &str, mut poll: impl AsyncFnMut() -> Option<T>) -> T {
    let started_at = Instant::now();
    loop {
        if let Some(value) = poll().await {
            return value;
        }
        let elapsed = started_at.elapsed();
        assert!(elapsed < TIMEOUT, "timed out after {TIMEOUT:?} waiting until {condition}");
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
