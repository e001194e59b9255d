// The neighbour's app and client. They run in a worker thread, so that the noisy tenant's load on the driver's
// event loop is not counted as the gateway's latency.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { request } from "undici";
import { Api, readSuccessBody } from "../../lib/api.mjs";
import { now, startApp } from "../../lib/probe.mjs";
import { deploy, QUEUE } from "../../lib/seed.mjs";

const HOST = "neighbour.loadtest.example";
const SAMPLE_INTERVAL_MS = 400;
const SAMPLE_TIMEOUT_MS = 4000;
const STATUS_POLL_MS = 25;

/**
 * @typedef {object} Sample
 * @property {string} operation
 * @property {number} startedAt
 * @property {number} endedAt
 * @property {boolean} timedOut
 * @property {string} [error] Absent after a timeout.
 */

const port = /** @type {import("node:worker_threads").MessagePort} */ (parentPort);
/** @type {{ apiUrl: string, edgeUrl: string, adminToken: string }} */
const { apiUrl, edgeUrl, adminToken } = workerData;
const api = new Api(apiUrl, adminToken);
const app = await startApp((_request, response) => response.end("{}"));
const { appToken: token } = await deploy(api, { url: app.url, app: "neighbour", settings: { hosts: [HOST] } });

/** @type {Record<string, (signal: AbortSignal) => Promise<unknown>>} */
const OPERATIONS = {
  "plain job": (signal) => runJob({}, signal),
  "ordered job": (signal) => runJob({ orderKey: "neighbour" }, signal),
  listing: (signal) => api.call("GET", "/jobs?limit=10", undefined, { token, signal }),
  "health check": (signal) => getOnNewConnection(`${apiUrl}/healthz`, signal),
  "edge request": (signal) => getOnNewConnection(edgeUrl, signal),
};

/**
 * Enqueues a job and reads it until its status is `done`.
 * @param {object} job
 * @param {AbortSignal} signal
 */
async function runJob(job, signal) {
  const { id } = await api.call("POST", `/queues/${QUEUE}/jobs`, job, { token, signal });
  do await sleep(STATUS_POLL_MS, undefined, { signal });
  while ((await api.call("GET", `/jobs/${id}`, undefined, { token, signal })).status !== "done");
}

/**
 * @param {string} url
 * @param {AbortSignal} signal
 */
async function getOnNewConnection(url, signal) {
  await readSuccessBody(`GET ${url}`, await request(url, { headers: { host: HOST }, reset: true, signal }));
}

function sampleOperations() {
  const samples = Object.entries(OPERATIONS).map(async ([operation, run]) => {
    const [startedAt, signal] = [now(), AbortSignal.timeout(SAMPLE_TIMEOUT_MS)];
    const error = await run(signal).then(() => undefined, String);
    const timedOut = signal.aborted;
    port.postMessage({ operation, startedAt, endedAt: now(), timedOut, error: timedOut ? undefined : error });
  });
  return Promise.all(samples);
}

await sampleOperations();
/** @type {Promise<unknown>[]} */
const rounds = [];
const timer = setInterval(() => rounds.push(sampleOperations()), SAMPLE_INTERVAL_MS);
await once(port, "message");
clearInterval(timer);
await Promise.all(rounds);
process.exit();
