//! The authenticated caller and its permissions.

use std::sync::{Arc, OnceLock};

use crate::{
    control::{ControlError, ControlResult},
    model::{ActingSessions, Installation, Role, Scope, Token, TokenId},
    protocol::{context::Claims, enqueue::EnqueueErrorKind},
};

#[derive(Clone)]
pub struct Caller {
    token: Arc<Token>,
    /// Set for a context token, which acts as an app token that is scoped to one portal.
    context: Option<Arc<Claims<'static>>>,
}

/// A request extension that authentication fills, for the layers that charge memory to the caller.
#[derive(Clone, Default)]
pub struct CallerSlot(Arc<OnceLock<Caller>>);

impl CallerSlot {
    pub fn record(extensions: &http::Extensions, caller: &Caller) {
        if let Some(Self(slot)) = extensions.get() {
            slot.get_or_init(|| caller.clone());
        }
    }

    pub fn get(&self) -> Option<&Caller> {
        self.0.get()
    }
}

/// The minimum role for an operation.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(in crate::control) enum RequiredRole {
    Read,
    Write,
    Operator,
}

impl Caller {
    /// The gateway itself, as when `dev` deploys a manifest. `name` is the actor in the audit log.
    pub fn internal(name: &str) -> Self {
        let (id, scope) = Default::default();
        Self::from_token(Arc::new(Token { id, name: name.into(), role: Role::Operator, scope }))
    }

    pub(in crate::control) fn from_token(token: Arc<Token>) -> Self {
        Self { token, context: None }
    }

    pub(super) fn from_context(claims: Claims<'static>, scope: Scope) -> Self {
        let name = format!("app:{}", claims.app);
        let token = Token { id: TokenId::default(), name, role: Role::Enqueue, scope };
        Self { token: Arc::new(token), context: Some(Arc::new(claims)) }
    }

    pub fn token_id(&self) -> TokenId {
        self.token.id
    }

    pub fn name(&self) -> &str {
        &self.token.name
    }

    pub fn role(&self) -> Role {
        self.token.role
    }

    pub fn scope(&self) -> &Scope {
        &self.token.scope
    }

    pub fn is_operator(&self) -> bool {
        self.role() == Role::Operator
    }

    /// An app must not approve its own services, so a write token must cover the whole portal.
    pub fn may_approve_services(&self) -> bool {
        let covers_portal = self.scope().app.is_none() && self.scope().portal.is_some();
        self.is_operator() || (self.role() == Role::Write && covers_portal)
    }

    pub(in crate::control) fn context(&self) -> Option<&Claims<'static>> {
        self.context.as_deref()
    }

    pub(in crate::control) fn require_role(&self, required: RequiredRole) -> ControlResult<()> {
        let granted = match self.role() {
            Role::Operator => Some(RequiredRole::Operator),
            Role::Write => Some(RequiredRole::Write),
            Role::Read => Some(RequiredRole::Read),
            Role::Enqueue => None,
        };
        let expected = match required {
            _ if granted >= Some(required) => return Ok(()),
            RequiredRole::Read => "a read, write or operator token",
            RequiredRole::Write => "a write or operator token",
            RequiredRole::Operator => "an operator token",
        };
        Err(ControlError::Forbidden(format!("this operation requires {expected}")))
    }

    /// Checks `scope` before the role, so that an error never discloses what exists outside it.
    pub(in crate::control) fn authorize(
        &self,
        required: RequiredRole,
        scope: &Scope,
        resource: &'static str,
    ) -> ControlResult<()> {
        if !self.scope().contains(scope) {
            return Err(ControlError::NotFound(resource));
        }
        self.require_role(required)
    }

    /// Returns the part of `filter` that the caller may read.
    pub(in crate::control) fn authorize_listing(
        &self,
        filter: &Scope,
        resource: &'static str,
    ) -> ControlResult<Scope> {
        let scope = self.scope().intersect(filter).ok_or(ControlError::NotFound(resource))?;
        self.require_role(RequiredRole::Read)?;
        Ok(scope)
    }

    /// For one field of an input that the caller may otherwise send.
    pub(in crate::control) fn require_operator_for(
        &self,
        field: &str,
        is_set: bool,
    ) -> ControlResult<()> {
        if is_set && !self.is_operator() {
            return Err(ControlError::Forbidden(format!("only an operator may set {field}")));
        }
        Ok(())
    }

    /// Rejects the context token of an acting session that the manifest makes read-only.
    pub(in crate::control) fn require_writable_session(
        &self,
        installation: &Installation,
    ) -> ControlResult<()> {
        let is_acting = self.context().is_some_and(|context| context.acting);
        if is_acting && installation.environment.manifest.acting_sessions == ActingSessions::Read {
            let cause = "this is an acting session, and the manifest does not set actingSessions: \"write\"";
            return Err(EnqueueErrorKind::NotAllowed.with_message(cause).into());
        }
        Ok(())
    }
}
