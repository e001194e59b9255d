"""Runs schemathesis against a temporary gateway and its own OpenAPI document.

pip install -r tests/openapi/requirements.txt
python tests/openapi/check.py target/debug/onegate [options of `schemathesis run`]
"""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.request import Request, urlopen

HERE = Path(__file__).resolve().parent


class App(BaseHTTPRequestHandler):
    """A mock of every app, service and alert receiver."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def start_gateway(binary: str, directory: str, token: str) -> subprocess.Popen[str]:
    command = [binary, "serve", "--data-dir", f"{directory}/data", "--app-networks", "127.0.0.1"]
    command += ["--api-addr", "127.0.0.1:0", "--edge-addr", "127.0.0.1:0"]
    # None of the caller's settings, so that no real database can be picked up.
    settings = {"PATH": os.environ["PATH"], "ONEGATE_ADMIN_TOKEN": token}
    return subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True)


def send_json(method: str, url: str, token: str, body: object = None) -> dict:
    data = None if body is None else json.dumps(body).encode()
    with urlopen(
        Request(url, data, {"Authorization": f"Bearer {token}"}, method=method)
    ) as response:
        return json.load(response)


def run_schemathesis(api: str, token: str, app_url: str, directory: str, options: list[str]) -> int:
    schedule = {"name": "work", "cron": "0 3 * * *"}
    manifest = {"jobs": {"queues": [{"name": "work"}], "schedules": [schedule]}}
    deploy = {"url": app_url, "manifest": manifest}
    send_json("PUT", f"{api}/apps/crm/env/live", token, deploy)
    # Another app enqueues, since generated calls revoke the tokens of the first.
    app = send_json(
        "PUT", f"{api}/apps/billing/env/live", token, deploy | {"portals": ["billing-portal"]}
    )
    send_json("PUT", f"{api}/apps/spare/env/live", token, deploy | {"portals": ["spare"]})
    known = {
        "appUrl": app_url,
        "appToken": app["appToken"],
        "tokenIds": [one["id"] for one in send_json("GET", f"{api}/tokens", token)["tokens"]],
        "job": send_json("POST", f"{api}/queues/work/jobs", app["appToken"], {})["id"],
        "manifest": manifest,
    }
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {token}", "--checks", "all"]
    # A schema cannot express every rule, such as which cron expressions are valid. And the wrong
    # tokens that ignored_auth sends soon get the sign-in limit's 429 in place of 401.
    command += ["--exclude-checks", "positive_data_acceptance,ignored_auth", *options]
    hooks = {"SCHEMATHESIS_HOOKS": str(HERE / "hooks.py"), "KNOWN": json.dumps(known)}
    return subprocess.call(command, cwd=directory, env=os.environ | hooks)


def main(binary: str, *options: str) -> int:
    app = ThreadingHTTPServer(("127.0.0.1", 0), App)
    Thread(target=app.serve_forever, daemon=True).start()
    token = secrets.token_urlsafe(48)
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)  # Under root, Postgres runs as another user.
        with start_gateway(binary, directory, token) as gateway:
            try:
                assert gateway.stdout
                api = gateway.stdout.readline().split()[1] + "/api/v1"
                return run_schemathesis(
                    api, token, f"http://127.0.0.1:{app.server_port}", directory, [*options]
                )
            finally:
                gateway.terminate()
                gateway.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
