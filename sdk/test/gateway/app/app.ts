// One app, run unchanged on Node and on workerd.
import {
  BackendClient,
  defineJobs,
  enqueue,
  enqueueBatch,
  handleJobRequest,
  type OneApp,
  OneError,
  oneApp,
  RawJson,
  readContext,
  requireUser,
  scheduler,
} from "onegate-sdk";

interface Env {
  ONEGATE_URL: string;
}

const aborted: string[] = [];

const jobs = defineJobs<Env>({
  schedules: {
    weekly: async (job, _env, ctx) => ({ data: { at: job.scheduledTime, user: ctx.user } }),
  },
  queues: {
    echo: async (job, _env, ctx) => {
      ctx.logger.info("attempt %d", job.attempt);
      return { summary: "echoed", data: { raw: job.rawBody, user: ctx.user?.sub ?? null } };
    },
    reject: async (_job, _env, ctx) => {
      ctx.logger.warn("about to reject");
      throw new OneError(429, "PROBE-1", "Rejected permanently.");
    },
    flaky: async (job) => {
      if (job.attempt === 1) throw new Error("Not yet.");
    },
    chain: async (_job, _env, ctx) => {
      const kept = await ctx.scheduler.runAfter(0, "echo", "kept");
      const dropped = await ctx.scheduler.runAfter(2 * 86_400_000, "echo", "dropped");
      await ctx.scheduler.cancel(dropped);
      return { data: { kept, dropped, direct: (await enqueue("echo", "direct")).id } };
    },
    mail: async (job, env) => {
      const backend = new BackendClient({ baseUrl: env.ONEGATE_URL, authorization: null });
      return { data: await backend.call("mail.execute", "send?urgent=1", { body: job.body }) };
    },
    noisy: async (_job, _env, ctx) => {
      for (let line = 0; line < 300; line++) ctx.logger.info("😀".repeat(2000));
      return { summary: "said a lot" };
    },
    slow: async (job, _env, ctx) => {
      await new Promise((resolve) => ctx.signal.addEventListener("abort", resolve));
      aborted.push(job.id);
      ctx.signal.throwIfAborted();
    },
  },
});

const actions: Record<string, (argument: string, text: string) => Promise<unknown>> = {
  enqueue: (queue, text) => enqueue(queue, new RawJson(text)),
  debounce: (queue, text) => enqueue(queue, text, { debounceKey: "k", delaySeconds: 60 }),
  batch: (queue) => enqueueBatch([1, 2].map((body) => ({ queue, body }))),
  later: (queue) => scheduler.runAfter(3_600_000, queue),
  cancel: (id) => scheduler.cancel(id),
  aborted: async (id) => aborted.includes(id),
};

export default oneApp({
  async fetch(request, env, execution) {
    const job = handleJobRequest(request, env, execution, jobs);
    if (job) return job;
    requireUser(readContext(request.headers));
    const [name = "", argument = ""] = new URL(request.url).pathname.split("/").slice(-2);
    return Response.json(await actions[name]?.(argument, await request.text()));
  },
} satisfies OneApp<Env>);
