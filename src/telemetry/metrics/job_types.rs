//! Keeps the labels bounded. Tenants choose the names, and portals, being many, are never a label.

use foldhash::HashMap;
use parking_lot::RwLock;

use crate::model::{Installation, JobTypeId, TenantQueue};

/// Higher, and a scrape grows by some ten series for each; lower, and more of them share `_other`.
const MAX_JOB_TYPES: usize = 500;
/// No app, environment or job can have this name.
const OTHER: &str = "_other";

pub type Labels = [(&'static str, String); 4];

/// One `T` for each schedule or queue of an environment, and one for all beyond `MAX_JOB_TYPES`.
pub struct ByJobType<T> {
    named: RwLock<HashMap<JobTypeId, T>>,
    other: T,
    create_series: Box<dyn Fn(Labels) -> T + Send + Sync>,
}

impl<T> ByJobType<T> {
    pub fn new(create_series: impl Fn(Labels) -> T + Send + Sync + 'static) -> Self {
        Self {
            named: RwLock::default(),
            other: create_series(labels([OTHER; 4])),
            create_series: Box::new(create_series),
        }
    }

    pub fn with<R>(
        &self,
        installation: &Installation,
        queue: &TenantQueue,
        read: impl FnOnce(&T) -> R,
    ) -> R {
        let named = self.named.read();
        match named.get(&queue.type_id) {
            Some(series) => return read(series),
            None if named.len() >= MAX_JOB_TYPES => return read(&self.other),
            None => drop(named),
        }
        let (environment, rules) = (&installation.environment, &queue.rules);
        let names = [&environment.app, &environment.name, rules.kind.as_str(), &rules.name];
        read(
            self.named
                .write()
                .entry(queue.type_id)
                .or_insert_with(|| (self.create_series)(labels(names))),
        )
    }
}

fn labels([app, env, kind, name]: [&str; 4]) -> Labels {
    [("app", app.into()), ("env", env.into()), ("kind", kind.into()), ("name", name.into())]
}
