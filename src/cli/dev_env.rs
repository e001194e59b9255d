//! `dev.env`: the URL and credentials of a local gateway, stable across restarts.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{
    control::{
        Caller, Control, ControlError,
        apps::{DeployInput, Deployed},
        installations::InstallationInput,
        tokens::TokenInput,
    },
    model::{DEFAULT_ENVIRONMENT, DEFAULT_PORTAL, Role, Scope},
    protocol::signature::format_secret,
    server::write_private_file,
};

pub const URL: &str = "ONEGATE_URL";
pub const TOKEN: &str = "ONEGATE_TOKEN";
pub const APP_TOKEN: &str = "ONEGATE_APP_TOKEN";
pub const SIGNING_SECRET: &str = "ONEGATE_SIGNING_SECRET";
const LOCAL_HOSTS: [&str; 2] = ["localhost", "127.0.0.1"];

#[derive(Default)]
pub struct DevEnv(BTreeMap<String, String>);

impl DevEnv {
    pub fn path(data_dir: &Path) -> PathBuf {
        data_dir.join("dev.env")
    }

    /// Empty if there is no such file.
    pub fn read(data_dir: &Path) -> Self {
        let text = std::fs::read_to_string(Self::path(data_dir)).unwrap_or_default();
        Self(
            text.lines()
                .filter_map(|line| line.split_once('='))
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        )
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn set(&mut self, name: &str, value: String) {
        self.0.insert(name.into(), value);
    }

    /// Does not rewrite an unchanged file, since watchers restart an app when it changes.
    pub fn write(&self, data_dir: &Path) -> anyhow::Result<()> {
        if Self::read(data_dir).0 == self.0 {
            return Ok(());
        }
        write_private_file(
            &Self::path(data_dir),
            &self.0.iter().map(|(name, value)| format!("{name}={value}\n")).collect::<String>(),
        )
    }

    /// Deploys an app, serves it at the edge under `LOCAL_HOSTS`, and records its credentials.
    pub async fn deploy(
        &mut self,
        control: &Control,
        app: &str,
        url: &str,
        manifest: &Value,
    ) -> anyhow::Result<Deployed> {
        let (caller, scope) =
            (Caller::internal("dev"), Scope::environment(app, DEFAULT_ENVIRONMENT));
        let input = DeployInput {
            url: Some(url.into()),
            manifest: serde_json::value::to_raw_value(manifest)?,
            headers: None,
            portals: None,
            allow_removals: true,
            dry_run: false,
        };
        let deployed =
            control.deploys.deploy_manifest(&caller, app, DEFAULT_ENVIRONMENT, input).await?;
        if deployed.created {
            let hosts = InstallationInput {
                hosts: Some(LOCAL_HOSTS.map(Into::into).into()),
                ..InstallationInput::default()
            };
            match control
                .installations
                .put_installation(&caller, &scope.clone().in_portal(DEFAULT_PORTAL), hosts)
                .await
            {
                Err(ControlError::Conflict(cause)) => {
                    tracing::warn!("the edge does not serve {app}: {cause}")
                }
                other => _ = other?,
            }
        }

        let existing =
            control.authenticator.authenticate(self.get(APP_TOKEN).unwrap_or_default()).await?;
        if let Some(token) = deployed.app_token.clone() {
            self.set(APP_TOKEN, token);
        } else if existing.is_none_or(|existing| *existing.scope() != scope) {
            let input = TokenInput {
                name: "dev".into(),
                role: Role::Enqueue,
                app: scope.app.clone(),
                env: None,
                portal: None,
            };
            self.set(APP_TOKEN, control.tokens.create_token(&caller, input).await?.token);
        }
        let signing_secret = control.apps.get_signing_secret(&caller, &scope).await?;
        self.set(SIGNING_SECRET, format_secret(&signing_secret));
        Ok(deployed)
    }
}
