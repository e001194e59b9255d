//! Has Postgres notice a gateway whose machine has vanished, and free its connections and locks.

use sqlx::{Executor, PgConnection};

/// That then takes two minutes, where Linux would take over two hours. What an admin has set stays.
///
/// A statement, since PgBouncer rejects startup parameters that it does not know. Through a pooler
/// it lands on one of the pooler's own connections, where the probes do no harm.
pub(super) async fn enable_keepalives(connection: &mut PgConnection) -> sqlx::Result<()> {
    let statement = "SELECT set_config(name, value, false)
                     FROM (VALUES ('tcp_keepalives_idle', '60'), ('tcp_keepalives_interval', '10'),
                                  ('tcp_keepalives_count', '6')) requested (name, value)
                     JOIN pg_settings USING (name) WHERE source = 'default'";
    connection.execute(statement).await.map(drop)
}
