import assert from "node:assert/strict";
import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { test } from "node:test";
import express from "express";
import { defineJobs, enqueue, handleJobRequest, readContext } from "onegate-sdk";
import { nodeListener, oneMiddleware } from "onegate-sdk/node";
import { env, signContextHeaders, signJobRequest } from "../support/requests.js";
import { serve, startScriptedApi } from "../support/servers.js";

const jobs = defineJobs({ queues: { work: (job) => ({ summary: job.rawBody }) } });
const app = { fetch: (request, env, execution) => handleJobRequest(request, env, execution, jobs) };
const rawBody = '{"id": 3889108265204450030}';

async function deliver(origin, { path, ...init } = signJobRequest({ rawBody })) {
  const response = await fetch(origin + path, init);
  return { ...(await response.json()), status: response.status };
}

const adapters = { oneMiddleware: oneMiddleware(jobs, env), nodeListener: nodeListener(app, env) };
const keepRaw = (request, _response, bytes) => Object.assign(request, { rawBody: bytes });
const harmlessParsers = {
  "no parser": (_request, _response, next) => next(),
  "a parser of another type": express.urlencoded(),
  "express.raw": express.raw({ type: "*/*" }),
  "a parser that keeps rawBody": express.json({ verify: keepRaw }),
};

for (const [adapter, handler] of Object.entries(adapters)) {
  for (const [name, parser] of Object.entries(harmlessParsers)) {
    test(`${adapter} gets a job's exact bytes after ${name}`, async (t) => {
      const origin = await serve(t, express().use(parser).use("/base/__one", handler));
      assert.equal((await deliver(`${origin}/base`)).summary, rawBody);
    });
  }

  test(`${adapter} after express.json() responds with 503 and says what to move`, async (t) => {
    t.mock.method(console, "error", () => {});
    const result = await deliver(await serve(t, express().use(express.json(), handler)));
    assert.deepEqual([result.status, result.code], [503, "ONE-SDK-E-079"]);
    assert.match(result.detail, /before express\.json/);
  });

  test(`${adapter} rejects an oversized job request with 401`, async (t) => {
    const request = signJobRequest({ rawBody: `"${"x".repeat(1_100_000)}"` });
    assert.equal((await deliver(await serve(t, express().use(handler)), request)).status, 401);
  });
}

test("an Express route keeps its request's context past an event-based parser", async (t) => {
  const api = await startScriptedApi(t, { status: 202, json: { id: "1" } });
  const server = express()
    .use(oneMiddleware(jobs, { ...env, ONEGATE_URL: api.url }))
    .use((request, _response, next) => request.on("end", next).resume())
    .post("/", async (request, response) => {
      await enqueue("work");
      response.json(readContext(request.headers).user);
    });
  const headers = signContextHeaders();
  const body = "x".repeat(500_000);
  const result = await deliver(await serve(t, server), {
    path: "/",
    method: "POST",
    headers,
    body,
  });
  assert.equal(result.sub, "u1");
  assert.equal(api.calls[0].headers.authorization, `Bearer ${headers["x-one-context"]}`);
});

test("nodeListener verifies a large job whose request the app has copied", async (t) => {
  const job = signJobRequest({ rawBody: JSON.stringify("ş".repeat(100_000)) });
  const copiers = [
    (request) => new Request(request),
    async (request) => {
      assert.equal(await request.clone().text(), job.body);
      return request;
    },
  ];
  for (const copy of copiers) {
    const copying = { fetch: async (request, env) => app.fetch(await copy(request), env) };
    assert.equal((await deliver(await serve(t, nodeListener(copying, env)), job)).status, 200);
  }
});

test("nodeListener passes on the URL, the body, the status and every cookie", async (t) => {
  const headers = [
    ["set-cookie", "a=1"],
    ["set-cookie", "b=2"],
  ];
  const echo = async (request) =>
    new Response(`${request.url} ${await request.text()}`, { status: 201, headers });
  const origin = await serve(t, nodeListener({ fetch: echo }));
  const response = await fetch(`${origin}//a?b`, { method: "PUT", body: "hello" });
  assert.deepEqual(
    [response.status, await response.text(), response.headers.getSetCookie()],
    [201, `${origin}//a?b hello`, ["a=1", "b=2"]],
  );
});

test("nodeListener responds to a crash with 500 and a malformed Host with 400", async (t) => {
  t.mock.method(console, "error", () => {});
  const origin = await serve(t, nodeListener({ fetch: () => Promise.reject(new Error("secret")) }));
  const crashed = await fetch(origin);
  assert.deepEqual([crashed.status, await crashed.text()], [500, ""]);
  const [response] = await once(
    httpRequest(origin, { headers: { host: "a b" } }).end(),
    "response",
  );
  assert.equal(response.statusCode, 400);
});
