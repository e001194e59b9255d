//! Database selection and connection settings.

use std::sync::Arc;

use onegate::net::server::crypto_provider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};
use tokio_rustls::TlsAcceptor;

use crate::{edge::helpers::Certificate, harness::*};

/// Responds to an `SSLRequest` as Postgres does, then closes the connection. Returns its port.
async fn start_tls_server(certificate: Option<&Certificate>) -> u16 {
    let tls = certificate.map(|files| {
        let chain = vec![CertificateDer::from_pem_file(files.path("cert")).unwrap()];
        let key = PrivateKeyDer::from_pem_file(files.path("key")).unwrap();
        let config = rustls::ServerConfig::builder_with_provider(crypto_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        TlsAcceptor::from(Arc::new(config.with_single_cert(chain, key).unwrap()))
    });
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        let (mut client, _) = listener.accept().await.unwrap();
        client.read_exact(&mut [0; 8]).await.unwrap();
        client.write_all(if tls.is_some() { b"S" } else { b"N" }).await.unwrap();
        if let Some(tls) = tls {
            _ = tls.accept(client).await;
        }
    });
    port
}

#[tokio::test]
async fn a_named_server_that_cannot_be_verified_fails_startup_and_names_the_parameters_to_add() {
    let (self_signed, _) = Certificate::new();
    for (certificate, cause) in
        [(None, "does not support TLS"), (Some(&self_signed), "invalid peer certificate")]
    {
        // With `hostaddr` the name is not looked up.
        let port = start_tls_server(certificate).await;
        let url = format!("postgres://me@db.example:{port}/jobs?hostaddr=127.0.0.1");
        let mut command = build_gateway_command("serve", &Database::from_url("jobs", url));
        let stderr = expect_startup_error(command.env_remove("PGSSLMODE")).await;
        for part in [cause, "sslrootcert=FILE", "sslmode=disable"] {
            assert!(stderr.contains(part), "{stderr}");
        }
    }
}

#[tokio::test]
async fn connections_ask_for_keepalives_except_where_an_admin_has_chosen() {
    let database = Database::new().await;
    database
        .execute(&format!("ALTER DATABASE {} SET tcp_keepalives_count = 3", database.name))
        .await;
    let gateway = Gateway::start_serve(&database).await;
    // On a Unix socket the values always read 0, so this trigger records their `source`.
    let trigger_sql = "CREATE TABLE seen (written name, setting text, source text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO public.seen SELECT TG_TABLE_NAME, name, source FROM pg_settings WHERE name ~ '^tcp_keepalives';
            RETURN NULL;
        END $$;
        CREATE TRIGGER note AFTER INSERT ON onegate.jobs FOR EACH ROW EXECUTE FUNCTION note();
        CREATE TRIGGER note AFTER INSERT ON onegate.audit FOR EACH ROW EXECUTE FUNCTION note()";
    database.execute(trigger_sql).await;
    // A deploy uses the pool, and an enqueue a connection of its own.
    let deploy = json!({ "manifest": build_manifest(json!({ "queues": [{ "name": "work" }] })) });
    let context = TestContext::with_deployment(database, gateway, deploy).await;
    context.as_app().enqueue("work", json!({})).await;
    let as_expected = "SELECT count(DISTINCT (written, setting)) FROM seen
                       WHERE source = CASE setting WHEN 'tcp_keepalives_count' THEN 'database' ELSE 'session' END";
    assert_eq!(context.database.query_count(as_expected).await, 6);
}

/// As on a machine whose shell has `DATABASE_URL` set for something else.
fn build_command_with_database_url(mode: &str, database: &Database) -> tokio::process::Command {
    let mut command = build_gateway_command(mode, database);
    command.env_remove("ONEGATE_DATABASE_URL").env("DATABASE_URL", &database.url);
    command
}

#[tokio::test]
async fn dev_without_the_key_neither_migrates_nor_changes_a_database_that_serve_set_up() {
    let database = Database::empty().await;
    Gateway::start(&mut build_command_with_database_url("serve", &database)).await.stop().await;
    let connections = "SELECT count(*) FROM pg_stat_activity
                       WHERE datname = current_database() AND application_name = 'onegate'";
    wait_until("its last statement has ended", async || {
        (database.query_count(connections).await == 0).then_some(())
    })
    .await;
    // The last migration now appears unapplied, and would fail with an error of its own if it were tried.
    database.execute("DELETE FROM onegate.migrations WHERE version = (SELECT max(version) FROM onegate.migrations)").await;
    let before = database.dump_tables().await;

    let mut dev = build_command_with_database_url("dev", &database);
    let stderr = expect_startup_error(dev.env_remove("ONEGATE_SECRET_KEY")).await;
    assert!(
        stderr.contains("key does not match") && stderr.contains("without DATABASE_URL"),
        "{stderr}"
    );
    assert_eq!(database.dump_tables().await, before);
    let stderr = expect_startup_error(&mut build_command_with_database_url("dev", &database)).await;
    assert!(stderr.contains("cannot migrate"), "{stderr}");
}

#[tokio::test]
async fn database_url_is_used_unless_the_gateways_own_setting_is_there() {
    let (common, own) = (Database::empty().await, Database::empty().await);
    let schemas = "SELECT count(*) FROM pg_namespace WHERE nspname = 'onegate'";
    Gateway::start(build_gateway_command("serve", &own).env("DATABASE_URL", &common.url)).await;
    assert_eq!((own.query_count(schemas).await, common.query_count(schemas).await), (1, 0));
    Gateway::start(&mut build_command_with_database_url("serve", &common)).await;
    assert_eq!(common.query_count(schemas).await, 1);
}
