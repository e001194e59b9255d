//! Threads other than the main one, which runs the API and the database's connections.

use std::{future::pending, io, num::NonZero, thread};

use tokio::runtime::{Builder, Handle};

pub fn count_cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// A runtime with at least one thread, which lasts as long as the process.
pub fn spawn_runtime(name: &str, threads: usize) -> io::Result<Handle> {
    if threads > 1 {
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.thread_name(name).worker_threads(threads).enable_all().build()?;
        return Ok(Box::leak(Box::new(runtime)).handle().clone());
    }
    // A single worker would pay for work stealing, about a tenth of the edge's rate.
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    thread::Builder::new().name(name.into()).spawn(move || runtime.block_on(pending::<()>()))?;
    Ok(handle)
}
