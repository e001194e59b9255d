"""Keeps generated requests on this machine, and directs most of them to existing resources."""

import json
import os
import random

import requests
import schemathesis

KNOWN = json.loads(os.environ["KNOWN"])
# The gateway resolves these, and may connect to them.
URL_FIELDS = {"url", "alertUrl", "jwksUrl"}
APP_ROUTES = {"/queues/{name}/jobs", "/jobs/batch"}
EXISTING = {"app": "crm", "env": "live", "portal": "default", "key": "default", "name": "work"}
rng = random.Random(0)


def should_use_fixtures() -> bool:
    return rng.random() < 0.75


def redirect_urls(value: object, is_url: bool = False) -> object:
    """Points every URL at the mock, also one that an array could give in a field's position."""
    match value:
        case str() if is_url or "http" in "".join(value.lower().split()):
            return KNOWN["appUrl"]
        case dict():
            return {key: redirect_urls(item, key in URL_FIELDS) for key, item in value.items()}
        case list():
            return [redirect_urls(item, is_url) for item in value]
    return value


def use_existing_resources(case: schemathesis.Case) -> None:
    existing = EXISTING | ({"id": KNOWN["job"]} if case.path.startswith("/jobs") else {})
    if case.path.endswith("/schedules/{name}") and case.method in ("PUT", "DELETE"):
        existing["name"] = "own"
    case.path_parameters.update({k: v for k, v in existing.items() if k in case.path_parameters})
    if not isinstance(case.body, dict):
        return
    if isinstance(case.body.get("manifest"), dict):
        case.body["manifest"] |= KNOWN["manifest"]
    if existing["name"] == "own":
        case.body = {"cron": "0 4 * * *", "body": case.body}
    jobs = case.body.get("jobs")
    for job in [case.body, *(jobs if isinstance(jobs, list) else [])]:
        if isinstance(job, dict) and isinstance(job.get("queue"), str):
            job["queue"] = "work"


def rename_path_parameters(case: schemathesis.Case, names: dict[str, str]) -> None:
    for key, value in case.path_parameters.items():
        case.path_parameters[key] = names.get(str(value), value)


def authenticate_as_app(request: requests.PreparedRequest) -> requests.PreparedRequest:
    if "Authorization" in request.headers:
        request.headers["Authorization"] = f"Bearer {KNOWN['appToken']}"
    # Here and not on the case, where an edit makes schemathesis put an omitted token back.
    if should_use_fixtures():
        request.headers.pop("X-One-Portal-Key", None)
    return request


@schemathesis.hook
def before_call(_: schemathesis.HookContext, case: schemathesis.Case, kwargs: dict) -> None:
    if isinstance(case.body, bytes):
        case.body = case.body.replace(b"{", b"(")  # Raw bytes must not parse as an object.
    elif isinstance(case.body, dict | list):
        case.body = redirect_urls(case.body)

    if case.path in APP_ROUTES:
        kwargs["auth"] = authenticate_as_app

    # Schemathesis reuses names from responses, and would soon remove what later calls need.
    rename_path_parameters(case, {"billing": "crm", "billing-portal": "default"})
    if case.method == "DELETE" and "/schedules/" not in case.path:
        rename_path_parameters(case, dict.fromkeys(KNOWN["tokenIds"], KNOWN["job"]))
        rename_path_parameters(case, {"crm": "spare", "default": "spare"})
    elif should_use_fixtures() and case.meta and case.meta.phase.name != "stateful":
        use_existing_resources(case)
