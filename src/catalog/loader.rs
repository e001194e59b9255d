//! Loads the whole configuration once, and from then on only its changes.

use std::sync::Arc;

use foldhash::HashMap;
use http::{HeaderName, HeaderValue};
use sqlx::PgConnection;

use super::queries::{
    self, ChangedIds, EnvironmentRow, EnvironmentSecrets, InstallationRow, QueueRow, StoredService,
    TokenRow,
};
use crate::{
    db::{Database, DbError, DbResult, SecretCipher},
    fairness::TenantKey,
    model::{
        Environment, EnvironmentId, Installation, InstallationId, MacKey, QueueRules, Service,
        SigningKeys, TenantQueue,
    },
};

pub struct ConfigUpdate {
    /// What to remove before adding the rest. `None`: everything.
    pub changed_ids: Option<ChangedIds>,
    pub installations: Vec<Installation>,
    pub tokens: Vec<TokenRow>,
    pub services: Vec<Service>,
}

#[derive(Default)]
pub struct ConfigLoader {
    version: Option<i64>,
    /// So that installations which are loaded at different times still share one copy.
    environments: HashMap<EnvironmentId, CachedEnvironment>,
}

struct CachedEnvironment {
    revision: i64,
    environment: Arc<Environment>,
    rules: Vec<Arc<QueueRules>>,
}

impl ConfigLoader {
    pub fn version(&self) -> Option<i64> {
        self.version
    }

    /// Returns `None` if nothing has changed.
    pub async fn load_update(&mut self, database: &Database) -> DbResult<Option<ConfigUpdate>> {
        let mut snapshot = database.begin_snapshot(TenantKey::CATALOG).await?;
        let (version, oldest_change) = queries::get_versions(&mut snapshot).await?;
        let changed_ids = match self.version {
            Some(loaded) if loaded == version => return Ok(None),
            Some(loaded) if (oldest_change - 1..version).contains(&loaded) => {
                Some(queries::list_changes_after(&mut snapshot, loaded).await?)
            }
            // The first load, changes that are no longer retained, or a restored backup.
            _ => None,
        };
        self.environments.retain(|_, cached| {
            changed_ids.is_some() && Arc::strong_count(&cached.environment) > 1
        });
        let (installation_ids, token_ids) =
            changed_ids.as_ref().map(|ids| (&*ids.installations, &*ids.tokens)).unzip();
        let cipher = database.cipher();
        let installations =
            self.load_installations(&mut snapshot, cipher, installation_ids).await?;
        let tokens = queries::list_tokens(&mut snapshot, token_ids).await?;
        let services = queries::list_services(&mut snapshot, cipher).await?;
        let services = services.into_iter().map(build_service).collect::<DbResult<_>>()?;
        snapshot.commit().await?;
        self.version = Some(version);
        Ok(Some(ConfigUpdate { changed_ids, installations, tokens, services }))
    }

    async fn load_installations(
        &mut self,
        connection: &mut PgConnection,
        cipher: &SecretCipher,
        ids: Option<&[InstallationId]>,
    ) -> DbResult<Vec<Installation>> {
        let rows = queries::list_installations(connection, ids).await?;
        let (environment_ids, portal_ids): (Vec<_>, Vec<_>) =
            rows.iter().map(|row| (row.environment_id, row.portal_id)).unzip();
        for row in queries::list_environments(connection, &environment_ids).await? {
            if self.environments.get(&row.id).is_none_or(|cached| cached.revision != row.revision) {
                self.environments.insert(row.id, CachedEnvironment::new(row, cipher)?);
            }
        }
        let portals = queries::list_portals(connection, cipher, &portal_ids).await?;
        let portals: HashMap<_, _> =
            portals.into_iter().map(|portal| (portal.id, Arc::new(portal))).collect();
        let mut queues: HashMap<InstallationId, Vec<QueueRow>> = HashMap::default();
        for queue in queries::list_queues(connection, ids).await? {
            queues.entry(queue.installation_id).or_default().push(queue);
        }
        let build_installation = |row: InstallationRow| {
            let cached = self.environments.get(&row.environment_id)?;
            let queues = queues.remove(&row.id).unwrap_or_default();
            Some(Installation {
                id: row.id,
                shard: row.shard,
                environment: cached.environment.clone(),
                portal: portals.get(&row.portal_id)?.clone(),
                active: row.active,
                hosts: row.hosts,
                limits: row.limits,
                approved_services: row.approved_services,
                queues: queues.into_iter().map(|queue| cached.build_queue(queue)).collect(),
            })
        };
        Ok(rows.into_iter().filter_map(build_installation).collect())
    }
}

impl CachedEnvironment {
    fn new(row: EnvironmentRow, cipher: &SecretCipher) -> DbResult<Self> {
        let EnvironmentRow { id, revision, app, name, url, manifest, secrets, paused } = row;
        let secrets: EnvironmentSecrets = cipher.decrypt(&secrets)?;
        let schedules =
            manifest.schedules.iter().map(|spec| QueueRules::from_schedule_spec(spec, None));
        let queues = manifest.queues.iter().map(QueueRules::from_queue_spec);
        let rules = schedules.chain(queues).map(Arc::new).collect();
        let parse_header = |(name, value): (&String, &String)| {
            Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
        };
        let previous =
            secrets.previous_signing.map(|(secret, until)| (MacKey::new(&secret), until));
        let environment = Environment {
            id,
            app,
            name,
            url: url.parse().map_err(DbError::unreadable)?,
            manifest,
            headers: secrets.headers.iter().filter_map(parse_header).collect(),
            signing_keys: SigningKeys { previous, ..SigningKeys::new(&secrets.signing) },
            context_key: MacKey::new(&secrets.context),
            paused,
        };
        Ok(Self { revision, environment: Arc::new(environment), rules })
    }

    fn build_queue(&self, row: QueueRow) -> TenantQueue {
        let QueueRow { id, type_id, kind, name, paused, removed, own_spec, own_queue, .. } = row;
        let rules = match own_spec {
            Some(spec) => Some(Arc::new(QueueRules::from_schedule_spec(&spec, own_queue))),
            None => {
                self.rules.iter().find(|rules| rules.kind == kind && rules.name == name).cloned()
            }
        };
        let rules = rules.unwrap_or_else(|| Arc::new(QueueRules::with_defaults(kind, &name)));
        TenantQueue { id, type_id, paused, removed, rules }
    }
}

fn build_service(stored: StoredService) -> DbResult<Service> {
    let StoredService { name, url, methods, in_jobs, secret } = stored;
    let url = url.parse().map_err(DbError::unreadable)?;
    Ok(Service { name, url, methods, in_jobs, signing_keys: SigningKeys::new(&secret) })
}
