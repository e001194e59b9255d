import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { defineJobs, handleJobRequest, hasPermission, OneError } from "onegate-sdk";
import { v5 as uuidV5 } from "uuid";
import { env, signJobRequest, toRequest } from "../support/requests.js";

async function runHandler(work, request = signJobRequest()) {
  const jobs = defineJobs({ queues: { work } });
  const response = await handleJobRequest(toRequest(request), env, undefined, jobs);
  return { ...(await response.json()), status: response.status, headers: response.headers };
}

test("a handler's summary, data and logs go back with a 200", async () => {
  const { status, summary, data, logs, headers } = await runHandler((_job, _env, ctx) => {
    ctx.logger.warn("%d left", 2, { a: 1 });
    return { summary: "sent", data: [1], enqueue: [{ queue: "ignored" }] };
  });
  assert.deepEqual([status, summary, data], [200, "sent", [1]]);
  assert.deepEqual(logs, [{ level: "warn", message: "2 left { a: 1 }" }]);
  assert.equal(headers.get("x-one-effects"), null);
});

test("ctx has the signed user and no permissions", async () => {
  const { data } = await runHandler(
    (_job, _env, ctx) => ({ data: [ctx.mode, ctx.user, hasPermission(ctx, "admin")] }),
    signJobRequest({ user: { sub: "u7" } }),
  );
  assert.deepEqual(data, ["job", { sub: "u7" }, false]);
});

test("a 4xx OneError gives its status and X-One-Error, and keeps the logs", async () => {
  const { status, headers, detail, logs } = await runHandler((_job, _env, ctx) => {
    ctx.logger.info("looked");
    throw new OneError(429, "APP-ş\n1", "Too many");
  });
  assert.deepEqual([status, headers.get("x-one-error"), detail], [429, "APP-__1", "Too many"]);
  assert.equal(logs[0].message, "looked");
});

test("anything else thrown gives 500, and its stack goes to the console", async (t) => {
  const logged = t.mock.method(console, "error", () => {});
  for (const error of [new Error("boom"), new OneError(503, "X", "boom"), "boom"]) {
    const { status, headers, detail } = await runHandler(() => Promise.reject(error));
    assert.deepEqual([status, headers.get("x-one-error"), detail], [500, null, "boom"]);
    assert.equal(logged.mock.calls.at(-1).arguments.at(-1), error);
  }
});

test("too many or too long log lines are truncated and marked, between characters", async () => {
  const { logs } = await runHandler((_job, _env, { logger }) => {
    logger.info("😀".repeat(1000));
    logger.info("half \ud83d");
    for (let line = 0; line < 500; line++) logger.info(`x${"😀".repeat(5000)}`);
  });
  assert.deepEqual(
    [0, 1, 2, 199, 200].map((index) => logs[index]?.message),
    [
      "😀".repeat(1000),
      "half \ufffd",
      `x${"😀".repeat(998)}…`,
      "303 more lines truncated",
      undefined,
    ],
  );
});

test("data that cannot be kept leaves the job done, with a warning", async () => {
  for (const invalidData of [1n, "x".repeat(20_000)]) {
    const { status, summary, data, logs } = await runHandler(() => ({
      summary: "ok",
      data: invalidData,
    }));
    assert.deepEqual([status, summary, data], [200, "ok", null]);
    assert.match(logs[0].message, /data was omitted/);
  }
});

test("the signal aborts at the deadline, also when the gateway's clock is ahead", async () => {
  for (const aheadMs of [0, 86_400_000]) {
    const startedAt = new Date(Date.now() + aheadMs);
    const { summary } = await runHandler(
      async (_job, _env, { signal }) => {
        if (!signal.aborted) await once(signal, "abort");
        return { summary: signal.reason.name };
      },
      signJobRequest({ startedAt, deadline: new Date(startedAt.getTime() + 50) }),
    );
    assert.equal(summary, "TimeoutError");
  }
  assert.equal((await runHandler((_job, _env, ctx) => ({ data: ctx.signal.aborted }))).data, false);
});

test("ctx.scheduler's calls are sent in the response, with ids known ahead", async () => {
  const request = signJobRequest();
  const { headers, enqueue, cancel, data } = await runHandler(async (_job, _env, { scheduler }) => {
    const first = await scheduler.runAt(new Date(5000), "next", { n: 1 }, { orderKey: "k" });
    const second = await scheduler.runAfter(1500, "next");
    await scheduler.cancel(first);
    return { data: [first, second] };
  }, request);
  assert.equal(headers.get("x-one-effects"), "1");
  assert.deepEqual(enqueue, [
    { queue: "next", runAt: 5000, orderKey: "k", body: { n: 1 } },
    { queue: "next", delaySeconds: 1.5, body: null },
  ]);
  assert.deepEqual(data, [uuidV5("0", request.id), uuidV5("1", request.id)]);
  assert.deepEqual(cancel, [data[0]]);
});

test("a delay of over a day counts from the gateway's time", async () => {
  const startedAt = new Date("2040-01-01T00:00:00Z");
  const { enqueue } = await runHandler(
    (_job, _env, ctx) => ctx.scheduler.runAfter(7 * 86_400_000, "next"),
    signJobRequest({ startedAt }),
  );
  assert.match(new Date(enqueue[0].runAt).toISOString(), /^2040-01-08T00:0/);
});

test("a handler that throws schedules nothing", async () => {
  const { headers, enqueue } = await runHandler(async (_job, _env, ctx) => {
    await ctx.scheduler.runAfter(0, "next");
    throw new OneError(422, "APP-1", "no");
  });
  assert.deepEqual([headers.get("x-one-effects"), enqueue], [null, undefined]);
});

test("ctx.scheduler rejects more than the gateway would read", async () => {
  const fill = (count, body) => async (_job, _env, ctx) => {
    for (let index = 0; index < count; index++) await ctx.scheduler.runAfter(0, "next", body);
  };
  assert.equal((await runHandler(fill(1000))).enqueue.length, 1000);
  assert.equal((await runHandler(fill(1001))).code, "ONE-SDK-E-072");
  assert.equal((await runHandler(fill(130, "x".repeat(65_000)))).code, "ONE-SDK-E-072");
});

test("ctx.scheduler throws once the handler has ended", async () => {
  let kept;
  await runHandler((_job, _env, ctx) => {
    kept = ctx;
  });
  await assert.rejects(kept.scheduler.runAfter(0, "next"), { code: "ONE-SDK-E-074" });
});

test("defineJobs rejects a name that no manifest can have", () => {
  assert.throws(() => defineJobs({ queues: { sendMail() {} } }), { code: "ONE-SDK-E-070" });
  assert.throws(() => defineJobs({ schedules: { "a b"() {} } }), { code: "ONE-SDK-E-070" });
});
