//! A blocking client of the API, and what its commands share.

mod connection;
mod error;
pub mod input;
pub mod output;
pub mod progress;
mod response;
mod route;
mod target;

use std::time::Duration;

pub use connection::Connection;
pub use error::{CliError, CliResult, Exit};
use http::{Method, StatusCode, header};
pub use response::{Listing, Parsed};
pub use route::Route;
use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
pub use target::{EnvironmentArgs, InstallationArgs, ScopeArgs};
use url::Url;

use crate::{api::ListItem, control::NameQuery, protocol::headers::PORTAL_KEY};

const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// A bulk replay or a move of the clock responds only after it completes.
const WRITE_TIMEOUT: Duration = Duration::from_secs(3600);
pub const MAX_PAGE_SIZE: usize = 1000;

pub struct Client {
    http: reqwest::blocking::Client,
    url: Url,
    token: String,
    /// Whether to print the API's responses instead of tables and sentences.
    pub json: bool,
}

impl Client {
    pub fn get<T: DeserializeOwned>(&self, route: &Route) -> CliResult<Parsed<T>> {
        self.send(Method::GET, route, None::<&()>)
    }

    pub fn post<T: DeserializeOwned>(
        &self,
        route: &Route,
        body: &impl Serialize,
    ) -> CliResult<Parsed<T>> {
        self.send(Method::POST, route, Some(body))
    }

    pub fn post_empty<T: DeserializeOwned>(&self, route: &Route) -> CliResult<Parsed<T>> {
        self.post(route, &serde_json::Map::new())
    }

    pub fn put<T: DeserializeOwned>(
        &self,
        route: &Route,
        body: &impl Serialize,
    ) -> CliResult<Parsed<T>> {
        self.send(Method::PUT, route, Some(body))
    }

    pub fn patch<T: DeserializeOwned>(
        &self,
        route: &Route,
        body: &impl Serialize,
    ) -> CliResult<Parsed<T>> {
        self.send(Method::PATCH, route, Some(body))
    }

    pub fn delete(&self, route: &Route) -> CliResult<Parsed<IgnoredAny>> {
        self.send(Method::DELETE, route, None::<&()>)
    }

    /// Fetches an unpaginated listing, or one page.
    pub fn list<T: ListItem + DeserializeOwned>(&self, route: &Route) -> CliResult<Listing<T>> {
        self.send(Method::GET, route, None::<&()>)
    }

    /// Fetches the first `limit` items of a paginated listing.
    pub fn list_pages<T: ListItem + DeserializeOwned>(
        &self,
        route: &Route,
        limit: usize,
    ) -> CliResult<Listing<T>> {
        let mut listing = Listing { list_key: T::LIST_KEY, items: Vec::new(), next_cursor: None };
        loop {
            let page_size = MAX_PAGE_SIZE.min(limit - listing.items.len()) as u32;
            let query =
                NameQuery { search: None, limit: Some(page_size), cursor: listing.next_cursor };
            let page: Listing<T> = self.list(&route.with_query(&query)?)?;
            listing.items.extend(page.items);
            listing.next_cursor = page.next_cursor;
            if listing.next_cursor.is_none() || listing.items.len() >= limit {
                return Ok(listing);
            }
        }
    }

    fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &Route,
        body: Option<&impl Serialize>,
    ) -> CliResult<T> {
        let timeout = if method == Method::GET { READ_TIMEOUT } else { WRITE_TIMEOUT };
        let mut request =
            self.http.request(method.clone(), route.to_url(&self.url)?).timeout(timeout);
        if let Some(body) = body {
            request = request.json(body);
        }
        if let Some(portal) = &route.portal_key {
            request = request.header(PORTAL_KEY, portal);
        }
        let to_error = |error| CliError::from_transport(&self.url, &method, error);
        let request = request.bearer_auth(&self.token).header(header::ACCEPT, "application/json");
        let response = request.send().map_err(to_error)?;
        let (status, text) = (response.status(), response.text().map_err(to_error)?);
        match serde_json::from_str(if status == StatusCode::NO_CONTENT { "{}" } else { &text }) {
            Ok(value) if status.is_success() => Ok(value),
            Err(error) if status.is_success() && error.is_data() => Err(Exit::Failed
                .with_message(format!("cannot parse the response from {}: {error}", self.url))
                .with_hint(
                    "the request succeeded; use the same version of onegate as the gateway",
                )),
            _ => Err(CliError::from_response(&self.url, status, &text)),
        }
    }
}
