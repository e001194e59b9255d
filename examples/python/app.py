"""A onegate app with no SDK: a job is a POST that Standard Webhooks can verify."""

import json
import os
import sqlite3
import traceback
from collections.abc import Callable
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, TypedDict

from standardwebhooks import Webhook, WebhookVerificationError

MAX_REQUEST_BYTES = 1024 * 1024
DATABASE_FILE = os.environ.get("DATABASE_FILE", "ledger.db")
WEBHOOK = Webhook(os.environ["ONEGATE_SIGNING_SECRET"])


class Job(TypedDict):
    id: str
    kind: str
    name: str
    portal: str
    body: Any


class InvalidJobError(Exception):
    """A fault in the job itself, which a retry cannot fix."""


def record_payment(job: Job, db: sqlite3.Connection) -> str:
    match job["body"]:
        case {"cents": int(cents)} if 0 < cents < 2**63:
            # A job can arrive twice. With its id as the key, a repeat writes nothing.
            row = (job["id"], job["portal"], cents)
            added = db.execute("INSERT OR IGNORE INTO payments VALUES (?, ?, ?)", row).rowcount
            return f"Recorded {cents} cents" if added else "Already recorded"
        case _:
            raise InvalidJobError('The body must be {"cents": a positive integer}.')


def compute_daily_total(job: Job, db: sqlite3.Connection) -> str:
    query = "SELECT coalesce(sum(cents), 0) FROM payments WHERE portal = ?"
    (cents,) = db.execute(query, (job["portal"],)).fetchone()
    return f"{cents} cents in all"


HANDLERS: dict[str, Callable[[Job, sqlite3.Connection], str]] = {
    "/__one/jobs/queue/record-payment": record_payment,
    "/__one/jobs/schedule/daily-total": compute_daily_total,
}


class JobRequestHandler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        # Without X-One-Error, a 401 or a 404 tells the gateway that the deployment is at fault.
        try:
            job = self.verify_job()
        except (WebhookVerificationError, ValueError) as error:
            return self.send_json(401, {"detail": f"The job request was rejected: {error}"})
        if self.path not in HANDLERS:
            return self.send_json(404, {"detail": f"{job['name']} has no handler."})
        try:
            with closing(sqlite3.connect(DATABASE_FILE)) as db, db:
                summary = HANDLERS[self.path](job, db)
        except InvalidJobError as error:
            return self.send_json(422, {"detail": str(error)}, error_code="LEDGER-INVALID")
        except Exception as error:
            traceback.print_exc()
            return self.send_json(500, {"detail": str(error)})
        return self.send_json(200, {"summary": summary})

    def verify_job(self) -> Job:
        length = int(self.headers.get("Content-Length", "0"))
        if not 0 < length <= MAX_REQUEST_BYTES:
            raise ValueError("it is empty or too large")
        job: Job = WEBHOOK.verify(self.rfile.read(length), dict(self.headers))
        # The signature covers the body and not the path.
        if self.path != f"/__one/jobs/{job['kind']}/{job['name']}":
            raise ValueError("it was signed for another job")
        return job

    def send_json(self, status: int, fields: dict[str, str], error_code: str | None = None) -> None:
        body = json.dumps(fields).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if error_code:
            self.send_header("X-One-Error", error_code)
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    # The gateway opens up to 64 connections at once, and the default backlog is 5.
    request_queue_size = 128


def main() -> None:
    with closing(sqlite3.connect(DATABASE_FILE)) as db:
        db.execute("CREATE TABLE IF NOT EXISTS payments (job_id PRIMARY KEY, portal, cents)")
    port = int(os.environ.get("PORT", "3000"))
    with Server(("127.0.0.1", port), JobRequestHandler) as server:
        print(f"Listening on http://127.0.0.1:{port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
