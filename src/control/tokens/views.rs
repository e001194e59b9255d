//! The JSON types of tokens.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::queries::TokenRow;
use crate::{
    control::{ControlError, ControlResult, validation::validate_slug},
    model::{DEFAULT_ENVIRONMENT, Role, Scope, Timestamp, Token},
};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenInput {
    /// Identifies the token in the audit log and in `scheduledBy`.
    pub name: String,
    pub role: Role,
    pub app: Option<String>,
    /// Requires `app`. For the role `enqueue` it is `live` by default.
    pub env: Option<String>,
    pub portal: Option<String>,
}

impl TokenInput {
    pub(super) fn validate_scope(&self) -> ControlResult<Scope> {
        let Self { role, app, env, portal, .. } = self;
        for (path, name) in [("app", app), ("env", env), ("portal", portal)] {
            name.as_deref().map_or(Ok(()), |name| validate_slug(path, name))?;
        }
        let default_env = || (*role == Role::Enqueue).then(|| DEFAULT_ENVIRONMENT.into());
        let env = env.clone().or_else(default_env);
        let scope = Scope { app: app.clone(), env, portal: portal.clone() };
        if *role == Role::Operator && scope != Scope::default() {
            let message = "an operator's token cannot be scoped; use write";
            return Err(ControlError::invalid("role", message));
        }
        if scope.env.is_some() && scope.app.is_none() {
            let message = "is required with env, and for the role enqueue";
            return Err(ControlError::invalid("app", message));
        }
        Ok(scope)
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = StoredToken)]
pub struct TokenView {
    #[serde(flatten)]
    pub token: Token,
    pub created_at: Timestamp,
}

impl From<TokenRow> for TokenView {
    fn from(TokenRow { token, created_at }: TokenRow) -> Self {
        Self { token, created_at }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct NewToken {
    #[serde(flatten)]
    pub view: TokenView,
    /// Shown only in this response.
    pub token: String,
}
