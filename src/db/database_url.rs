//! Reads the database URL, and decides whether the server must prove who it is.

use std::net::IpAddr;

use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};
use url::Url;

pub(super) struct DatabaseUrl {
    pub options: PgConnectOptions,
    /// The mode is `verify-full` because nobody chose one.
    pub verifies_by_default: bool,
}

impl DatabaseUrl {
    /// `variable` looks up the environment.
    pub fn parse(text: &str, variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let url = Url::parse(text).ok()?;
        let is_postgres = text.starts_with("postgres://") || text.starts_with("postgresql://");
        let options = PgConnectOptions::from_url(&url).ok().filter(|_| is_postgres)?;
        let parameter = |name: &str| {
            url.query_pairs()
                .filter(|(key, _)| key == name)
                .last()
                .map(|(_, value)| value.into_owned())
        };
        let mode = parameter("sslmode").or(parameter("ssl-mode")).or(variable("PGSSLMODE"));
        // sqlx passes over a misspelt PGSSLMODE, which must not turn the check off.
        let is_chosen = mode.is_some_and(|mode| mode.parse::<PgSslMode>().is_ok());
        let address = parameter("hostaddr").or(variable("PGHOSTADDR"));
        let is_socket = options.get_socket().is_some() || options.get_host().starts_with('/');
        let is_local = is_socket
            || (is_loopback(options.get_host()) && address.as_deref().is_none_or(is_loopback));

        let verifies_by_default = !is_chosen && !is_local;
        let options =
            if verifies_by_default { options.ssl_mode(PgSslMode::VerifyFull) } else { options };
        // PgBouncer rejects startup parameters that it does not know.
        let options = options.extra_float_digits(None).application_name("onegate");
        Some(Self { options: options.disable_statement_logging(), verifies_by_default })
    }
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verifies_by_default(url: &str, variables: &[(&str, &str)]) -> bool {
        let variable = |name: &str| {
            variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.to_string())
        };
        let parsed = DatabaseUrl::parse(&format!("postgres://me@{url}"), variable).unwrap();
        let verifies = matches!(parsed.options.get_ssl_mode(), PgSslMode::VerifyFull);
        assert!(verifies || !parsed.verifies_by_default, "{url}");
        parsed.verifies_by_default
    }

    #[test]
    fn a_server_on_another_machine_is_verified() {
        for url in [
            "db.example/jobs",
            "10.0.0.5:6432/jobs?sslrootcert=ca.pem",
            "[fd00::5]/jobs",
            "localhost.example/jobs",
            "localhost/jobs?host=db.example",
            "localhost/jobs?hostaddr=10.0.0.5",
            "db.example/jobs?application_name=sslmode",
        ] {
            assert!(verifies_by_default(url, &[]), "{url}");
        }
        assert!(verifies_by_default("localhost/jobs", &[("PGHOSTADDR", "10.0.0.5")]));
    }

    #[test]
    fn loopback_and_unix_sockets_are_not() {
        for url in [
            "localhost/jobs",
            "127.0.0.2:5433/jobs",
            "[::1]/jobs",
            "%2Frun%2Fpostgresql/jobs",
            "db.example/jobs?host=/run/postgresql",
        ] {
            assert!(!verifies_by_default(url, &[]), "{url}");
        }
    }

    #[test]
    fn a_chosen_mode_stands_unless_it_is_misspelt() {
        for query in ["sslmode=disable", "sslmode=prefer", "ssl-mode=require"] {
            assert!(!verifies_by_default(&format!("db.example/jobs?{query}"), &[]), "{query}");
        }
        for (mode, verifies) in [("disable", false), ("verify_full", true), ("", true)] {
            assert_eq!(verifies_by_default("db.example/jobs", &[("PGSSLMODE", mode)]), verifies);
        }
        assert!(DatabaseUrl::parse("postgres://db.example/jobs?sslmode=off", |_| None).is_none());
    }
}
