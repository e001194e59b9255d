import { createServer } from "node:http";
import { defineJobs, enqueue, handleJobRequest, oneApp } from "onegate-sdk";
import { nodeListener } from "onegate-sdk/node";

// One handler for each name in onegate.json. A job can arrive twice, always with the same job.id.
const jobs = defineJobs({
  queues: {
    greet: (job, _env, ctx) => {
      ctx.logger.info("This is attempt %d", job.attempt);
      return { summary: `Hello, ${job.body?.name ?? "world"}` };
    },
  },
  schedules: {
    "daily-summary": (job) => ({ summary: `This run was due at ${job.scheduledTime}` }),
  },
});

const app = oneApp({
  async fetch(request, env, execution) {
    const job = handleJobRequest(request, env, execution, jobs);
    if (job) return job;

    // Requests that come through the gateway's edge can enqueue.
    if (request.method === "POST" && new URL(request.url).pathname === "/greet") {
      return Response.json(await enqueue("greet", { name: "visitor" }), { status: 202 });
    }
    return new Response("Try POST /greet\n", { status: 404 });
  },
});

const port = Number(process.env.PORT ?? 3000);
createServer(nodeListener(app)).listen(port, "127.0.0.1", () => {
  console.log(`Listening on http://127.0.0.1:${port}`);
});
