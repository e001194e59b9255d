//! Building the dashboard's URLs.

use url::form_urlencoded;

use super::ROOT;
use crate::model::{QueueRef, Scope};

/// Omits the fields that are empty.
pub fn build_url(page: &str, fields: &[(&str, &str)]) -> String {
    let non_empty = fields.iter().filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(non_empty).finish();
    format!(
        "{ROOT}{}{}{query}",
        page.trim_end_matches('/'),
        if query.is_empty() { "" } else { "?" }
    )
}

pub fn build_scoped_url(page: &str, scope: &Scope, extra_fields: &[(&str, &str)]) -> String {
    let parts = [("app", &scope.app), ("env", &scope.env), ("portal", &scope.portal)];
    let parts = parts.map(|(name, value)| (name, value.as_deref().unwrap_or_default()));
    build_url(page, &[&parts[..], extra_fields].concat())
}

/// Names are slugs, so none needs escaping.
pub fn build_installation_url(app: &str, env: &str, portal: &str) -> String {
    format!("{ROOT}/installations/{app}/{env}/{portal}")
}

pub fn build_queue_url(queue: &QueueRef) -> String {
    let (environment, rules) = (&queue.installation.environment, queue.rules());
    let (kind, portal) = (rules.kind.as_str(), &queue.installation.portal.key);
    format!("{ROOT}/{kind}s/{}/{}/{portal}/{}", environment.app, environment.name, rules.name)
}

pub fn build_jobs_url(queue: &QueueRef, status: &str) -> String {
    let filters =
        [("kind", queue.rules().kind.as_str()), ("name", &queue.rules().name), ("status", status)];
    build_scoped_url("/jobs", &queue.installation.scope(), &filters)
}

/// `target` if it is a page of the dashboard, else the overview. So no redirect leaves the site.
pub fn sanitize_redirect(target: &str) -> &str {
    let is_page = target.strip_prefix(ROOT).is_some_and(|rest| rest.starts_with(['/', '?']));
    if is_page && target.bytes().all(|byte| byte.is_ascii_graphic()) { target } else { ROOT }
}
