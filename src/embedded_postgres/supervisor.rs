//! Runs `supervisor.sh`, the small child that ties the server's lifetime to this process by a pipe.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Stdio};

use tokio::sync::watch;

use super::account::Account;
use super::data_directory::DataDirectory;
use super::error::{Error, to_io_error};
use super::{DATABASE, PORT, SUPERUSER};

const SHELL: &str = "/bin/sh";
const LOG_TAIL_BYTES: u64 = 4096;
const LOG_TAIL_LINES: usize = 4;

#[derive(Debug)]
pub(super) struct Supervisor {
    /// Never written to. Closing it stops the server.
    shutdown_pipe: Option<ChildStdin>,
    /// The end of the log, once the supervisor has exited.
    exit_message: watch::Receiver<Option<String>>,
}

impl Supervisor {
    pub fn spawn(
        directory: &DataDirectory,
        home: File,
        bin_dir: &Path,
        socket_dir: &Path,
        account: Account,
    ) -> Result<Self, Error> {
        let log = directory.rotate_log()?;
        let spawn = || {
            let mut child = account
                .command(SHELL)
                // Through the environment, so that `ps` shows one short line.
                .env("SCRIPT", include_str!("supervisor.sh"))
                .args(["-c", r#"eval "$SCRIPT""#, "onegate-postgres"])
                .args([bin_dir, &get_home_path_for_server(directory), socket_dir])
                .args([&PORT.to_string(), SUPERUSER, DATABASE])
                .env("SETTINGS", include_str!("settings.conf"))
                .stdin(Stdio::piped())
                .stdout(home)
                .stderr(log.try_clone()?)
                // A terminal's Ctrl-C must not reach it: the gateway needs its database during shutdown.
                .process_group(0)
                .spawn()?;
            let shutdown_pipe = child.stdin.take();
            let (sender, exit_message) = watch::channel(None);
            // A thread, because a task would end with the runtime.
            std::thread::Builder::new()
                .name("postgres-wait".to_owned())
                .spawn(move || sender.send_replace(Some(wait_and_describe(child, &log))))?;
            Ok(Self { shutdown_pipe, exit_message })
        };
        spawn().map_err(to_io_error("run", Path::new(SHELL)))
    }

    /// Resolves when the server has exited, with the end of its log.
    pub async fn wait_for_exit(&self) -> String {
        let mut exit_message = self.exit_message.clone();
        exit_message
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|message| message.clone())
            .unwrap_or_default()
    }

    pub async fn stop(mut self) {
        drop(self.shutdown_pipe.take());
        self.wait_for_exit().await;
    }
}

/// On Linux the server reaches its home through the descriptor that it inherits. That works under
/// a parent that its user may not enter, and past Postgres's limit of 1,024 bytes for a path.
fn get_home_path_for_server(directory: &DataDirectory) -> PathBuf {
    if cfg!(target_os = "linux") { "/proc/self/fd/9".into() } else { directory.server_home() }
}

fn wait_and_describe(mut child: Child, log: &File) -> String {
    let mut describe = || io::Result::Ok(format!("{}\n{}", child.wait()?, read_log_tail(log)?));
    describe().unwrap_or_else(|error| format!("its log cannot be read: {error}"))
}

/// Reads through the open file, since a temporary server's log has no name by now.
fn read_log_tail(log: &File) -> io::Result<String> {
    let length = log.metadata()?.len();
    let start = length.saturating_sub(LOG_TAIL_BYTES);
    let mut bytes = vec![0; (length - start) as usize];
    log.read_exact_at(&mut bytes, start)?;
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.lines().collect();
    Ok(lines[lines.len().saturating_sub(LOG_TAIL_LINES)..].join("\n"))
}
