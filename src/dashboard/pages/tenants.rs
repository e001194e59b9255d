//! Apps, portals and installations.

use std::collections::BTreeSet;

use super::{paginate_list, prelude::*};
use crate::{
    control::{
        apps::{EnvironmentPatch, EnvironmentView},
        installations::{InstallationInput, InstallationView},
        portals::PortalView,
    },
    model::{Approval, Scope},
};

pub fn build_routes() -> Router {
    Router::new()
        .route("/apps", get(list_apps))
        .route("/apps/{app}/{env}/paused", post(set_paused))
        .route("/portals", get(list_portals))
        .route("/installations", get(list_installations))
        .route("/installations/{app}/{env}/{portal}", get(show_installation))
        .route("/installations/{app}/{env}/{portal}/active", post(set_active))
        .route("/installations/{app}/{env}/{portal}/services", post(update_approvals))
}

#[derive(Template)]
#[template(path = "apps.html")]
struct AppsPage {
    environments: Page<EnvironmentView>,
    context: PageContext,
}

#[derive(Template)]
#[template(path = "portals.html")]
struct PortalsPage {
    portals: Page<PortalView>,
    context: PageContext,
}

#[derive(Template)]
#[template(path = "installations.html")]
struct InstallationsPage {
    installations: Page<InstallationView>,
    context: PageContext,
}

#[derive(Template)]
#[template(path = "installation.html")]
struct InstallationPage {
    installation: InstallationView,
    scope: Scope,
    services: Vec<ServiceApproval>,
    context: PageContext,
}

struct ServiceApproval {
    name: String,
    /// Whether the manifest declares it.
    declared: bool,
    approved: bool,
    /// As JSON; empty without any.
    options: String,
}

type InstallationPath = Path<(String, String, String)>;

fn build_installation_scope(Path((app, env, portal)): InstallationPath) -> Scope {
    Scope::environment(&app, &env).in_portal(&portal)
}

fn build_environment_scope(environment: &EnvironmentView) -> Scope {
    Scope::environment(&environment.app, &environment.env)
}

async fn list_apps(context: PageContext) -> PageResult {
    let all = context.control.apps.list_environments(&context.caller, &Scope::default()).await?;
    render_page(AppsPage {
        environments: paginate_list(all, &context, |view| format!("{}/{}", view.app, view.env)),
        context,
    })
}

async fn set_paused(
    context: PageContext,
    Path((app, env)): Path<(String, String)>,
    form: FormFields,
) -> PageResult {
    let paused = form.parse_bool("paused")?;
    let patch = EnvironmentPatch { paused: Some(paused), alert_url: None };
    context
        .control
        .apps
        .patch_environment(&context.caller, &Scope::environment(&app, &env), patch)
        .await?;
    redirect_with_notice(
        &context.back_url,
        &format!("{} {app}/{env} in every portal.", if paused { "Paused" } else { "Resumed" }),
    )
}

async fn list_portals(context: PageContext) -> PageResult {
    let portals = context
        .control
        .portals
        .list_portals(&context.caller, &Scope::default(), context.to_name_query())
        .await?;
    render_page(PortalsPage { portals, context })
}

async fn list_installations(context: PageContext) -> PageResult {
    let installations = context
        .control
        .installations
        .list_installations(&context.caller, &context.query.to_scope(), context.to_name_query())
        .await?;
    render_page(InstallationsPage { installations, context })
}

async fn get_installation(
    context: &PageContext,
    scope: &Scope,
) -> Result<InstallationView, ControlError> {
    context.control.installations.get_installation(&context.caller, scope).await
}

async fn show_installation(context: PageContext, path: InstallationPath) -> PageResult {
    let scope = build_installation_scope(path);
    let installation = get_installation(&context, &scope).await?;
    let declared =
        context.control.installations.list_declared_services(&context.caller, &scope).await?;
    let approvals = &installation.approved_services;
    let names = approvals.iter().map(|approval| &approval.name).chain(&declared);
    let services = BTreeSet::from_iter(names).into_iter().map(|name| {
        let approval = approvals.iter().find(|approval| approval.name == *name);
        let options =
            approval.map(|approval| &approval.options).filter(|options| !options.is_empty());
        ServiceApproval {
            name: name.into(),
            declared: declared.contains(name),
            approved: approval.is_some(),
            options: options
                .map(|options| serde_json::json!(options).to_string())
                .unwrap_or_default(),
        }
    });
    render_page(InstallationPage { services: services.collect(), installation, scope, context })
}

async fn set_active(context: PageContext, path: InstallationPath, form: FormFields) -> PageResult {
    let active = form.parse_bool("active")?;
    let input = InstallationInput { active: Some(active), ..InstallationInput::default() };
    update_installation(&context, &build_installation_scope(path), input).await?;
    redirect_with_notice(
        &context.back_url,
        if active { "Activated." } else { "Deactivated. Pending jobs stay." },
    )
}

/// Applies only the toggled checkboxes, so that a stale form does not undo another admin's changes.
async fn update_approvals(
    context: PageContext,
    path: InstallationPath,
    form: FormFields,
) -> PageResult {
    let scope = build_installation_scope(path);
    let [checked, previous] =
        ["service", "approved"].map(|name| BTreeSet::from_iter(form.get_all(name)));
    // One that has been approved meanwhile keeps its options.
    let current = get_installation(&context, &scope).await?.approved_services;
    let added =
        checked.difference(&previous).filter(|name| current.iter().all(|old| old.name != **name));
    let approval = |name: &&str| Approval { name: name.to_string(), options: Default::default() };
    let input = InstallationInput {
        add_approvals: Some(added.map(approval).collect()),
        remove_approvals: Some(previous.difference(&checked).map(ToString::to_string).collect()),
        ..InstallationInput::default()
    };
    update_installation(&context, &scope, input).await?;
    redirect_with_notice(&context.back_url, "Saved the approvals.")
}

/// Checks existence first, so that a stale form does not reinstall what has been uninstalled.
async fn update_installation(
    context: &PageContext,
    scope: &Scope,
    input: InstallationInput,
) -> Result<(), ControlError> {
    get_installation(context, scope).await?;
    context.control.installations.put_installation(&context.caller, scope, input).await.map(drop)
}
