// Compiled, never run: each @ts-expect-error fails the check if the mistake under it is accepted.
import express from "express";
import {
  defineJobs,
  enqueue,
  enqueueBatch,
  handleJobRequest,
  type Job,
  type JobResult,
  oneApp,
  RawJson,
  readContext,
  scheduler,
} from "onegate-sdk";
import { nodeListener, oneMiddleware } from "onegate-sdk/node";
import { runJob } from "onegate-sdk/testing";

interface Env {
  greeting: string;
}

const jobs = defineJobs({
  queues: {
    "send-report": async (job: Job<{ reportId: number }>, env, ctx) => {
      await ctx.scheduler.runAfter(1, "tidy");
      // @ts-expect-error: no such queue
      await ctx.scheduler.runAfter(1, "tidy-up");
      return { summary: env.greeting + job.body.reportId };
    },
    tidy: async (_job, env, ctx): Promise<JobResult> => {
      const id = await ctx.scheduler.runAfter(1, "send-report", { reportId: 1 });
      return { summary: env.greeting, data: id };
    },
  },
});

declare module "onegate-sdk" {
  interface Register {
    jobs: typeof jobs;
    env: Env;
  }
}

await enqueue("send-report", { reportId: 7 }, { delaySeconds: 1 });
await enqueue("send-report", new RawJson("{}"));
await enqueue("tidy");
// @ts-expect-error: no such queue
await enqueue("send-reports", { reportId: 7 });
// @ts-expect-error: wrong body
await enqueue("send-report", { reportId: "7" });
// @ts-expect-error: missing body
await enqueue("send-report");
// @ts-expect-error: wrong body
await scheduler.runAt(new Date(), "send-report", {});
await scheduler.runAt(Temporal.Now.instant(), "tidy");
// @ts-expect-error: it has no time zone
await scheduler.runAt(Temporal.Now.plainDateTimeISO(), "tidy");
await enqueueBatch([{ queue: "send-report", body: { reportId: 1 } }]);
// @ts-expect-error: wrong body
await enqueueBatch([{ queue: "send-report", body: 1 }]);

await runJob(jobs, { queue: "send-report", body: { reportId: 1 }, env: { greeting: "" } });
// @ts-expect-error: wrong body
await runJob(jobs, { queue: "send-report", body: { report: 1 } });

const app = oneApp({
  fetch: (request, env, execution) =>
    handleJobRequest(request, env, execution, jobs) ?? new Response(),
});
nodeListener(app, { greeting: "" });
// @ts-expect-error: the handlers need an Env
nodeListener(app);
express()
  .use(oneMiddleware(jobs, { greeting: "" }))
  .use(oneMiddleware(defineJobs<unknown>({})))
  .get("/", (request, response) => response.json(readContext(request.headers).user));
