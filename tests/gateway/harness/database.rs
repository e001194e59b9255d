//! One real Postgres for the whole test run, and a database in it for each test.

use std::{
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use onegate::embedded_postgres::EmbeddedPostgres;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tokio::sync::OnceCell;

use super::Gateway;

/// Lower, and a gateway on a loaded machine may miss enough heartbeats to lose its lease.
pub const SHORT_LEASE: Duration = Duration::from_secs(3);

/// No test crashes this server, so it needs no durability: the fault suite starts its own.
/// Autovacuum would visit each of several hundred databases every 15 seconds.
const DISABLED_SETTINGS: [&str; 3] = ["fsync", "full_page_writes", "autovacuum"];

pub async fn get_shared_postgres() -> &'static EmbeddedPostgres {
    static SERVER: OnceCell<EmbeddedPostgres> = OnceCell::const_new();
    let start = async || {
        let server = EmbeddedPostgres::start_temporary().await.unwrap();
        let admin = Database::from_url("onegate", server.url());
        for setting in DISABLED_SETTINGS {
            admin.execute(&format!("ALTER SYSTEM SET {setting} = off")).await;
        }
        admin.execute("SELECT pg_reload_conf()").await;
        server
    };
    SERVER.get_or_init(start).await
}

/// Returns the name of a database that the tested binary has migrated, by starting on it once.
async fn get_template_name() -> &'static str {
    static NAME: OnceCell<String> = OnceCell::const_new();
    let create = async || {
        let template = Database::empty().await;
        Gateway::start_serve(&template).await.stop().await;
        template.name
    };
    NAME.get_or_init(create).await
}

#[derive(Clone)]
pub struct Database {
    pub name: String,
    pub url: String,
    /// The `--lease-seconds` of every gateway on this database; `None` is the default.
    pub lease: Option<Duration>,
}

impl Database {
    /// A migrated database, set up with `SECRET_KEY` and `ADMIN_TOKEN`.
    pub async fn new() -> Self {
        Self::create_from(get_template_name().await).await
    }

    /// A database on which no gateway has started.
    pub async fn empty() -> Self {
        Self::create_from("template0").await
    }

    pub fn from_url(name: &str, url: String) -> Self {
        Self { name: name.into(), url, lease: None }
    }

    /// For a test that waits for a lease to expire.
    pub fn with_short_lease(self) -> Self {
        Self { lease: Some(SHORT_LEASE), ..self }
    }

    async fn create_from(template: &str) -> Self {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        let name = format!("test_{}", NEXT_ID.fetch_add(1, Ordering::Relaxed));
        let admin = Self::from_url("onegate", get_shared_postgres().await.url());
        admin.execute(&format!("CREATE DATABASE {name} TEMPLATE {template}")).await;
        Self::from_url(&name, admin.url.replace("/onegate?", &format!("/{name}?")))
    }

    pub async fn connect(&self) -> PgConnection {
        PgConnection::connect(&self.url).await.unwrap()
    }

    pub async fn execute(&self, statements: &str) {
        let statements = sqlx::raw_sql(AssertSqlSafe(statements));
        statements.execute(&mut self.connect().await).await.unwrap();
    }

    /// Returns the single `bigint` that `query` selects.
    pub async fn query_count(&self, query: &str) -> i64 {
        let query = sqlx::query_scalar(AssertSqlSafe(query));
        query.fetch_one(&mut self.connect().await).await.unwrap()
    }

    /// Returns the `text` column that `query` selects.
    pub async fn query_strings(&self, query: &str) -> Vec<String> {
        let query = sqlx::query_scalar(AssertSqlSafe(query));
        query.fetch_all(&mut self.connect().await).await.unwrap()
    }

    /// Returns every row of every table in the schema `onegate`, as text.
    pub async fn dump_tables(&self) -> String {
        let tables = "SELECT oid::regclass::text FROM pg_class
                      WHERE relnamespace = 'onegate'::regnamespace AND relkind = 'r' ORDER BY 1";
        let mut dump = String::new();
        for table in self.query_strings(tables).await {
            let rows = format!("SELECT whole::text FROM {table} whole ORDER BY 1");
            dump += &table;
            dump.extend(self.query_strings(&rows).await);
        }
        dump
    }
}
