//! The real binary as a child process.

use std::{
    fs::File,
    path::PathBuf,
    process::{ExitStatus, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::{Api, Database, wait_until, with_timeout};

pub const ADMIN_TOKEN: &str = "og_the-tests-operator-token-as-long-as-a-real-one";
pub const SECRET_KEY: &str = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";

/// The binary, or the one in `TESTED_BINARY`, without the caller's `ONEGATE_*` and `OTEL_*` variables.
pub fn build_command(args: &[&str]) -> Command {
    let binary = std::env::var_os("TESTED_BINARY");
    let mut command = Command::new(binary.unwrap_or(env!("CARGO_BIN_EXE_onegate").into()));
    for (name, _) in std::env::vars() {
        if name.starts_with("ONEGATE_") || name.starts_with("OTEL_") || name == "DATABASE_URL" {
            command.env_remove(name);
        }
    }
    command.args(args).stdin(Stdio::null()).kill_on_drop(true);
    command
}

/// `serve` or `dev` on free ports. The settings are environment variables, so that flags can override them.
pub fn build_gateway_command(mode: &str, database: &Database) -> Command {
    let mut command = build_command(&[mode]);
    command.envs([
        ("ONEGATE_DATABASE_URL", database.url.as_str()),
        ("ONEGATE_API_ADDR", "127.0.0.1:0"),
        ("ONEGATE_EDGE_ADDR", "127.0.0.1:0"),
        ("ONEGATE_APP_NETWORKS", "127.0.0.0/8"),
        ("ONEGATE_ADMIN_TOKEN", ADMIN_TOKEN),
        ("ONEGATE_SECRET_KEY", SECRET_KEY),
    ]);
    command
        .envs(database.lease.map(|lease| ("ONEGATE_LEASE_SECONDS", lease.as_secs().to_string())));
    command
}

/// Wraps `command` in a shell that lowers the soft and hard limits on open files to `limit`.
pub fn limit_open_files(command: &Command, limit: u32) -> Command {
    let (command, mut shell) = (command.as_std(), Command::new("sh"));
    shell.args(["-c", &format!(r#"ulimit -n {limit} && exec "$0" "$@""#)]);
    shell.arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    shell.stdin(Stdio::null()).kill_on_drop(true);
    shell
}

/// Asserts that `command` exits with status 1 and one line on stderr, and returns that line.
pub async fn expect_startup_error(command: &mut Command) -> String {
    let directory = tempfile::tempdir().unwrap();
    let output = with_timeout(command.current_dir(&directory).output()).await.unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    let actual = (output.status.code(), stderr.lines().count(), output.stdout.len());
    assert_eq!(actual, (Some(1), 1, 0), "{stderr}");
    stderr
}

/// A gateway process. Dropping it kills the process, and prints its output if the test is failing.
pub struct Gateway {
    /// Authenticated with the operator's token.
    pub api: Api,
    pub edge_url: String,
    child: Child,
    directory: TempDir,
}

impl Gateway {
    /// Runs `onegate dev`, whose clock the test can move.
    pub async fn start_dev(database: &Database) -> Self {
        Self::start(&mut build_gateway_command("dev", database)).await
    }

    pub async fn start_serve(database: &Database) -> Self {
        Self::start(&mut build_gateway_command("serve", database)).await
    }

    /// Runs the command in a temporary directory, and waits until it is ready.
    pub async fn start(command: &mut Command) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let output = File::create(directory.path().join("output")).unwrap();
        command.current_dir(&directory).stdout(output.try_clone().unwrap()).stderr(output);
        let (child, api) = (command.spawn().unwrap(), Api::new("", ADMIN_TOKEN));
        let mut gateway = Self { api, edge_url: String::new(), child, directory };
        wait_until("the gateway is ready", async || {
            assert!(gateway.child.try_wait().unwrap().is_none(), "the gateway did not start");
            gateway.read_output().contains(" is ready\n").then_some(())
        })
        .await;
        gateway.api.url = gateway.find_output_line("API ");
        gateway.edge_url = gateway.find_output_line("edge ");
        gateway
    }

    /// Standard output and the log.
    pub fn read_output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.resolve_path("output")).unwrap()).into()
    }

    /// The rest of the first line of output that starts with `prefix`.
    pub fn find_output_line(&self, prefix: &str) -> String {
        let output = self.read_output();
        output.lines().find_map(|line| line.strip_prefix(prefix)).expect(prefix).trim().into()
    }

    /// Resolves `name` against the working directory.
    pub fn resolve_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn send_signal(&self, signal: Signal) {
        let pid = Pid::from_raw(self.child.id().unwrap() as i32).unwrap();
        kill_process(pid, signal).unwrap();
    }

    pub async fn wait_for_exit(&mut self) -> ExitStatus {
        with_timeout(self.child.wait()).await.unwrap()
    }

    /// SIGTERM, after which it must exit cleanly.
    pub async fn stop(&mut self) {
        self.send_signal(Signal::TERM);
        assert!(self.wait_for_exit().await.success());
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        self.child.kill().await.unwrap();
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let output = self.read_output();
            let lines: Vec<_> = output.lines().collect();
            eprintln!("gateway output:\n{}", lines[lines.len().saturating_sub(40)..].join("\n"));
        }
    }
}
