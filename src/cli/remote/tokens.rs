//! `onegate tokens`.

use clap::{Args, Subcommand};
use uuid::Uuid;

use crate::{
    cli::{
        client::{
            CliResult, Client, Route, ScopeArgs,
            output::{self, FormatField},
        },
        terminal,
    },
    control::tokens::{NewToken, TokenInput, TokenView},
    model::Role,
};

const EXAMPLES: &str = "Examples:
  onegate tokens create ci --role write --app crm
  export ONEGATE_TOKEN=$(onegate tokens create support --role read --portal acme)
  onegate tokens revoke 019b8a3e-5c1d-7e2f-9a4b-6c8d0e1f2a3b";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct TokensArgs {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// The tokens, without their text (the default)
    List,
    /// Create a token and print it, only this once
    Create {
        /// Identifies the token in the audit log
        name: String,
        /// What it may do
        #[arg(long)]
        role: Role,
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// Revoke a token, on every gateway
    Revoke {
        /// The token's id
        id: Uuid,
    },
}

pub fn run(args: TokensArgs, client: &Client) -> CliResult {
    let tokens = Route::new(["tokens"]);
    match args.action.unwrap_or(Action::List) {
        Action::List => {
            let header = ["ID", "ROLE", "SCOPE", "CREATED", "NAME"];
            client.print_table(&client.list(&tokens)?, header, format_row)
        }
        Action::Create { name, role, scope: ScopeArgs { app, env, portal } } => {
            let created =
                client.post::<NewToken>(&tokens, &TokenInput { name, role, app, env, portal })?;
            terminal::print_note(&format!(
                "Created token {}, shown only this once:",
                created.view.token.id
            ));
            client.print_result(&created, created.token.to_text())
        }
        Action::Revoke { id } => client.print_result(
            &client.delete(&tokens.join([&id.to_string()]))?,
            format!("Revoked {id}"),
        ),
    }
}

fn format_row(TokenView { token, created_at }: &TokenView) -> [String; 5] {
    let scope = output::format_scope(&token.scope);
    let scope = if scope.is_empty() { "*".into() } else { scope };
    [
        token.id.to_string(),
        token.role.to_text(),
        scope,
        output::format_time(*created_at),
        token.name.clone(),
    ]
}
