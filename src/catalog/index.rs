//! The lookups that requests and jobs need.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;

use crate::model::{
    Installation, InstallationId, QueueId, QueueRef, Scope, Service, Token, TokenHash, TokenId,
};

type ByPortalKey = BTreeMap<String, Arc<Installation>>;

#[derive(Default)]
pub struct Index {
    installations: HashMap<InstallationId, Arc<Installation>>,
    by_app: HashMap<String, HashMap<String, ByPortalKey>>,
    by_host: HashMap<String, Arc<Installation>>,
    by_queue: HashMap<QueueId, Arc<Installation>>,
    tokens: HashMap<TokenHash, Arc<Token>>,
    token_hashes: HashMap<TokenId, TokenHash>,
    services: HashMap<String, Arc<Service>>,
}

impl Index {
    pub fn get_installation(&self, id: InstallationId) -> Option<&Arc<Installation>> {
        self.installations.get(&id)
    }

    pub fn list_installations(&self) -> impl Iterator<Item = &Arc<Installation>> {
        self.installations.values()
    }

    pub fn get_installations_by_portal(&self, app: &str, env: &str) -> Option<&ByPortalKey> {
        self.by_app.get(app)?.get(env)
    }

    pub fn find_installation(
        &self,
        app: &str,
        env: &str,
        portal: &str,
    ) -> Option<&Arc<Installation>> {
        self.get_installations_by_portal(app, env)?.get(portal)
    }

    pub fn find_installation_by_scope(&self, scope: &Scope) -> Option<&Arc<Installation>> {
        self.find_installation(scope.app.as_ref()?, scope.env.as_ref()?, scope.portal.as_ref()?)
    }

    /// `host` is in lower case and has no port.
    pub fn find_installation_by_host(&self, host: &str) -> Option<&Arc<Installation>> {
        self.by_host.get(host)
    }

    pub fn get_queue(&self, id: QueueId) -> Option<QueueRef> {
        let installation = self.by_queue.get(&id)?;
        Some(QueueRef::new(installation, installation.queue(id)?))
    }

    pub fn get_token(&self, hash: &TokenHash) -> Option<&Arc<Token>> {
        self.tokens.get(hash)
    }

    pub fn get_service(&self, name: &str) -> Option<&Arc<Service>> {
        self.services.get(name)
    }

    /// Call [`Self::remove_installation`] first for one that may be present.
    pub fn add_installation(&mut self, installation: Installation) {
        let added = Arc::new(installation);
        self.by_host.extend(added.hosts.iter().map(|host| (host.clone(), added.clone())));
        self.by_queue.extend(added.queues.iter().map(|queue| (queue.id, added.clone())));
        let environments = self.by_app.entry(added.environment.app.clone()).or_default();
        let portals = environments.entry(added.environment.name.clone()).or_default();
        portals.insert(added.portal.key.clone(), added.clone());
        self.installations.insert(added.id, added);
    }

    pub fn remove_installation(&mut self, id: InstallationId) {
        let Some(removed) = self.installations.remove(&id) else { return };
        for host in &removed.hosts {
            self.by_host.remove(host);
        }
        for queue in &removed.queues {
            self.by_queue.remove(&queue.id);
        }
        let environments = self.by_app.get_mut(&removed.environment.app);
        if let Some(portals) = environments.and_then(|all| all.get_mut(&removed.environment.name)) {
            portals.remove(&removed.portal.key);
        }
    }

    pub fn add_token(&mut self, hash: TokenHash, token: Token) {
        self.token_hashes.insert(token.id, hash);
        self.tokens.insert(hash, Arc::new(token));
    }

    pub fn remove_token(&mut self, id: TokenId) {
        if let Some(hash) = self.token_hashes.remove(&id) {
            self.tokens.remove(&hash);
        }
    }

    pub fn set_services(&mut self, services: Vec<Service>) {
        self.services =
            services.into_iter().map(|service| (service.name.clone(), Arc::new(service))).collect();
    }
}
