//! Upgrading a database that an earlier release wrote. `v0.1.0/generate.ts` produces the input.

mod fixture;
mod functions;
mod jobs;
mod schema;
mod stored_data;
