//! The table `portals`.

use sqlx::PgConnection;

use crate::{
    control::{
        pagination::NameRange,
        scope_filter::{bind_scope, in_scope},
    },
    db::{DbResult, SecretCipher},
    model::{Identity, PortalId, Scope},
};

/// A row with its identity decrypted.
pub struct StoredPortal {
    pub id: PortalId,
    pub key: String,
    pub name: String,
    pub identity: Option<Identity>,
}

/// For a `scope` with an app, the portals in which that app is installed.
pub async fn list_portals(
    connection: &mut PgConnection,
    cipher: &SecretCipher,
    scope: &Scope,
    range: &NameRange,
) -> DbResult<Vec<StoredPortal>> {
    let query = concat!(
        "SELECT id, key, name, identity FROM onegate.portals p
         WHERE ($3::text IS NULL OR key = $3) AND key > $4 AND strpos(lower(key || ' ' || name), lower($5)) > 0
           AND ($1::text IS NULL OR id IN (SELECT portal_id FROM onegate.named_installations WHERE ",
        in_scope!(),
        ")) ORDER BY key LIMIT $6"
    );
    let query = bind_scope(query, scope).bind(&range.after).bind(&range.search);
    let rows = query.bind(range.row_limit).fetch_all(connection).await?;
    let decrypt = |(id, key, name, identity)| {
        Ok(StoredPortal { id, key, name, identity: cipher.decrypt_if_set(identity)? })
    };
    rows.into_iter().map(decrypt).collect()
}

/// Each new portal is named after its key.
pub async fn insert_missing_portals(
    connection: &mut PgConnection,
    keys: &[String],
) -> DbResult<()> {
    let query = "INSERT INTO onegate.portals (key, name) SELECT key, key FROM unnest($1::text[]) key ON CONFLICT DO NOTHING";
    sqlx::query(query).bind(keys).execute(connection).await?;
    Ok(())
}

pub async fn upsert_portal(
    connection: &mut PgConnection,
    cipher: &SecretCipher,
    portal: &StoredPortal,
) -> DbResult<()> {
    let query = "INSERT INTO onegate.portals (id, key, name, identity) VALUES ($1, $2, $3, $4)
                 ON CONFLICT (id) DO UPDATE SET name = $3, identity = $4";
    let query = sqlx::query(query).bind(portal.id).bind(&portal.key).bind(&portal.name);
    query.bind(cipher.encrypt_if_set(portal.identity.as_ref())?).execute(connection).await?;
    Ok(())
}

/// The portal must have no installations.
pub async fn delete_portal(connection: &mut PgConnection, id: PortalId) -> DbResult<()> {
    sqlx::query("DELETE FROM onegate.portals WHERE id = $1").bind(id).execute(connection).await?;
    Ok(())
}
