//! PgBouncer in transaction mode, with fewer server connections than one gateway opens.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use tempfile::TempDir;
use tokio::process::{Child, Command};
use url::Url;

use crate::{cluster::support::Proxy, harness::wait_until};

pub struct PgBouncer {
    pub socket: PathBuf,
    _process: Child,
    _directory: TempDir,
}

impl PgBouncer {
    pub async fn start(postgres: &Path) -> Self {
        // Over TCP, since its user may not be allowed into the directory of the server's socket.
        let url = Url::parse(&Proxy::start(postgres, "onegate").await.database.url).unwrap();
        let directory = tempfile::tempdir().unwrap();
        fs::set_permissions(&directory, Permissions::from_mode(0o777)).unwrap();
        let settings = format!(
            "[databases]\nonegate = host=127.0.0.1 port={} user=postgres\n\
             [pgbouncer]\nunix_socket_dir = {}\nauth_type = any\npool_mode = transaction\n\
             default_pool_size = 6\nmax_prepared_statements = 200\nserver_login_retry = 1\n",
            url.port().unwrap(),
            directory.path().display()
        );
        let file = directory.path().join("pgbouncer.ini");
        fs::write(&file, settings).unwrap();

        let mut command = Command::new(std::env::var("PGBOUNCER").unwrap_or("pgbouncer".into()));
        if rustix::process::geteuid().is_root() {
            command.args(["--user", "nobody"]);
        }
        let started = command.arg("--quiet").arg(file).kill_on_drop(true).spawn();
        let process = started.expect("put pgbouncer on PATH, or its path in PGBOUNCER");
        let socket = directory.path().join(".s.PGSQL.6432");
        wait_until("PgBouncer listens", async || socket.exists().then_some(())).await;
        Self { socket, _process: process, _directory: directory }
    }
}
