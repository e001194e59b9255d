//! A working directory and environment variables for running CLI commands.

use std::{path::PathBuf, process::Stdio};

use serde_json::Value;
use tempfile::TempDir;
use tokio::{io::AsyncWriteExt, process::Command};

use crate::harness::{Api, build_command, with_timeout};

pub struct Shell {
    directory: TempDir,
    pub variables: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct CommandOutput {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Shell {
    pub fn new() -> Self {
        Self { directory: tempfile::tempdir().unwrap(), variables: Vec::new() }
    }

    pub fn connect(api: &Api) -> Self {
        let variables = [("ONEGATE_URL", &api.url), ("ONEGATE_TOKEN", &api.token)];
        Self {
            variables: variables.map(|(name, value)| (name, value.clone())).into(),
            ..Self::new()
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Writes atomically, so that a file watcher never reads a partial file.
    pub fn write(&self, name: &str, content: impl ToString) {
        std::fs::write(self.path("draft"), content.to_string()).unwrap();
        std::fs::rename(self.path("draft"), self.path(name)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Splits the line at spaces, except between single quotes.
    pub fn command(&self, line: &str) -> Command {
        let words = line.split('\'').enumerate().flat_map(|(index, part)| match index % 2 {
            0 => part.split_whitespace().collect(),
            _ => vec![part],
        });
        let mut command = build_command(&words.collect::<Vec<_>>());
        command.current_dir(&self.directory).envs(self.variables.clone());
        command
    }

    pub async fn run(&self, line: &str) -> CommandOutput {
        self.run_with_stdin(b"", line).await
    }

    pub async fn run_with_stdin(&self, input: &[u8], line: &str) -> CommandOutput {
        let mut command = self.command(line);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).await.unwrap();
        let output = with_timeout(child.wait_with_output()).await.unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        CommandOutput { code: output.status.code().unwrap(), stdout, stderr }
    }

    /// Asserts that the command succeeds, and returns its stdout.
    pub async fn read_stdout(&self, line: &str) -> String {
        self.run(line).await.ok()
    }

    pub async fn read_json(&self, line: &str) -> Value {
        serde_json::from_str(&self.read_stdout(&format!("{line} --json")).await).unwrap()
    }
}

impl CommandOutput {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:?}");
        self.stdout.trim_end().into()
    }

    #[track_caller]
    pub fn expect_failure(self, code: i32, cause: &str) -> Self {
        assert!(self.code == code && self.stderr.contains(cause), "{self:?}");
        self
    }
}

/// Asserts that `text` contains each of `parts`, ignoring repeated spaces.
#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    let normalized = text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    for part in parts {
        assert!(normalized.contains(part), "{part:?} is not in:\n{text}");
    }
}
