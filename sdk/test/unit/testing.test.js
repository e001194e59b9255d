import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { BackendClient, defineJobs, enqueue, enqueueBatch, OneError, scheduler } from "onegate-sdk";
import { runJob } from "onegate-sdk/testing";

test("runJob gives a handler its job and env, and reports what it did", async () => {
  const old = randomUUID();
  const work = async (job, env, ctx) => {
    const ids = [await ctx.scheduler.runAt(1000, "later", job.body)];
    ids.unshift((await enqueue("now", env.n)).id, ...(await enqueueBatch([{ queue: "many" }])).ids);
    await scheduler.cancel(old);
    ctx.logger.info(ctx.user.sub);
    return { summary: `attempt ${job.attempt}`, data: ids };
  };
  const given = { body: { at: new Date(0) }, env: { n: 5 }, user: { sub: "u1" }, attempt: 2 };
  const result = await runJob(defineJobs({ queues: { work } }), { queue: "work", ...given });
  assert.deepEqual(
    [result.outcome, result.summary, result.logs[0].message],
    ["done", "attempt 2", "u1"],
  );
  assert.deepEqual(
    result.enqueued.map(({ id, queue, body }) => [id, queue, body]),
    [
      [result.data[0], "now", 5],
      [result.data[1], "many", null],
      [result.data[2], "later", { at: "1970-01-01T00:00:00.000Z" }],
    ],
  );
  assert.deepEqual(result.cancelled, [old]);
});

test("runJob distinguishes a permanent failure from a retry, and returns the error", async () => {
  const jobs = defineJobs({ schedules: { nightly: (_job, env) => Promise.reject(env.error) } });
  const errors = { failed: new OneError(422, "APP-1", "no"), retry: new Error("later") };
  for (const [outcome, error] of Object.entries(errors)) {
    const result = await runJob(jobs, { schedule: "nightly", env: { error } });
    assert.deepEqual([result.outcome, result.error], [outcome, error]);
  }
  await assert.rejects(runJob(jobs, { queue: "nightly" }), { code: "ONE-SDK-E-075" });
});

test("runJob serves service calls from the test's own functions", async () => {
  const work = async () => ({ data: await new BackendClient().call("mail", "a/b?c", { body: 1 }) });
  const jobs = defineJobs({ queues: { work } });
  const mail = async (request) => Response.json([request.url, await request.json()]);
  const { data } = await runJob(jobs, { queue: "work", services: { mail } });
  assert.deepEqual(data, ["http://service/a/b?c", 1]);
  assert.match((await runJob(jobs, { queue: "work" })).error.message, /no service "mail"/);
});
