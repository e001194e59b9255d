//! The gateways and the audit log.

use super::prelude::*;
use crate::{
    control::{
        audit::{AuditEntry, AuditQuery},
        monitoring::GatewayView,
    },
    model::Scope,
};

pub fn build_routes() -> Router {
    Router::new().route("/gateways", get(list_gateways)).route("/audit", get(list_audit_entries))
}

#[derive(Template)]
#[template(path = "gateways.html")]
struct GatewaysPage {
    gateways: Vec<GatewayView>,
    context: PageContext,
}

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage {
    entries: Page<AuditEntry>,
    context: PageContext,
}

async fn list_gateways(context: PageContext) -> PageResult {
    render_page(GatewaysPage {
        gateways: context.control.monitoring.list_gateways(&context.caller).await?,
        context,
    })
}

async fn list_audit_entries(context: PageContext) -> PageResult {
    let Scope { app, env, portal } = context.query.to_scope();
    let cursor = context.query.get("cursor").parse().ok();
    let query = AuditQuery { app, env, portal, limit: Some(PAGE_SIZE), cursor };
    render_page(AuditPage {
        entries: context.control.audit.list_entries(&context.caller, query).await?,
        context,
    })
}

/// The fields of an entry's detail that are not null, each truncated to a line or two.
fn format_details(entry: &AuditEntry) -> Vec<(&str, String)> {
    const MAX_CHARS: usize = 160;
    let fields =
        entry.detail.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let shown = fields.map(|(name, value)| {
        let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
        (name.as_str(), truncate(&text, MAX_CHARS))
    });
    shown.collect()
}
