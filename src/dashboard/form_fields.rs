//! The fields of a query string or a form.

use axum::extract::{FromRequest, Request};
use bytes::Bytes;
use serde::de::{DeserializeOwned, IntoDeserializer, value};
use url::form_urlencoded;

use super::{error::PageError, links};
use crate::{
    control::ControlError,
    model::{Scope, Timestamp},
};

/// A query or a form. Values are trimmed, and an empty one counts as absent.
#[derive(Clone, Default)]
pub struct FormFields(Vec<(String, String)>);

impl FormFields {
    pub fn parse(encoded: &[u8]) -> Self {
        let pairs =
            form_urlencoded::parse(encoded).map(|(name, value)| (name.into(), value.trim().into()));
        Self(pairs.filter(|(_, value): &(String, String)| !value.is_empty()).collect())
    }

    pub fn get_all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Empty if absent.
    pub fn get(&self, name: &str) -> &str {
        self.0.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    pub fn get_optional(&self, name: &str) -> Option<String> {
        self.get_all(name).next().map(Into::into)
    }

    /// A variant of an enum.
    pub fn parse_enum<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, PageError> {
        let parse = |text: &str| T::deserialize(text.into_deserializer());
        let variant = self.get_all(name).next().map(parse).transpose();
        variant.map_err(|error: value::Error| PageError::malformed(format!("{name}: {error}")))
    }

    pub fn parse_bool(&self, name: &str) -> Result<bool, PageError> {
        self.get(name)
            .parse()
            .map_err(|_| PageError::malformed(format!("{name} must be true or false")))
    }

    /// In the API's formats, or in UTC as a browser sends it: without an offset, and often without seconds.
    pub fn parse_time(&self, name: &str) -> Result<Option<Timestamp>, PageError> {
        let Some(text) = self.get_all(name).next() else { return Ok(None) };
        let parse_with = |suffix: &str| format!("{text}{suffix}").parse::<Timestamp>();
        let time = parse_with(":00Z").or_else(|_| parse_with("Z")).or_else(|_| parse_with(""));
        Ok(Some(time.map_err(|error| ControlError::invalid(name, error))?))
    }

    pub fn to_scope(&self) -> Scope {
        Scope {
            app: self.get_optional("app"),
            env: self.get_optional("env"),
            portal: self.get_optional("portal"),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A link to `page` with these fields, some of them replaced. It starts from the first page.
    pub fn build_url(&self, page: &str, replaced: &[(&str, &str)]) -> String {
        let is_kept =
            |name: &str| name != "cursor" && replaced.iter().all(|(other, _)| *other != name);
        let pairs = self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let kept = pairs.filter(|(name, _)| is_kept(name));
        links::build_url(page, &Vec::from_iter(kept.chain(replaced.iter().copied())))
    }
}

impl<S: Send + Sync> FromRequest<S> for FormFields {
    type Rejection = PageError;

    async fn from_request(request: Request, state: &S) -> Result<Self, PageError> {
        let body = Bytes::from_request(request, state).await;
        body.map(|body| Self::parse(&body))
            .map_err(|error| PageError::new(error.status(), error.body_text()))
    }
}
