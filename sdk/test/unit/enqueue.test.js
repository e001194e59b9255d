import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import {
  defineJobs,
  enqueue,
  enqueueBatch,
  handleJobRequest,
  oneApp,
  RawJson,
  scheduler,
} from "onegate-sdk";
import { env, signContextHeaders, signJobRequest, toRequest } from "../support/requests.js";
import { startScriptedApi } from "../support/servers.js";

const id = randomUUID();
const accepted = { status: 202, json: { id, duplicate: false } };
const errorReply = (status, code, headers) => ({ status, headers, json: { code, detail: "why" } });

async function mockGateway(t, ...replies) {
  const { url, calls } = await startScriptedApi(t, ...replies);
  Object.assign(process.env, { ONEGATE_URL: `${url}/`, ONEGATE_APP_TOKEN: "app-token" });
  return calls;
}

const runInRequest = (headers, work) =>
  oneApp({ fetch: async () => Response.json(await work()) }).fetch(
    toRequest({ path: "/", headers }),
    env,
  );
const runInJob = (work, request = signJobRequest()) =>
  handleJobRequest(toRequest(request), env, undefined, defineJobs({ queues: { work } }));

test("outside a request, enqueue uses the app token and the given portal", async (t) => {
  const calls = await mockGateway(t, accepted);
  const body = new RawJson('{"id":3889108265204450030}');
  const options = { portal: "acme", delaySeconds: 0.5, idempotencyKey: "k" };
  assert.deepEqual(await enqueue("work", body, options), { id, duplicate: false });
  const [{ url, headers, text }] = calls;
  assert.equal(url, "/api/v1/queues/work/jobs");
  assert.deepEqual(
    [headers.authorization, headers["x-one-portal-key"]],
    ["Bearer app-token", "acme"],
  );
  assert.equal(text, `{"delaySeconds":0.5,"idempotencyKey":"k","body":${body.text}}`);
});

test("concurrent requests each enqueue with their own context", async (t) => {
  const calls = await mockGateway(t, accepted);
  const users = ["a", "b", "c"].map((sub) => signContextHeaders({ user: { sub } }));
  const later = (index) => async () =>
    enqueue("work", await new Promise((go) => setImmediate(go, index)));
  await Promise.all(users.map((headers, index) => runInRequest(headers, later(index))));
  assert.equal(calls.length, 3);
  for (const { headers, text } of calls) {
    assert.equal(headers.authorization, `Bearer ${users[JSON.parse(text).body]["x-one-context"]}`);
  }
});

test("a request never falls back to the app token or reaches another portal", async (t) => {
  const calls = await mockGateway(t, accepted);
  const bare = await runInRequest({}, () => enqueue("work"));
  assert.deepEqual([bare.status, (await bare.json()).code], [401, "ONE-SDK-E-074"]);
  const otherPortal = await runInRequest(signContextHeaders(), () =>
    enqueue("work", 1, { portal: "other" }),
  );
  assert.equal(otherPortal.status, 400);
  assert.deepEqual(calls, []);
});

test("a job enqueues with its own context and trace, and with no other", async (t) => {
  t.mock.method(console, "error", () => {});
  const calls = await mockGateway(t, accepted);
  const request = signJobRequest();
  request.headers.traceparent = `00-${"a".repeat(32)}-${"b".repeat(16)}-01`;
  await runInJob(() => enqueue("next"), request);
  assert.equal(calls[0].headers.authorization, `Bearer ${request.headers["x-one-context"]}`);
  assert.equal(calls[0].headers.traceparent, request.headers.traceparent);
  Object.assign(request.headers, signContextHeaders());
  assert.equal((await runInJob(() => enqueue("next"), request)).status, 500);
  assert.equal(calls.length, 1);
});

test("a lost response is retried with the same key, and is no duplicate to the caller", async (t) => {
  const again = { status: 202, json: { id, duplicate: true } };
  const calls = await mockGateway(t, "disconnect", errorReply(503, "ONE-OUT-E-017"), again);
  assert.deepEqual(await enqueue("work"), { id, duplicate: false });
  await enqueue("work");
  const keys = calls.map(({ text }) => JSON.parse(text).idempotencyKey);
  assert.deepEqual(
    keys.map((key) => key === keys[0]),
    [true, true, true, false],
  );
});

test("a gateway that never responds gives ONE-SDK-E-074 after four tries", async (t) => {
  const calls = await mockGateway(t, "disconnect");
  await assert.rejects(enqueue("work"), {
    status: 503,
    code: "ONE-SDK-E-074",
    message: /ONEGATE_URL/,
  });
  assert.equal(calls.length, 4);
});

test("a rejection keeps the gateway's status and code, and is not retried", async (t) => {
  const calls = await mockGateway(t, errorReply(404, "ONE-OUT-E-012"));
  await assert.rejects(enqueue("work"), { status: 404, code: "ONE-OUT-E-012", message: "why" });
  assert.equal(calls.length, 1);
});

test("a job that meets the enqueue limit is retried, not failed", async (t) => {
  t.mock.method(console, "error", () => {});
  const calls = await mockGateway(t, errorReply(429, "ONE-OUT-E-016", { "retry-after": "60" }));
  const response = await runInJob(() => enqueue("next"));
  assert.deepEqual([response.status, (await response.json()).code], [500, "ONE-OUT-E-016"]);
  assert.equal(calls.length, 1);
});

test("bad input is rejected with its code before anything is sent", async (t) => {
  const calls = await mockGateway(t, accepted);
  const circular = {};
  circular.self = circular;
  const invalidCalls = [
    ["070", () => enqueue("../jobs")],
    ["070", () => enqueue(undefined)],
    ["071", () => enqueue("work", circular)],
    ["071", () => enqueue("work", { n: 1n })],
    ["071", () => enqueue("work", () => {})],
    ["071", () => enqueue("work", [new RawJson("1")])],
    ["071", async () => new RawJson('1,"queue":"other"')],
    ["072", () => enqueue("work", "ş".repeat(32_768))],
    ["072", () => enqueueBatch(Array(1001).fill({ queue: "work" }))],
    ["073", () => enqueue("work", 1, { delaySeconds: 86_401 })],
    ["073", () => enqueue("work", 1, { delaySeconds: Number.NaN })],
    ["073", () => enqueue("work", 1, { delaySeconds: 1, runAt: 1 })],
    ["073", () => scheduler.runAt("2030-01-01T09:00:00", "work")],
    ["073", () => scheduler.runAt(Temporal.PlainDateTime.from("2030-01-01T09:00"), "work")],
    ["073", () => scheduler.runAt(undefined, "work")],
    ["073", () => scheduler.runAt(null, "work")],
    ["073", () => scheduler.runAfter(-1, "work")],
    ["081", () => enqueue("work", 1, { orderKey: "" })],
    ["081", () => enqueue("work", 1, { orderKey: "a\0" })],
    ["081", () => enqueue("work", 1, { debounceKey: "ş".repeat(128) })],
    ["081", () => scheduler.cancel("../../tokens")],
  ];
  for (const [code, call] of invalidCalls) {
    await assert.rejects(call, { code: `ONE-SDK-E-${code}` }, String(call));
  }
  assert.deepEqual(calls, []);
  await enqueue("work", "x".repeat(65_534), { delaySeconds: 86_400 });
});

test("every form of an exact time is sent as the same one", async (t) => {
  const zoned = Temporal.ZonedDateTime.from("2030-01-31T09:00[Europe/Istanbul]");
  const ms = Date.UTC(2030, 0, 31, 6);
  const times = [zoned, zoned.toInstant(), new Date(ms), ms, "2030-01-31T09:00:00+03:00"];
  const calls = await mockGateway(t, ...times.map(() => accepted));
  for (const time of times) await scheduler.runAt(time, "work");
  assert.deepEqual(
    calls.map(({ text }) => JSON.parse(text).runAt),
    Array(5).fill(ms),
  );
});

test("each job of a batch gets a key of its own", async (t) => {
  const calls = await mockGateway(t, { status: 202, json: { ids: [id, id] } });
  assert.deepEqual(await enqueueBatch([{ queue: "aa" }, { queue: "aa" }]), { ids: [id, id] });
  const [first, second] = JSON.parse(calls[0].text).jobs;
  assert.notEqual(first.idempotencyKey, second.idempotencyKey);
});

test("cancelling a job that the gateway has deleted gives false", async (t) => {
  await mockGateway(t, errorReply(404, "not-found"), { status: 404 });
  assert.equal(await scheduler.cancel(id), false);
  await assert.rejects(scheduler.cancel(id), { status: 404 });
});

test("a missing or malformed ONEGATE_URL is named", async () => {
  for (const url of ["", "localhost:8790"]) {
    process.env.ONEGATE_URL = url;
    await assert.rejects(enqueue("work"), { code: "ONE-SDK-E-077", message: /^ONEGATE_URL/ });
  }
});
