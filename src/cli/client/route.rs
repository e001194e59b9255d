//! An API path and query, encoded so that a name cannot address another resource.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use url::Url;

use super::{CliResult, Exit};
use crate::model::quote_text;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone, Default)]
pub struct Route {
    segments: Vec<String>,
    /// URL-encoded parts of the query string.
    query: Vec<String>,
    /// How an app token picks its portal.
    pub portal_key: Option<String>,
}

impl Route {
    pub fn new<const N: usize>(segments: [&str; N]) -> Self {
        Self::default().join(segments)
    }

    pub fn join<const N: usize>(&self, segments: [&str; N]) -> Self {
        let mut route = self.clone();
        route.segments.extend(segments.map(Into::into));
        route
    }

    /// Appends the fields of `query` that are set.
    pub fn with_query(&self, query: &impl Serialize) -> CliResult<Self> {
        let encoded = serde_urlencoded::to_string(query)
            .map_err(|error| Exit::Usage.with_cause("cannot encode the query", error))?;
        let mut route = self.clone();
        route.query.extend((!encoded.is_empty()).then_some(encoded));
        Ok(route)
    }

    pub(super) fn to_url(&self, gateway: &Url) -> CliResult<Url> {
        let mut path = format!("{}/api/v1", gateway.path().trim_end_matches('/'));
        for segment in &self.segments {
            // Deleting the schedule ".." would otherwise delete its installation.
            if matches!(segment.as_str(), "" | "." | "..") {
                return Err(
                    Exit::Usage.with_message(format!("{} is not a name", quote_text(segment)))
                );
            }
            path.push('/');
            path.extend(utf8_percent_encode(segment, ESCAPED));
        }
        let mut url = gateway.clone();
        url.set_path(&path);
        if !self.query.is_empty() {
            url.set_query(Some(&self.query.join("&")));
        }
        Ok(url)
    }
}
