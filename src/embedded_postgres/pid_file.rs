//! Postgres's `postmaster.pid`, which it fills in line by line as it starts.

use std::path::Path;

use super::socket_dir;

const PID: usize = 0;
const SOCKET_DIR: usize = 4;
const TCP_ADDRESS: usize = 5;
const STATUS: usize = 7;

#[derive(Debug)]
pub(super) struct PidFile(String);

impl PidFile {
    pub fn read(path: &Path) -> Option<Self> {
        std::fs::read_to_string(path).ok().map(Self)
    }

    /// Zero until Postgres has written it.
    pub fn pid(&self) -> u32 {
        self.line(PID).and_then(|pid| pid.parse().ok()).unwrap_or(0)
    }

    pub fn socket_dir(&self) -> Option<&Path> {
        self.line(SOCKET_DIR).map(Path::new)
    }

    pub fn is_ready_in(&self, socket_dir: &Path) -> bool {
        self.socket_dir() == Some(socket_dir) && self.line(STATUS) == Some("ready")
    }

    /// Whether the server listens where ours never do, as one that someone started with `pg_ctl` would.
    pub fn is_foreign(&self) -> bool {
        self.line(TCP_ADDRESS).is_some()
            || self.socket_dir().is_some_and(|dir| !socket_dir::has_onegate_prefix(dir))
    }

    fn line(&self, index: usize) -> Option<&str> {
        self.0.lines().nth(index).map(str::trim).filter(|line| !line.is_empty())
    }
}
