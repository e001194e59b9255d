// An app in the style of hosted worker platforms. Moving it to onegate takes the package's name
// and the call to oneApp, and nothing else.
import {
  defineJobs,
  enqueue,
  handleJobRequest,
  type OneApp,
  OneError,
  oneApp,
  readContext,
  requireUser,
} from "onegate-sdk";

export interface Env {
  DB: { prepare(sql: string): { bind(...values: unknown[]): { run(): Promise<unknown> } } };
}

const jobs = defineJobs<Env>({
  schedules: {
    "close-week": async (job, env) => {
      await env.DB.prepare("INSERT OR IGNORE INTO closings VALUES (?, ?)")
        .bind(job.id, job.scheduledTime)
        .run();
    },
  },
  queues: {
    "render-invoice": async (job, env, ctx) => {
      const { order } = job.body as { order: number };
      if (!order) throw new OneError(422, "BILLING-1", "An invoice needs an order.");
      await env.DB.prepare("INSERT OR IGNORE INTO invoices VALUES (?, ?, ?)")
        .bind(job.id, order, ctx.user?.sub ?? null)
        .run();
    },
  },
});

export default oneApp({
  async fetch(request, env, execution) {
    const job = handleJobRequest(request, env, execution, jobs);
    if (job) return job;
    const ctx = readContext(request.headers);
    if (request.method === "POST" && new URL(request.url).pathname === "/invoices") {
      requireUser(ctx);
      const { id } = await enqueue("render-invoice", await request.json());
      return Response.json({ id }, { status: 202 });
    }
    return new Response(null, { status: 404 });
  },
} satisfies OneApp<Env>);
