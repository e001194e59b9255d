import assert from "node:assert/strict";
import { test } from "node:test";
import { BackendClient, defineJobs, handleJobRequest } from "onegate-sdk";
import { env, signJobRequest, toRequest } from "../support/requests.js";
import { startScriptedApi } from "../support/servers.js";

async function callInJob(t, reply, ...args) {
  const { url, calls } = await startScriptedApi(t, reply);
  const client = new BackendClient({ baseUrl: url, authorization: null });
  const jobs = defineJobs({ queues: { work: async () => ({ data: await client.call(...args) }) } });
  const request = signJobRequest();
  const response = await handleJobRequest(toRequest(request), env, undefined, jobs);
  return { calls, request, status: response.status, result: await response.json() };
}

test("a service is called through the gateway with the job's context alone", async (t) => {
  const options = { body: { to: "a" }, headers: { authorization: "Bearer mine" } };
  const reply = { status: 200, json: { sent: 1 } };
  const { calls, request, result } = await callInJob(
    t,
    reply,
    "mail.execute",
    "/send?x=1",
    options,
  );
  const [{ method, url, headers, text }] = calls;
  assert.equal(
    `${method} ${url} ${text}`,
    'POST /api/v1/services/mail.execute/call/send?x=1 {"to":"a"}',
  );
  assert.equal(headers.authorization, `Bearer ${request.headers["x-one-context"]}`);
  assert.deepEqual(result.data, { sent: 1 });
});

test("an unapproved service fails the job, and a busy one has it retried", async (t) => {
  t.mock.method(console, "error", () => {});
  const unapproved = await callInJob(
    t,
    { status: 403, json: { detail: "not approved" } },
    "mail",
    "",
  );
  assert.deepEqual([unapproved.status, unapproved.result.detail], [403, "not approved"]);
  assert.equal((await callInJob(t, { status: 429 }, "mail", "")).status, 500);
});

test("a path cannot leave its service", async (t) => {
  for (const path of ["../../../jobs", "a/%2e%2e/%2E%2e/x", "..\\x"]) {
    const { calls, result } = await callInJob(t, { status: 200 }, "mail", path);
    assert.deepEqual([result.code, calls], ["ONE-SDK-E-081", []]);
  }
});

test("a service call outside a job is rejected", async () => {
  await assert.rejects(new BackendClient().call("mail", "send"), { code: "ONE-SDK-E-082" });
});
