// Writes dump.sql, fixture.json and responses.json for the upgrade tests, by driving onegate 0.1.0.
//
//   node generate.ts BINARY DATABASE_URL
//
// DATABASE_URL names an empty database on PostgreSQL 15. psql and pg_dump must be on PATH.
// Every secret in the output is generated for these tests and protects nothing.

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

type Json = any;

const [binary, databaseUrl] = process.argv.slice(2);
if (!binary || !databaseUrl) throw new Error("usage: node generate.ts BINARY DATABASE_URL");

const CRM = "/apps/crm/env/live";
const SHOP = "/apps/shop/env/live";
const ACME = `${CRM}/portals/acme`;
const GLOBEX = `${CRM}/portals/globex`;
const secretKey = randomBytes(32).toString("base64");
const adminToken = "og_the-operator-token-of-the-upgrade-tests-dump-0.1.0";
const jwtSecret = "the-identity-provider-secret-of-the-upgrade-tests";
const rawBody = '{"z":3889108265204450030, "a":"\\u0000 ş"}';
using workingDirectory = mkdtempDisposableSync(join(tmpdir(), "onegate-"));

/** Responds with the status in a job's body, or never if the body is "hang". */
const app = createServer(async (request, response) => {
  const { body }: Json = await json(request);
  if (body === "hang") return;
  const logs = [{ level: "info", message: "handled" }];
  response.writeHead(body?.status ?? 200);
  response.end(JSON.stringify({ summary: "summary", detail: "detail", data: { rows: 3 }, logs }));
}).listen(0, "127.0.0.1");
await once(app, "listening");
const appUrl = `http://127.0.0.1:${(app.address() as AddressInfo).port}`;

let gateway: ChildProcess;
let apiUrl: string;
process.on("exit", () => gateway?.kill("SIGKILL"));

async function startGateway(): Promise<void> {
  const env = {
    ONEGATE_DATABASE_URL: databaseUrl,
    ONEGATE_API_ADDR: "127.0.0.1:0",
    ONEGATE_EDGE_ADDR: "127.0.0.1:0",
    ONEGATE_APP_NETWORKS: "127.0.0.0/8",
    ONEGATE_ADMIN_TOKEN: adminToken,
    ONEGATE_SECRET_KEY: secretKey,
    ONEGATE_SHUTDOWN_GRACE_SECONDS: "0",
  };
  const cwd = workingDirectory.path;
  gateway = spawn(resolve(binary), ["dev"], { env, cwd, stdio: ["ignore", "pipe", "inherit"] });
  apiUrl = "";
  createInterface(gateway.stdout!).on("line", (line) => {
    if (line.startsWith("API ")) apiUrl = line.slice(4).trim();
  });
  await waitUntil("the gateway is ready", () => apiUrl !== "");
}

async function stopGateway(signal: NodeJS.Signals): Promise<void> {
  gateway.kill(signal);
  await once(gateway, "exit");
}

async function waitUntil(condition: string, poll: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = Date.now() + 60_000;
  while (!(await poll())) {
    if (Date.now() > deadline) throw new Error(`timed out after 60 s waiting until ${condition}`);
    await sleep(100);
  }
}

/** A `JSON.parse` reviver that keeps the digits of an integer over 2^53. */
function keepLargeIntegers(_key: string, value: Json, context?: { source?: string }): Json {
  const isLarge = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isLarge ? (JSON as Json).rawJSON(context?.source) : value;
}

async function callApi(method: string, route: string, body?: Json, headers = {}): Promise<Json> {
  const response = await fetch(`${apiUrl}/api/v1${route}`, {
    method,
    headers: { authorization: `Bearer ${adminToken}`, ...headers },
    body: typeof body === "string" ? body : JSON.stringify(body),
  });
  const text = await response.text();
  if (!response.ok) throw new Error(`${method} ${route} returned ${response.status}: ${text}`);
  return text ? JSON.parse(text, keepLargeIntegers) : null;
}

function querySql(sql: string): string {
  return execFileSync("psql", ["-XAtc", sql, databaseUrl], { encoding: "utf8" }).trim();
}

/** Job ids by label. */
const jobs: Record<string, string> = {};

async function enqueueJob(label: string, installation: string, queue: string, item: Json): Promise<void> {
  const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
  jobs[label] = (await callApi("POST", `${installation}/queues/${queue}/jobs`, item, { traceparent })).id;
}

async function waitForAttempt(label: string, status: string, attempts = 1): Promise<void> {
  await waitUntil(`job ${label} is ${status}`, async () => {
    const job = await callApi("GET", `/jobs/${jobs[label]}`);
    return job.status === status && job.attempts === attempts;
  });
}

async function jumpClockTo(time: string): Promise<void> {
  await callApi("POST", "/dev/clock", { to: time, mode: "jump" });
  await callApi("POST", "/dev/clock", { advanceSeconds: 0 });
}

// Configuration. The dev clock is in 2090, so that no date in the dump depends on today's.
await startGateway();
await jumpClockTo("2090-03-01T00:00:00Z");
const queues = [
  { name: "work", retryDelaySeconds: 3600, timeoutSeconds: 3600, concurrency: 8 },
  { name: "mail", rateLimit: { count: 10, perSeconds: 1 }, priority: 5 },
  { name: "once", delivery: "at-most-once", timeoutSeconds: 3600 },
];
const schedules = [
  { name: "daily", cron: "0 6 * * *", timeZone: "UTC" },
  { name: "report", cron: "0 0 1 7 *", timeZone: "Europe/Berlin", timeoutSeconds: 3600 },
];
const buildCrmManifest = (queues: Json[]): Json => ({
  app: { slug: "crm", version: "1.0.0" },
  scopes: ["mail.send"],
  jobs: { services: ["mail.send"], queues, schedules },
});
const shopManifest = {
  app: { slug: "shop", version: "2.0.0" },
  jobs: { queues: [{ name: "sync", concurrency: 1, maxRetries: 10, retryDelaySeconds: 1 }] },
};
const crm = await callApi("PUT", CRM, {
  url: appUrl,
  manifest: buildCrmManifest([...queues, { name: "legacy" }]),
  headers: { "x-host-password": "open-sesame" },
  portals: ["acme", "globex"],
});
const shop = await callApi("PUT", SHOP, { url: appUrl, manifest: shopManifest, portals: ["acme", "initech"] });
const rotated = await callApi("POST", `${CRM}/secret/rotate`, { overlapSeconds: 1 });
const service = await callApi("PUT", "/services/mail.send", { url: appUrl, methods: ["POST"] });
const identity = { hs256Secret: jwtSecret, issuer: "sso", audience: "crm" };
await callApi("PUT", "/portals/acme", { name: "Acme", identity });
await callApi("PUT", ACME, {
  hosts: ["crm.example"],
  approvedServices: [{ name: "mail.send", options: { from: "crm" } }],
  limits: { concurrency: 16, enqueuePerSecond: 500, maxPending: 10_000 },
  alertUrl: `${appUrl}/alerts`,
});
await callApi("PATCH", SHOP, { alertUrl: `${appUrl}/alerts` });
await callApi("PUT", `${SHOP}/portals/initech`, { active: false });
const tokens: Record<string, string> = {};
const scopes = { operator: {}, write: { app: "crm" }, read: { portal: "globex" }, enqueue: { app: "crm", portal: "acme" } };
for (const [role, scope] of Object.entries(scopes)) {
  tokens[role] = (await callApi("POST", "/tokens", { name: role, role, ...scope })).token;
}
const revoked = await callApi("POST", "/tokens", { name: "revoked", role: "read" });
tokens.revoked = revoked.token;
await callApi("DELETE", `/tokens/${revoked.id}`);

// History of every status on two days. Each jump skips that day's run of `daily`.
for (const day of [1, 2]) {
  await jumpClockTo(`2090-03-0${day}T07:00:00Z`);
  await enqueueJob(`done${day}`, ACME, "work", { body: { day }, idempotencyKey: `day-${day}` });
  await enqueueJob(`failed${day}`, GLOBEX, "work", { body: { status: 422 } });
  await enqueueJob(`cancelled${day}`, ACME, "mail", { delaySeconds: 3600 });
  await callApi("POST", `/jobs/${jobs[`cancelled${day}`]}/cancel`);
  await callApi("POST", `${ACME}/schedules/daily/run`);
  await callApi("POST", "/dev/clock", { advanceSeconds: 0 });
}
await enqueueJob("ofRemovedQueue", ACME, "legacy", { delaySeconds: 3600 });
await callApi("PUT", CRM, { manifest: buildCrmManifest(queues), allowRemovals: true });

// Schedules: overridden, disabled, an admin's own, and in cooldown after an interruption.
await callApi("PATCH", `${ACME}/schedules/daily`, { cron: "30 20 * * *", timeZone: "Asia/Tokyo" });
await callApi("PATCH", `${GLOBEX}/schedules/daily`, { enabled: false });
await callApi("PUT", `${GLOBEX}/schedules/export`, { cron: "0 12 * * *", timeZone: "UTC", queue: "work", body: [7] });
jobs.runInCooldown = (await callApi("POST", `${ACME}/schedules/report/run`, { body: "hang" })).id;
await waitForAttempt("runInCooldown", "running");
await stopGateway("SIGTERM");
await startGateway();

// An open circuit: 7 jobs fail 20 attempts in a row. Its alert is delivered before the dump.
for (let index = 0; index < 7; index++) {
  await enqueueJob(`behindCircuit${index}`, `${SHOP}/portals/acme`, "sync", { body: { status: 503 } });
}
await waitUntil("the circuit is open", async () => (await callApi("GET", `${SHOP}/portals/acme/queues/sync`)).held);
await callApi("PATCH", SHOP, { paused: true });
await waitUntil("the alert is delivered", () => querySql("SELECT count(*) FROM onegate.alerts") === "0");

// Live jobs.
await enqueueJob("retrying", ACME, "work", { body: { status: 500 } });
await waitForAttempt("retrying", "pending");
await enqueueJob("delayed", GLOBEX, "work", { runAt: "2090-03-02T10:00:00Z" });
await enqueueJob("debounced", ACME, "work", { body: "first", debounceKey: "d", delaySeconds: 7200 });
await callApi("PATCH", `${ACME}/queues/mail`, { paused: true });
await enqueueJob("inPausedQueue", ACME, "mail", {});
await enqueueJob("running", ACME, "work", { body: "hang", debounceKey: "claimed" });
await enqueueJob("runningAtMostOnce", ACME, "once", { body: "hang" });
await enqueueJob("runningOrdered", ACME, "work", { body: "hang", orderKey: "a" });
await enqueueJob("blocked1", ACME, "work", { orderKey: "a" });
await enqueueJob("blocked2", ACME, "work", { orderKey: "a" });
await enqueueJob("cancelledInSql", GLOBEX, "work", { orderKey: "b", delaySeconds: 3600 });
await enqueueJob("awaitingWakeup1", GLOBEX, "work", { orderKey: "b" });
await enqueueJob("awaitingWakeup2", GLOBEX, "work", { orderKey: "b" });
jobs.runningRun = (await callApi("POST", `${GLOBEX}/schedules/report/run`, { body: "hang" })).id;
const runningLabels = Object.keys(jobs).filter((label) => label.startsWith("running"));
for (const label of runningLabels) await waitForAttempt(label, "running");
// Both environments are paused, so that no gateway sends to `appUrl` after the dump is loaded.
await callApi("PATCH", CRM, { paused: true });
await enqueueJob("pending", ACME, "work", `{"body":${rawBody},"idempotencyKey":"pending"}`);
const expiredPartitions = "SELECT count(*) FROM pg_tables WHERE tablename ~ '^job_history_(?!2090)'";
await waitUntil("retention has dropped today's partitions", () => querySql(expiredPartitions) === "0");
await stopGateway("SIGKILL");

// With no gateway running, the wake-ups of these two calls stay in the table.
querySql(`SELECT onegate.cancel('${crm.appToken}', '${jobs.cancelledInSql}')`);
jobs.enqueuedInSql = querySql(`SELECT onegate.enqueue('${crm.appToken}', 'work', '"sql"', portal => 'globex')`);
querySql("UPDATE onegate.nodes SET name = 'killed gateway'");
const dumpedAt = querySql("SELECT to_json(onegate.gateway_now()) #>> '{}'");
const options = ["--schema=onegate", "--no-owner", "--no-toast-compression", "--rows-per-insert=100"];
const dump = execFileSync("pg_dump", [...options, databaseUrl], { encoding: "utf8" })
  .replace(/^(--\n-- .*\n--\n|-- Dumped .*\n|\\(un)?restrict .*\n|SET transaction_timeout .*\n)/gm, "")
  .replace(/\n{3,}/g, "\n\n");
const header = "-- Written by generate.ts with onegate 0.1.0. Do not edit.\n";
writeFileSync(join(import.meta.dirname, "dump.sql"), `${header}${dump.trimEnd()}\n`);

// What 0.1.0 itself returns after it has restarted on this state and rescued the running jobs.
await startGateway();
await waitUntil("the running jobs are rescued", async () => (await callApi("GET", "/jobs?status=running")).jobs.length === 0);
await sleep(3000);
const routes = [
  ...["/apps", CRM, SHOP, "/portals", "/installations", "/services", "/tokens", "/audit?limit=1000"],
  ...[ACME, GLOBEX, `${SHOP}/portals/acme`].flatMap((route) => [`${route}/queues`, `${route}/schedules`]),
  ...["done", "cancelled", "skipped"].map((status) => `/jobs?status=${status}`),
  "/jobs?status=failed&name=work",
  "/jobs?endedBefore=2090-03-02T00:00:00Z",
  ...Object.values(jobs).map((id) => `/jobs/${id}`),
];
const responses: string[] = [];
for (const route of routes) {
  responses.push(`  ${JSON.stringify(route)}: ${JSON.stringify(await callApi("GET", route))}`);
}
writeFileSync(join(import.meta.dirname, "responses.json"), `{\n${responses.join(",\n")}\n}\n`);
const apps = {
  crm: { manifest: buildCrmManifest(queues), appToken: crm.appToken, signingSecret: rotated.signingSecret },
  shop: { manifest: shopManifest, appToken: shop.appToken, signingSecret: shop.signingSecret },
};
const secrets = { secretKey, adminToken, jwtSecret, expiredSecret: crm.signingSecret, serviceSecret: service.signingSecret };
const fixture = { dumpedAt, ...secrets, rawBody, apps, tokens, jobs };
writeFileSync(join(import.meta.dirname, "fixture.json"), `${JSON.stringify(fixture, null, 2)}\n`);
await stopGateway("SIGTERM");
app.close().closeAllConnections();
