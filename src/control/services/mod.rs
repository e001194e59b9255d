//! The services that jobs may call: their registry, and the proxy to them.

mod proxy;
mod queries;
mod views;

pub use proxy::ServiceProxy;
use serde_json::json;
pub use views::{ServiceInput, ServiceView};

use super::{
    Caller, ControlError, ControlResult, Dependencies,
    access::RequiredRole,
    configuration::{ConfigChange, ConfigWriter},
    validation::{validate_service_name, validate_url},
};
use crate::{
    catalog::{StoredService, list_services},
    db::Database,
    fairness::TenantKey,
    model::{AppUrl, Scope, Secret, quote_text},
    net::client::{Egress, NetworkScope},
    protocol::signature::format_secret,
};

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

/// Only operators manage services, so each request is charged to its own token.
pub struct ServiceRegistry {
    database: Database,
    config: ConfigWriter,
    egress: Egress,
}

impl ServiceRegistry {
    pub(super) fn new(
        Dependencies { database, egress, .. }: &Dependencies,
        config: &ConfigWriter,
    ) -> Self {
        Self { database: database.clone(), config: config.clone(), egress: egress.clone() }
    }

    pub async fn list_services(&self, caller: &Caller) -> ControlResult<Vec<ServiceView>> {
        caller.require_role(RequiredRole::Operator)?;
        let mut connection = self.database.acquire(TenantKey::of_token(caller.token_id())).await?;
        let services = list_services(&mut connection, self.database.cipher()).await?;
        Ok(services.into_iter().map(Into::into).collect())
    }

    pub async fn get_service(&self, caller: &Caller, name: &str) -> ControlResult<ServiceView> {
        let mut services = self.list_services(caller).await?.into_iter();
        services.find(|service| service.name == name).ok_or(ControlError::NotFound("service"))
    }

    pub async fn put_service(
        &self,
        caller: &Caller,
        name: &str,
        input: ServiceInput,
    ) -> ControlResult<ServiceView> {
        caller.require_role(RequiredRole::Operator)?;
        validate_service_name("name", name)?;
        let methods = input.methods.as_deref().map(normalize_methods).transpose()?;
        let url = match input.url.as_deref().map(AppUrl::parse_base) {
            Some(url) => {
                Some(validate_url(&self.egress, "url", url, NetworkScope::AppNetworks).await?)
            }
            None => None,
        };

        let write = |mut change: ConfigChange| async {
            let services = list_services(&mut change.transaction, &change.cipher).await?;
            let old = services.iter().find(|service| service.name == name);
            let url = url.as_ref().or(old.map(|old| &old.url));
            let methods = methods.as_ref().or(old.map(|old| &old.methods));
            let service = StoredService {
                name: name.into(),
                url: url.cloned().ok_or_else(|| ControlError::invalid("url", "is required"))?,
                methods: methods.cloned().unwrap_or_else(|| vec!["GET".into(), "POST".into()]),
                in_jobs: input.in_jobs.or(old.map(|old| old.in_jobs)).unwrap_or(true),
                secret: old.map_or_else(Secret::generate, |old| old.secret),
            };
            queries::upsert_service(&mut change.transaction, &change.cipher, &service).await?;
            let signing_secret = old.is_none().then(|| format_secret(&service.secret));
            let view = ServiceView::from(service);
            change.commit(caller, "service.put", &Scope::default(), &json!(view)).await?;
            Ok(ServiceView { signing_secret, ..view })
        };
        self.config.apply(TenantKey::of_token(caller.token_id()), write).await
    }

    pub async fn delete_service(&self, caller: &Caller, name: &str) -> ControlResult<()> {
        caller.require_role(RequiredRole::Operator)?;
        let detail = json!({ "name": name });
        let write = |mut change: ConfigChange| async {
            if !queries::delete_service(&mut change.transaction, name).await? {
                return Err(ControlError::NotFound("service"));
            }
            change.commit(caller, "service.delete", &Scope::default(), &detail).await
        };
        self.config.apply(TenantKey::of_token(caller.token_id()), write).await
    }
}

/// To upper case, in the order of [`METHODS`], without duplicates.
fn normalize_methods(methods: &[String]) -> ControlResult<Vec<String>> {
    let is_known = |method: &str| METHODS.iter().any(|known| known.eq_ignore_ascii_case(method));
    if let Some(unknown) = methods.iter().find(|method| !is_known(method)) {
        let message = format!("{} is not one of {}", quote_text(unknown), METHODS.join(", "));
        return Err(ControlError::invalid("methods", message));
    }
    let is_listed = |known: &&str| methods.iter().any(|method| known.eq_ignore_ascii_case(method));
    Ok(METHODS.into_iter().filter(is_listed).map(Into::into).collect())
}
