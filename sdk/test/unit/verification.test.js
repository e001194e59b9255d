import assert from "node:assert/strict";
import { test } from "node:test";
import { defineJobs, handleJobRequest } from "onegate-sdk";
import { env, generateSecret, SECRET, signJobRequest, toRequest } from "../support/requests.js";

async function deliver(request, withEnv = env) {
  const seen = [];
  const record = (job) => void seen.push(job);
  const jobs = defineJobs({ queues: { work: record, other: record }, schedules: { work: record } });
  const response = await handleJobRequest(toRequest(request), withEnv, undefined, jobs);
  return { response, job: seen[0], result: await response.json() };
}

const modifyRequest = (change) => {
  const request = signJobRequest({ rawBody: '"pay 1"' });
  return { ...request, ...change(request) };
};
const withHeader = (name, value) =>
  modifyRequest(({ headers }) => ({ headers: { ...headers, [name]: value } }));
const unsigned = {
  path: "/__one/jobs/queue/work",
  method: "POST",
  headers: { "x-one-auth": "job", "x-one-portal-key": "acme" },
  body: '{"body": {"n": 1}, "id": "try-1"}',
};

test("a request that is not a job gives null at once", () => {
  for (const path of ["/", "/api?next=/__one/jobs/queue/work", "/__one/jobs/other/work"]) {
    assert.equal(handleJobRequest(toRequest({ path }), env, undefined, defineJobs({})), null);
  }
});

test("a signed job runs, under a base path too", async () => {
  const request = signJobRequest({ rawBody: '{"n":"çğ😀"}' });
  const { response, job } = await deliver({ ...request, path: `/base/v2${request.path}` });
  assert.equal(response.status, 200);
  assert.deepEqual([job.id, job.body], [request.id, { n: "çğ😀" }]);
});

test("either signature of a rotation is enough", async () => {
  const other = generateSecret();
  assert.ok((await deliver(signJobRequest({ secrets: [other, SECRET] }))).job);
  assert.ok((await deliver(signJobRequest({ secrets: [SECRET, other] }))).job);
});

const rejections = {
  "no signature": unsigned,
  "another secret": signJobRequest({ secrets: [generateSecret()] }),
  "an empty signature": withHeader("webhook-signature", "v1,"),
  "another webhook-id": withHeader("webhook-id", "other"),
  "a timestamp that is not a number": withHeader("webhook-timestamp", "now"),
  "a changed body": modifyRequest(({ body }) => ({ body: body.replace("pay 1", "pay 9") })),
  "another queue's path": modifyRequest(() => ({ path: "/__one/jobs/queue/other" })),
  "another kind's path": modifyRequest(() => ({ path: "/__one/jobs/schedule/work" })),
  "an age of six minutes": signJobRequest({ at: new Date(Date.now() - 360_000) }),
  "a time six minutes ahead": signJobRequest({ at: new Date(Date.now() + 360_000) }),
  "two megabytes": signJobRequest({ rawBody: `"${"x".repeat(2e6)}"` }),
};
for (const [fault, request] of Object.entries(rejections)) {
  test(`a job request with ${fault} gets 401 without X-One-Error`, async () => {
    const { response, job, result } = await deliver(request);
    assert.deepEqual([response.status, result.code, job], [401, "ONE-SDK-E-078", undefined]);
    assert.equal(response.headers.get("x-one-error"), null);
  });
}

test("a missing or placeholder secret rejects every job and names the setting", async () => {
  for (const ONEGATE_SIGNING_SECRET of [undefined, "", "whsec_...", SECRET.slice(6)]) {
    const { response, result } = await deliver(signJobRequest(), { ONEGATE_SIGNING_SECRET });
    assert.equal(response.status, 401);
    assert.match(result.detail, /^ONEGATE_SIGNING_SECRET is not/);
  }
});

test("ONEGATE_ALLOW_UNSIGNED=1 takes an id, a body and the plain headers", async () => {
  const { job } = await deliver(unsigned, { ONEGATE_ALLOW_UNSIGNED: "1" });
  assert.deepEqual(
    [job.id, job.name, job.body, job.rawBody, job.portalKey, job.attempt],
    ["try-1", "work", { n: 1 }, '{"n": 1}', "acme", 1],
  );
});

test("an unsigned request still needs the value 1 and X-One-Auth", async () => {
  assert.equal((await deliver(unsigned, { ONEGATE_ALLOW_UNSIGNED: "0" })).response.status, 401);
  const bare = await deliver({ ...unsigned, headers: {} }, { ONEGATE_ALLOW_UNSIGNED: "1" });
  assert.equal(bare.response.status, 401);
});

test("a malformed job request gets 400", async () => {
  for (const body of ["", "{", "null", "[]", '{"id": 1}']) {
    const { response, result } = await deliver(
      { ...unsigned, body },
      { ONEGATE_ALLOW_UNSIGNED: 1 },
    );
    assert.deepEqual([response.status, result.code], [400, "ONE-SDK-E-076"]);
  }
});

test("a job without a handler gets 404 that the circuit breaker counts", async () => {
  for (const name of ["absent", "constructor"]) {
    const { response, result } = await deliver(signJobRequest({ name }));
    assert.deepEqual([response.status, result.code], [404, "ONE-SDK-E-075"]);
    assert.equal(response.headers.get("x-one-error"), null);
  }
});

test("rawBody is the body's text as it was sent", async () => {
  const bodies = [
    '{"id":3889108265204450030,"x":1.10,"a":"\\u0000"}',
    '[ {"body": "},\\"\\\\"} , 1e400 ]',
    '"body"',
    "12345678901234567890",
  ];
  for (const rawBody of bodies) {
    const { job } = await deliver(
      signJobRequest({ rawBody, name: "work", user: { sub: '","body":1' } }),
    );
    assert.equal(job.rawBody, rawBody);
  }
});
