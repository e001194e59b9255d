//! onegate keeps schedules and queues in Postgres and delivers them to apps as signed requests.
//!
//! The modules form layers, and imports point down only; `docs/architecture.md` has the map.
//! This library exists for the binary and its tests, and is not a stable interface.

// Wiring
pub mod cli;
pub mod config;
pub mod demo;
pub mod embedded_postgres;
pub mod server;

// Interfaces
pub mod api;
pub mod dashboard;
pub mod edge;

// Operations
pub mod catalog;
pub mod control;
pub mod engine;

// Infrastructure
pub mod db;
pub mod net;
pub mod telemetry;

// Core: no I/O
pub mod clock;
pub mod cron;
pub mod fairness;
pub mod manifest;
pub mod model;
pub mod protocol;
