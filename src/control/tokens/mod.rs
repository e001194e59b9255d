//! Creating, listing and revoking API tokens.

mod queries;
mod views;

use serde_json::json;
pub use views::{NewToken, TokenInput, TokenView};

use super::{
    Caller, ControlError, ControlResult, Dependencies,
    access::RequiredRole,
    configuration::{ConfigChange, ConfigWriter},
    validation::validate_label,
};
use crate::{
    db::Database,
    fairness::TenantKey,
    model::{Role, Scope, TokenId, generate_token, hash_token},
};

const ADMIN_TOKEN_NAME: &str = "admin";

/// Only operators manage tokens, so each request is charged to its own token.
pub struct TokenService {
    database: Database,
    config: ConfigWriter,
}

impl TokenService {
    pub(super) fn new(dependencies: &Dependencies, config: &ConfigWriter) -> Self {
        Self { database: dependencies.database.clone(), config: config.clone() }
    }

    /// Oldest first.
    pub async fn list_tokens(&self, caller: &Caller) -> ControlResult<Vec<TokenView>> {
        self.read_tokens(caller, None).await
    }

    pub async fn get_token(&self, caller: &Caller, id: TokenId) -> ControlResult<TokenView> {
        self.read_tokens(caller, Some(id)).await?.pop().ok_or(ControlError::NotFound("token"))
    }

    async fn read_tokens(
        &self,
        caller: &Caller,
        id: Option<TokenId>,
    ) -> ControlResult<Vec<TokenView>> {
        caller.require_role(RequiredRole::Operator)?;
        let mut connection = self.database.acquire(TenantKey::of_token(caller.token_id())).await?;
        Ok(queries::list_tokens(&mut connection, id).await?.into_iter().map(Into::into).collect())
    }

    pub async fn create_token(
        &self,
        caller: &Caller,
        input: TokenInput,
    ) -> ControlResult<NewToken> {
        caller.require_role(RequiredRole::Operator)?;
        validate_label("name", &input.name)?;
        let scope = input.validate_scope()?;
        let write = |mut change: ConfigChange| async {
            let created = add_token(&mut change, &input.name, input.role, &scope).await?;
            change.commit(caller, "token.create", &scope, &json!(created.view.token)).await?;
            Ok(created)
        };
        self.config.apply(TenantKey::of_token(caller.token_id()), write).await
    }

    pub async fn revoke_token(&self, caller: &Caller, id: TokenId) -> ControlResult<()> {
        caller.require_role(RequiredRole::Operator)?;
        let write = |mut change: ConfigChange| async {
            let token = queries::delete_token(&mut change.transaction, id).await?;
            let token = token.ok_or(ControlError::NotFound("token"))?;
            change.changed_ids.tokens.push(id);
            change.commit(caller, "token.revoke", &token.scope, &json!(token)).await
        };
        self.config.apply(TenantKey::of_token(caller.token_id()), write).await
    }

    /// Ensures that an operator token exists. Returns its text if it had to be generated.
    pub async fn ensure_operator_token(
        &self,
        configured_token: Option<&str>,
    ) -> ControlResult<Option<String>> {
        let write = |mut change: ConfigChange| async {
            let (name, scope) = (ADMIN_TOKEN_NAME, Scope::default());
            let generated = match configured_token.map(hash_token) {
                Some(hash) => {
                    let ConfigChange { transaction, changed_ids, now, .. } = &mut change;
                    changed_ids.tokens =
                        queries::replace_configured_token(transaction, hash, name, *now).await?;
                    None
                }
                None if queries::has_operator_token(&mut change.transaction).await? => None,
                None => Some(add_token(&mut change, name, Role::Operator, &scope).await?.token),
            };
            if !change.changed_ids.tokens.is_empty() {
                let (caller, detail) = (Caller::internal("gateway"), json!({ "name": name }));
                change.commit(&caller, "token.create", &scope, &detail).await?;
            }
            Ok(generated)
        };
        self.config.apply(TenantKey::GATEWAY, write).await
    }
}

async fn add_token(
    change: &mut ConfigChange,
    name: &str,
    role: Role,
    scope: &Scope,
) -> ControlResult<NewToken> {
    let token = generate_token();
    let hash = hash_token(&token);
    let row =
        queries::insert_token(&mut change.transaction, hash, name, role, scope, change.now).await?;
    change.changed_ids.tokens.push(row.token.id);
    Ok(NewToken { view: row.into(), token })
}

/// Returns the text of a new app token for `environment`.
pub(super) async fn add_app_token(
    change: &mut ConfigChange,
    environment: &Scope,
) -> ControlResult<String> {
    let parts = [&environment.app, &environment.env];
    let name = parts.map(|part| part.as_deref().unwrap_or_default()).join("/");
    Ok(add_token(change, &name, Role::Enqueue, environment).await?.token)
}

/// Revokes the tokens whose scope is within `scope`, of `role` or of any role.
pub(super) async fn revoke_tokens_in_scope(
    change: &mut ConfigChange,
    scope: &Scope,
    role: Option<Role>,
) -> ControlResult<()> {
    let ids = queries::delete_tokens_in_scope(&mut change.transaction, scope, role).await?;
    change.changed_ids.tokens.extend(ids);
    Ok(())
}
