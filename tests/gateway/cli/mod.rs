//! The command line.

mod admin;
mod connection;
mod deploy;
mod dev;
mod init;
mod jobs;
mod offline;
mod schedules;
mod shell;
