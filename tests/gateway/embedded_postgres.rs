//! The embedded server's lifecycle: start, stop, and recovery after each kind of kill.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use onegate::embedded_postgres::{EmbeddedPostgres, Error};
use rustix::process::{Pid, Signal, getpgid, kill_process, kill_process_group};
use sqlx::{Connection, PgConnection};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

type TestResult<T = ()> = anyhow::Result<T>;

async fn query_text(url: &str, sql: &'static str) -> TestResult<String> {
    Ok(sqlx::query_scalar(sql).fetch_one(&mut PgConnection::connect(url).await?).await?)
}

async fn write_marker_row(url: &str) -> TestResult {
    sqlx::query("CREATE TABLE note AS SELECT 'kept' AS text")
        .execute(&mut PgConnection::connect(url).await?)
        .await?;
    Ok(())
}

async fn assert_restarts_with_marker_row(data_dir: &Path) -> TestResult {
    let server = EmbeddedPostgres::start(data_dir).await?;
    assert_eq!(query_text(&server.url(), "SELECT text FROM note").await?, "kept");
    server.stop().await;
    Ok(())
}

async fn wait_until_removed(path: &Path) -> TestResult {
    let gone = async {
        while path.exists() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    Ok(tokio::time::timeout(Duration::from_secs(60), gone).await?)
}

fn to_pid(id: u32) -> TestResult<Pid> {
    Pid::from_raw(id.try_into()?).ok_or_else(|| anyhow::anyhow!("process id 0"))
}

/// Another process that owns a server: this test binary, running the calling test in the owner's role.
struct Owner {
    process: Child,
    url: String,
    socket: PathBuf,
    postmaster: Pid,
}

impl Owner {
    const DATA_DIR: &str = "ONEGATE_TEST_OWNS";

    /// Without a `data_dir` the server is a temporary one. In the owner's process this never returns.
    async fn spawn(data_dir: impl FnOnce() -> TestResult<Option<PathBuf>>) -> TestResult<Self> {
        if let Some(data_dir) = std::env::var_os(Self::DATA_DIR) {
            Self::run_as_owner(Path::new(&data_dir)).await?;
        }
        let mut process = Command::new(std::env::current_exe()?)
            .args(["--exact", std::thread::current().name().unwrap_or_default(), "--nocapture"])
            .env(Self::DATA_DIR, data_dir()?.unwrap_or_default())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()?;
        let mut line = String::new();
        if let Some(stderr) = process.stderr.as_mut() {
            BufReader::new(stderr).read_line(&mut line).await?;
        }
        let (url, socket, postmaster) =
            serde_json::from_str(&line).map_err(|_| anyhow::anyhow!("{line}"))?;
        Ok(Self { process, url, socket, postmaster: to_pid(postmaster)? })
    }

    async fn run_as_owner(data_dir: &Path) -> TestResult {
        let _survives_ctrl_c =
            tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
        let server = if data_dir.as_os_str().is_empty() {
            EmbeddedPostgres::start_temporary().await?
        } else {
            EmbeddedPostgres::start(data_dir).await?
        };
        eprintln!(
            "{}",
            serde_json::to_string(&(server.url(), server.socket_path(), server.postmaster_pid()))?
        );
        std::io::stdin().read_line(&mut String::new())?;
        std::process::exit(0)
    }

    /// An owner whose server has committed a marker row, and its data directory.
    async fn with_marker_row() -> TestResult<(Self, tempfile::TempDir)> {
        let mut directory = None;
        let owner =
            Self::spawn(|| Ok(Some(directory.insert(tempfile::tempdir()?).path().to_owned())))
                .await?;
        write_marker_row(&owner.url).await?;
        Ok((owner, directory.ok_or_else(|| anyhow::anyhow!("no data directory"))?))
    }
}

#[tokio::test]
async fn a_long_path_with_spaces_under_a_private_directory_holds_a_durable_private_database()
-> TestResult {
    let parent = tempfile::tempdir()?;
    let depth = if cfg!(target_os = "linux") { 60 } else { 10 };
    let deep = parent.path().join("it's a \"long\" $way down/".repeat(depth));
    DirBuilder::new().recursive(true).mode(0o700).create(&deep)?;
    let data_dir = deep.join(".onegate");

    let server = EmbeddedPostgres::start(&data_dir).await?;
    let (url, socket_dir) = (server.url(), server.socket_path().with_file_name(""));
    assert_eq!(query_text(&url, "SELECT current_database()::text").await?, "onegate");
    assert_eq!(query_text(&url, "SHOW is_superuser").await?, "on");
    assert_eq!(query_text(&url, "SHOW fsync").await?, "on");
    assert_eq!(query_text(&url, "SHOW server_encoding").await?, "UTF8");
    assert_eq!(query_text(&url, "SHOW max_connections").await?, "300");
    assert_eq!(query_text(&url, "SHOW listen_addresses").await?, "");
    assert_eq!(socket_dir.metadata()?.permissions().mode() & 0o777, 0o700);
    assert_eq!(fs::read_to_string(data_dir.join(".gitignore"))?, "*\n");
    write_marker_row(&url).await?;

    let second = EmbeddedPostgres::start(&data_dir).await.unwrap_err();
    assert!(
        second.to_string().starts_with("another onegate is using the data directory"),
        "{second}"
    );

    let _left_open = PgConnection::connect(&url).await?;
    server.stop().await;
    assert!(!socket_dir.exists());
    assert!(
        fs::read_to_string(data_dir.join("postgres.log"))?
            .ends_with("database system is shut down\n")
    );
    assert_restarts_with_marker_row(&data_dir).await
}

#[tokio::test]
async fn the_server_ignores_ctrl_c_and_stops_when_its_owner_is_killed() -> TestResult {
    let (mut owner, directory) = Owner::with_marker_row().await?;
    kill_process_group(to_pid(owner.process.id().unwrap())?, Signal::INT)?;
    assert_eq!(query_text(&owner.url, "SELECT text FROM note").await?, "kept");

    owner.process.kill().await?;
    wait_until_removed(&directory.path().join("postgres/data/postmaster.pid")).await?;
    assert_restarts_with_marker_row(directory.path()).await
}

#[tokio::test]
async fn a_start_right_after_everything_was_killed_recovers_what_was_committed() -> TestResult {
    let (mut owner, directory) = Owner::with_marker_row().await?;
    kill_process_group(getpgid(Some(owner.postmaster))?, Signal::KILL)?;
    owner.process.start_kill()?;

    assert_restarts_with_marker_row(directory.path()).await?;
    assert!(!owner.socket.with_file_name("").exists());
    Ok(())
}

#[tokio::test]
async fn a_server_that_lost_its_supervisor_is_stopped_by_the_next_start() -> TestResult {
    let (mut owner, directory) = Owner::with_marker_row().await?;
    let group = getpgid(Some(owner.postmaster))?;
    let members =
        Command::new("pgrep").args(["-g", &group.as_raw_nonzero().to_string()]).output().await?;
    for member in String::from_utf8(members.stdout)?.lines() {
        let member = to_pid(member.parse()?)?;
        if member != owner.postmaster {
            kill_process(member, Signal::KILL)?;
        }
    }
    owner.process.kill().await?;
    assert_eq!(query_text(&owner.url, "SELECT text FROM note").await?, "kept");

    assert_restarts_with_marker_row(directory.path()).await?;
    assert!(!owner.socket.with_file_name("").exists());
    Ok(())
}

#[tokio::test]
async fn starting_a_copy_of_a_directory_does_not_affect_the_original_server() -> TestResult {
    let (original, copy) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let server = EmbeddedPostgres::start(original.path()).await?;
    write_marker_row(&server.url()).await?;
    assert!(
        Command::new("cp")
            .arg("-R")
            .arg(original.path().join("postgres"))
            .arg(copy.path())
            .status()
            .await?
            .success()
    );

    assert_restarts_with_marker_row(copy.path()).await?;
    assert_eq!(query_text(&server.url(), "SELECT text FROM note").await?, "kept");
    server.stop().await;
    Ok(())
}

#[tokio::test]
async fn a_temporary_server_leaves_nothing_when_its_owner_exits_without_stopping_it() -> TestResult
{
    let mut owner = Owner::spawn(|| Ok(None)).await?;
    let directory = owner.socket.with_file_name("");
    assert!(directory.join("postgres/data/PG_VERSION").exists());

    assert!(owner.process.wait().await?.success());
    wait_until_removed(&directory).await
}

#[test]
fn the_server_outlives_its_thread_and_runtime_and_reports_its_own_death() -> TestResult {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let server =
        std::thread::spawn(move || runtime().block_on(EmbeddedPostgres::start_temporary()))
            .join()
            .unwrap()?;

    runtime().block_on(async {
        assert_eq!(query_text(&server.url(), "SELECT 'alive'").await?, "alive");
        kill_process(to_pid(server.postmaster_pid())?, Signal::QUIT)?;
        let ended = server.wait_for_exit().await.to_string();
        assert!(ended.contains("received immediate shutdown request"), "{ended}");
        Ok(())
    })
}

#[tokio::test]
async fn an_interrupted_first_start_is_retried() -> TestResult {
    let directory = tempfile::tempdir()?;
    let unfinished = directory.path().join("postgres/unfinished");
    fs::create_dir_all(unfinished.join("base"))?;
    fs::write(unfinished.join("PG_VERSION"), "15\n")?;

    let server = EmbeddedPostgres::start(directory.path()).await?;
    assert_eq!(query_text(&server.url(), "SELECT current_database()::text").await?, "onegate");
    assert!(!unfinished.exists());
    server.stop().await;
    Ok(())
}

#[tokio::test]
async fn a_directory_from_a_version_that_is_not_installed_names_that_version() -> TestResult {
    let directory = tempfile::tempdir()?;
    fs::create_dir_all(directory.path().join("postgres/data"))?;
    fs::write(directory.path().join("postgres/data/PG_VERSION"), "99\n")?;

    let error = EmbeddedPostgres::start(directory.path()).await.unwrap_err();
    assert!(
        matches!(&error, Error::MajorMissing { major: 99, install } if install.contains("99")),
        "{error}"
    );
    Ok(())
}
