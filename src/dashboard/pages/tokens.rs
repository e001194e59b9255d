//! Creating, listing and revoking tokens.

use super::{paginate_list, prelude::*};
use crate::{
    control::tokens::{NewToken, TokenInput, TokenView},
    model::{Role, Scope, TokenId},
};

pub fn build_routes() -> Router {
    Router::new()
        .route("/tokens", get(list_tokens).post(create_token))
        .route("/tokens/{id}/revoke", post(revoke_token))
}

#[derive(Template)]
#[template(path = "tokens.html")]
struct TokensPage {
    tokens: Page<TokenView>,
    /// Shown in the response to its form, so that it is never in a URL or a cookie.
    created: Option<NewToken>,
    context: PageContext,
}

async fn list_tokens(context: PageContext) -> PageResult {
    render_tokens(context, None).await
}

async fn render_tokens(context: PageContext, created: Option<NewToken>) -> PageResult {
    let mut all = context.control.tokens.list_tokens(&context.caller).await?;
    all.reverse();
    let tokens = paginate_list(all, &context, |view| {
        format!("{} {}", view.token.name, format_scope(&view.token.scope))
    });
    render_page(TokensPage { tokens, created, context })
}

async fn create_token(context: PageContext, form: FormFields) -> PageResult {
    let Scope { app, env, portal } = form.to_scope();
    let role = form.parse_enum("role")?.unwrap_or(Role::Read);
    let input = TokenInput { name: form.get("name").into(), role, app, env, portal };
    let created = context.control.tokens.create_token(&context.caller, input).await?;
    render_tokens(context, Some(created)).await
}

async fn revoke_token(context: PageContext, Path(id): Path<String>) -> PageResult {
    let id = id.parse().map(TokenId).map_err(|_| ControlError::NotFound("token"))?;
    context.control.tokens.revoke_token(&context.caller, id).await?;
    redirect_with_notice(&context.back_url, "Revoked. Whoever signed in with it is signed out.")
}
