//! Dashboard sign-ins. A cookie refers to a token without containing it, and is revoked with it.

mod queries;

use std::{sync::Arc, time::Duration};

use serde_json::json;

use self::queries::SignInKind;
use super::{
    Caller, ControlResult, Dependencies,
    access::{RequiredRole, TenantResolver},
    audit::queries::insert_audit_entry,
};
use crate::{
    clock::Clock,
    db::{Database, Transaction},
    fairness::TenantKey,
    model::{generate_token, hash_token},
};

pub const SIGN_IN_LIFETIME: Duration = Duration::from_hours(12);
const LINK_LIFETIME: Duration = Duration::from_hours(1);

pub struct SignInService {
    database: Database,
    resolver: TenantResolver,
    clock: Clock,
}

impl SignInService {
    pub(super) fn new(dependencies: &Dependencies) -> Self {
        Self {
            database: dependencies.database.clone(),
            resolver: TenantResolver::new(dependencies),
            clock: dependencies.engine.clock.clone(),
        }
    }

    /// Returns the cookie's value.
    pub async fn sign_in(&self, caller: &Caller) -> ControlResult<String> {
        let transaction = self.database.begin(self.resolver.resolve_caller(caller)).await?;
        self.commit_sign_in(transaction, caller).await
    }

    async fn commit_sign_in(
        &self,
        mut transaction: Transaction,
        caller: &Caller,
    ) -> ControlResult<String> {
        caller.require_role(RequiredRole::Read)?;
        let cookie = generate_token();
        let (hash, token, kind) = (hash_token(&cookie), caller.token_id(), SignInKind::Cookie);
        queries::insert_sign_in(&mut transaction, hash, token, kind, SIGN_IN_LIFETIME).await?;
        let (now, action) = (self.clock.now(), "dashboard.sign-in");
        insert_audit_entry(&mut transaction, now, caller, action, caller.scope(), &json!({}))
            .await?;
        transaction.commit().await?;
        Ok(cookie)
    }

    /// A single-use code that signs a browser in as `caller`.
    pub async fn create_link_code(&self, caller: &Caller) -> ControlResult<String> {
        // Hexadecimal, because terminals exclude a trailing `-` or `_` from a link.
        let code = format!("{:032x}", rand::random::<u128>());
        let (hash, token, kind) = (hash_token(&code), caller.token_id(), SignInKind::Link);
        let mut connection = self.database.acquire(self.resolver.resolve_caller(caller)).await?;
        queries::insert_sign_in(&mut connection, hash, token, kind, LINK_LIFETIME).await?;
        Ok(code)
    }

    /// Returns the cookie's value, unless `code` is unknown, used or expired.
    pub async fn redeem_link_code(&self, code: &str) -> ControlResult<Option<String>> {
        let mut transaction = self.database.begin(TenantKey::UNAUTHENTICATED).await?;
        let Some(token) = queries::consume_link(&mut transaction, hash_token(code)).await? else {
            return Ok(None);
        };
        self.commit_sign_in(transaction, &Caller::from_token(Arc::new(token))).await.map(Some)
    }

    pub async fn authenticate_cookie(&self, cookie: &str) -> ControlResult<Option<Caller>> {
        self.resolver.refresh_if_stale().await?;
        let mut connection = self.database.acquire(TenantKey::UNAUTHENTICATED).await?;
        let token = queries::find_token_by_cookie(&mut connection, hash_token(cookie)).await?;
        Ok(token.map(Arc::new).map(Caller::from_token))
    }

    pub async fn sign_out(&self, cookie: &str) -> ControlResult<()> {
        let mut connection = self.database.acquire(TenantKey::UNAUTHENTICATED).await?;
        Ok(queries::delete_sign_in(&mut connection, hash_token(cookie)).await?)
    }
}
