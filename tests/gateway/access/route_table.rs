//! Who may call each route. A new route needs a row here.

use RequiredAccess::*;
use TokenScope::*;

/// The access that a route requires.
#[derive(Clone, Copy, Debug)]
pub enum RequiredAccess {
    AnyToken,
    Read,
    Write,
    Operator,
    AppToken,
    AppTokenOrWrite,
    RunningJob,
}

/// A token's scope, relative to the installation that every request targets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenScope {
    Everything,
    ItsApp,
    ItsEnvironment,
    ItsPortal,
    Itself,
    OtherApp,
    OtherEnvironment,
    OtherPortal,
}

const UNSCOPED: &[TokenScope] = &[Everything];
const OWNS_APP: &[TokenScope] = &[Everything, ItsApp];
const OWNS_ENVIRONMENT: &[TokenScope] = &[Everything, ItsApp, ItsEnvironment];
const OWNS_PORTAL: &[TokenScope] = &[Everything, ItsPortal];
pub const INSIDE: &[TokenScope] = &[Everything, ItsApp, ItsEnvironment, ItsPortal, Itself];
/// The other portal has installed the same environment.
const USES_ENVIRONMENT: &[TokenScope] =
    &[Everything, ItsApp, ItsEnvironment, ItsPortal, Itself, OtherPortal];
const WITHIN_APP: &[TokenScope] = &[Everything, ItsApp, ItsEnvironment, OtherEnvironment];
pub const ANY_SCOPE: &[TokenScope] = &[
    Everything,
    ItsApp,
    ItsEnvironment,
    ItsPortal,
    Itself,
    OtherPortal,
    OtherEnvironment,
    OtherApp,
];

pub const MANIFEST: &str = r#"{"manifest": {"scopes": ["mail"], "jobs": {"services": ["mail"],
    "queues": [{"name": "work"}], "schedules": [{"name": "nightly", "cron": "0 3 29 2 *"}]}}}"#;

/// The route, the role, the scopes that do not get 404, and a body. `E` and `I` stand for the paths
/// of an environment and an installation. Rows run in order, so one that deletes comes last.
#[rustfmt::skip]
pub const ROUTES: &[(&str, RequiredAccess, &[TokenScope], &str)] = &[
    ("POST /queues/{name}/jobs", AppToken, INSIDE, r#"{"delaySeconds": 9999}"#),
    ("POST /jobs/batch", AppToken, INSIDE, r#"{"jobs": [{"queue": "work", "delaySeconds": 9999}]}"#),
    ("POST I/queues/{name}/jobs", Write, INSIDE, r#"{"delaySeconds": 9999}"#),
    ("POST I/jobs/batch", Write, INSIDE, r#"{"jobs": [{"queue": "work", "delaySeconds": 9999}]}"#),

    ("GET /jobs", AnyToken, ANY_SCOPE, ""),
    ("GET /jobs/{id}", AnyToken, INSIDE, ""),
    ("DELETE /jobs/{id}", Write, INSIDE, ""),
    ("POST /jobs/{id}/cancel", AppTokenOrWrite, INSIDE, ""),
    ("POST /jobs/{id}/replay", Write, INSIDE, ""),
    ("POST /jobs/replay", Write, INSIDE, r#"{"app": "crm", "env": "live", "portal": "default"}"#),

    ("GET /services/{name}/call/{path}", RunningJob, ANY_SCOPE, ""),
    ("POST /services/{name}/call/{path}", RunningJob, ANY_SCOPE, ""),
    ("PUT /services/{name}/call/{path}", RunningJob, ANY_SCOPE, ""),
    ("PATCH /services/{name}/call/{path}", RunningJob, ANY_SCOPE, ""),
    ("DELETE /services/{name}/call/{path}", RunningJob, ANY_SCOPE, ""),
    ("GET /services", Operator, ANY_SCOPE, ""),
    ("GET /services/{name}", Operator, ANY_SCOPE, ""),
    ("PUT /services/{name}", Operator, ANY_SCOPE, ""),
    ("DELETE /services/{name}", Operator, ANY_SCOPE, ""),

    ("GET /apps", Read, ANY_SCOPE, ""),
    ("GET /apps/{app}", Read, WITHIN_APP, ""),
    ("GET /apps/{app}/env", Read, WITHIN_APP, ""),
    ("DELETE /apps/{app}", Operator, OWNS_APP, ""),
    ("GET E", Read, OWNS_ENVIRONMENT, ""),
    ("PUT E", Write, OWNS_ENVIRONMENT, MANIFEST),
    ("PATCH E", Write, OWNS_ENVIRONMENT, r#"{"paused": false}"#),
    ("DELETE E", Operator, OWNS_ENVIRONMENT, ""),
    ("POST E/rollback", Write, OWNS_ENVIRONMENT, ""),
    ("POST E/secret/rotate", Write, OWNS_ENVIRONMENT, ""),

    ("GET /portals", Read, ANY_SCOPE, ""),
    ("GET /portals/{key}", Read, INSIDE, ""),
    ("PUT /portals/{key}", Write, OWNS_PORTAL, r#"{"name": "Main"}"#),
    ("DELETE /portals/{key}", Operator, OWNS_PORTAL, ""),

    ("GET /installations", Read, ANY_SCOPE, ""),
    ("GET E/portals", Read, USES_ENVIRONMENT, ""),
    ("GET I", Read, INSIDE, ""),
    ("PUT I", Write, INSIDE, r#"{"active": true}"#),
    ("GET I/queues", Read, INSIDE, ""),
    ("GET I/queues/{name}", Read, INSIDE, ""),
    ("PATCH I/queues/{name}", Write, INSIDE, r#"{"paused": false}"#),
    ("GET I/schedules", Read, INSIDE, ""),
    ("GET I/schedules/{name}", Read, INSIDE, ""),
    ("PUT I/schedules/{name}", Write, INSIDE, r#"{"cron": "0 4 * * *"}"#),
    ("PATCH I/schedules/{name}", Write, INSIDE, r#"{"enabled": true}"#),
    ("DELETE I/schedules/{name}", Write, INSIDE, ""),
    ("POST I/schedules/{name}/run", Write, INSIDE, ""),

    ("GET /tokens", Operator, ANY_SCOPE, ""),
    ("POST /tokens", Operator, ANY_SCOPE, r#"{"name": "new", "role": "read"}"#),
    ("GET /tokens/{id}", Operator, ANY_SCOPE, ""),
    ("DELETE /tokens/{id}", Operator, ANY_SCOPE, ""),
    ("GET /audit", Read, ANY_SCOPE, ""),
    ("GET /gateways", Read, UNSCOPED, ""),
    ("GET /dev/clock", AnyToken, ANY_SCOPE, ""),
    ("POST /dev/clock", Operator, ANY_SCOPE, r#"{"advanceSeconds": 0, "mode": "jump"}"#),

    ("DELETE I", Operator, INSIDE, ""),
];
