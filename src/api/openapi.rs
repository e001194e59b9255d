//! The OpenAPI document: the handlers that a listener serves, and the rules that they all share.

use axum::{Json, extract::State};
use serde_json::{Value, json};
use utoipa::{OpenApi, openapi::Ref};

use super::{ApiState, Audience, PREFIX, services};
use crate::protocol::problem_json::ProblemJson;

#[derive(OpenApi)]
#[openapi(paths(services::call_service), components(schemas(ProblemJson)), security(("token" = [])))]
struct Base;

/// As JSON, since utoipa's types cannot express all of it.
pub fn build_document(audience: Audience) -> Value {
    let mut document =
        json!(Base::openapi().merge_from(super::build_routes(audience).into_openapi()));
    document["servers"] = json!([{ "url": PREFIX }]);
    document["components"]["securitySchemes"]["token"] =
        json!({ "type": "http", "scheme": "bearer" });
    document["components"]["schemas"]["TimeInput"] = json!({
        "description": "RFC 3339 with an offset, or epoch milliseconds.",
        "anyOf": [{ "type": "string", "format": "date-time" }, { "type": "number" }],
    });

    let mut paths = document["paths"].take();
    for (path, item) in paths.as_object_mut().into_iter().flatten() {
        for (method, operation) in item.as_object_mut().into_iter().flatten() {
            describe_input(operation, &mut document);
            if path.contains(services::CALL_ROUTE) {
                // One handler takes every method there, and an id must be unique.
                operation["operationId"] = json!(format!("{method}_to_service"));
            } else {
                let problem = json!({ "schema": Ref::from_schema_name("ProblemJson") });
                operation["responses"]["default"] = json!({
                    "description": "The error",
                    "content": { "application/problem+json": problem },
                });
            }
        }
    }
    document["paths"] = paths;
    document
}

/// An empty query parameter counts as absent, and an empty body as `{}`.
fn describe_input(operation: &mut Value, document: &mut Value) {
    let parameters = operation.get_mut("parameters").and_then(Value::as_array_mut);
    for parameter in parameters.into_iter().flatten().filter(|parameter| parameter["in"] == "query")
    {
        parameter["allowEmptyValue"] = json!(true);
        allow_epoch_times(parameter);
    }
    let body = operation.pointer("/requestBody/content/application~1json/schema/$ref");
    let body = body.and_then(|name| document.pointer_mut(name.as_str()?.strip_prefix('#')?));
    if let Some(schema) = body {
        allow_epoch_times(schema);
        operation["requestBody"]["required"] = json!(schema.get("required").is_some());
    }
}

fn allow_epoch_times(input: &mut Value) {
    match input {
        Value::String(name) if name == "#/components/schemas/Timestamp" => {
            *name = "#/components/schemas/TimeInput".into();
        }
        Value::Array(items) => items.iter_mut().for_each(allow_epoch_times),
        Value::Object(fields) => fields.values_mut().for_each(allow_epoch_times),
        _ => {}
    }
}

pub async fn get_document(State(api): State<ApiState>) -> Json<Value> {
    Json(build_document(api.audience))
}
