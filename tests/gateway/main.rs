//! Tests through the real binary, real sockets and a real Postgres.

// Tells clippy that helper functions are test code too.
#![cfg(test)]

mod access;
mod cli;
mod cluster;
mod dashboard;
mod database_role;
mod edge;
mod embedded_postgres;
mod fuzz;
mod harness;
mod isolation;
mod jobs;
mod layering;
mod schedules;
mod telemetry;
mod upgrade;
