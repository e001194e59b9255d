// What the SDK adds to a job: the same signed request and handler, with and without it.
// Each figure is the median of interleaved rounds, in microseconds a job.
import assert from "node:assert/strict";
import { once } from "node:events";
import { Agent, createServer, request as httpRequest } from "node:http";
import { cpus } from "node:os";
import { json } from "node:stream/consumers";
import { defineJobs, handleJobRequest, oneApp } from "onegate-sdk";
import { nodeListener, oneMiddleware } from "onegate-sdk/node";
import { env, signJobRequest, toRequest } from "../test/support/requests.js";

const ROUNDS = 9;
const JOBS_PER_ROUND = 1000;

const work = async (job) => ({ summary: job.id });
const jobs = defineJobs({ queues: { work } });
const app = { fetch: (request, env, execution) => handleJobRequest(request, env, execution, jobs) };
const bareApp = { fetch: async (request) => Response.json(await work(await request.json())) };
const bareListener = async (request, response) =>
  response.end(JSON.stringify(await work(await json(request))));

const inProcess = (app) => async (job) => (await app.fetch(toRequest(job), env)).json();

async function serveOverLoopback(listener) {
  const server = createServer({ keepAliveTimeout: 0 }, listener).listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  server.on("connection", (socket) => sockets.push(socket));
  const target = { ...server.address(), host: "127.0.0.1", agent: new Agent({ keepAlive: true }) };
  return async ({ path, method, headers, body }) => {
    const request = httpRequest({ ...target, path, method, headers }).end(body);
    return json((await once(request, "response"))[0]);
  };
}

async function measureMicrosPerJob(deliver, job) {
  const start = performance.now();
  for (let count = 0; count < JOBS_PER_ROUND; count++) {
    assert.equal((await deliver(job)).summary, job.id);
  }
  return ((performance.now() - start) * 1000) / JOBS_PER_ROUND;
}

const median = (values) => Math.round(values.toSorted((a, b) => a - b)[values.length >> 1]);

const sockets = [];
const bareHttp = await serveOverLoopback(bareListener);
const setups = {
  "Request to Response": [inProcess(bareApp), inProcess(oneApp(app))],
  oneMiddleware: [bareHttp, await serveOverLoopback(oneMiddleware(jobs, env))],
  nodeListener: [bareHttp, await serveOverLoopback(nodeListener(app, env))],
};
const rows = [];
for (const bytes of [256, 65_536]) {
  const job = signJobRequest({ rawBody: JSON.stringify("x".repeat(bytes - 2)) });
  for (const [setup, [bare, sdk]] of Object.entries(setups)) {
    const rounds = [];
    for (let round = 0; round < ROUNDS; round++) {
      rounds.push([await measureMicrosPerJob(bare, job), await measureMicrosPerJob(sdk, job)]);
    }
    rows.push({
      setup,
      bytes,
      without: median(rounds.map(([without]) => without)),
      with: median(rounds.map(([, withSdk]) => withSdk)),
      added: median(rounds.map(([without, withSdk]) => withSdk - without)),
    });
  }
}
console.log(`Node ${process.version}, ${cpus()[0].model}`);
console.table(rows);
for (const socket of sockets) socket.destroy();
