//! Extractors for paths and queries, with errors in the API's format.

use axum::extract::{FromRequestParts, Path, Query};
use http::{StatusCode, Uri, request::Parts};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use url::form_urlencoded;
use utoipa::IntoParams;

use super::{
    ApiState,
    error::{ApiError, ApiResult},
};
use crate::model::Scope;

/// The parameters in a path.
pub struct PathParams<T>(pub T);

impl<T: DeserializeOwned + Send> FromRequestParts<ApiState> for PathParams<T> {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, api: &ApiState) -> ApiResult<Self> {
        let path = Path::from_request_parts(request, api).await;
        path.map(|Path(path)| Self(path))
            .map_err(|error| ApiError::new(StatusCode::NOT_FOUND, "not-found", error.body_text()))
    }
}

/// The parameters in a query. One without a value counts as absent.
pub struct QueryParams<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<ApiState> for QueryParams<T> {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, _: &ApiState) -> ApiResult<Self> {
        let pairs = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
        let pairs = pairs.filter(|(_, value)| !value.is_empty());
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        let uri = Uri::try_from(format!("/?{query}")).map_err(ApiError::malformed)?;
        Query::try_from_uri(&uri)
            .map(|Query(query)| Self(query))
            .map_err(|error| ApiError::malformed(error.body_text()))
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct EnvironmentPath {
    pub app: String,
    pub env: String,
}

impl EnvironmentPath {
    pub fn to_scope(&self) -> Scope {
        Scope::environment(&self.app, &self.env)
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct InstallationPath {
    app: String,
    env: String,
    /// The portal's key.
    portal: String,
}

impl InstallationPath {
    pub fn to_scope(&self) -> Scope {
        Scope::environment(&self.app, &self.env).in_portal(&self.portal)
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct NamePath {
    pub name: String,
}

#[derive(Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct CascadeQuery {
    /// Also delete its installations, with their jobs and history.
    #[serde(default)]
    pub cascade: bool,
}
