//! Paginating queues or schedules across installations, from the catalog alone.

use crate::{
    catalog::Index,
    control::{
        Caller, ControlResult, Page,
        access::{get_name_parts, is_in_scope},
    },
    model::{JobKind, QueueRef, Scope, TenantQueue},
};

pub struct QueueQuery {
    pub scope: Scope,
    /// A substring of the name of a queue, an app, an environment or a portal.
    pub search: String,
    /// The previous page's cursor.
    pub cursor: String,
    pub limit: usize,
}

/// In order of app, environment, portal and name.
pub fn select_queue_page(
    catalog: &Index,
    caller: &Caller,
    query: &QueueQuery,
    kind: JobKind,
    is_selected: impl Fn(&TenantQueue) -> bool,
) -> ControlResult<Page<QueueRef>> {
    let scope = caller.authorize_listing(&query.scope, "installation")?;
    let search = query.search.to_lowercase();
    let cursor: Vec<_> = query.cursor.split('/').collect();
    let mut matches = Vec::new();
    for installation in catalog.list_installations().filter(|entry| is_in_scope(entry, &scope)) {
        let [app, env, portal] = get_name_parts(installation);
        let installation_matches = [app, env, portal].iter().any(|name| name.contains(&search));
        for queue in &installation.queues {
            let sort_key = [app, env, portal, &queue.rules.name];
            if queue.rules.kind == kind
                && !queue.removed
                && is_selected(queue)
                && (installation_matches || queue.rules.name.contains(&search))
                && sort_key[..] > cursor[..]
            {
                matches.push((sort_key, installation, queue));
            }
        }
    }
    let row_limit = query.limit + 1;
    if matches.len() > row_limit {
        matches.select_nth_unstable_by_key(row_limit, |(sort_key, ..)| *sort_key);
        matches.truncate(row_limit);
    }
    matches.sort_unstable_by_key(|(sort_key, ..)| *sort_key);
    let page = Page::new(matches, row_limit as i64, |(sort_key, ..)| sort_key.join("/"));
    Ok(page.map(|(_, installation, queue)| QueueRef::new(installation, queue)))
}
