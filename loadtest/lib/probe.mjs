// An app inside the driver, for light load that must be timed to a fraction of a millisecond.
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { percentile } from "./report.mjs";
import { createBodyGenerator, waitUntil } from "./work.mjs";

export const JOBS_PER_SECOND = 100;
const WARM_UP_JOBS = 100;

/** Epoch milliseconds, with their fraction. */
export const now = () => performance.timeOrigin + performance.now();

/** @param {import("node:http").RequestListener} listener */
export async function startApp(listener) {
  const server = createServer({ keepAliveTimeout: 600_000 }, listener).listen(0, "127.0.0.1", 8192);
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { url: `http://127.0.0.1:${port}`, stop: () => server.close().closeAllConnections() };
}

/** @typedef {Awaited<ReturnType<typeof startProbe>>} Probe */

export async function startProbe() {
  /** @type {{ at: number, json: any }[]} */
  const arrivals = [];
  const app = await startApp((request, response) => {
    const at = now();
    let text = "";
    request.on("data", (chunk) => {
      text += chunk;
    });
    request.on("end", () => {
      response.end("{}");
      arrivals.push({ at, json: JSON.parse(text) });
    });
  });
  return { ...app, arrivals };
}

/**
 * Open loop: each job is sent on time, whether or not earlier ones have a response.
 * Returns the send and arrival time of each job after the first `WARM_UP_JOBS`.
 * @param {Probe} probe
 * @param {number} seconds
 * @param {(body: object, sentAt: number) => Promise<unknown>} enqueue
 */
export async function timeArrivals(probe, seconds, enqueue) {
  const generateBody = createBodyGenerator();
  /** @type {Map<string, number>} */
  const sentAt = new Map();
  const calls = [];
  const start = now();
  for (let index = 0; index < WARM_UP_JOBS + seconds * JOBS_PER_SECOND; index++) {
    await sleep(Math.max(0, start + (index * 1000) / JOBS_PER_SECOND - now()));
    const [body, time] = [generateBody(), now()];
    sentAt.set(body.n, time);
    calls.push(enqueue(body, time));
  }
  await Promise.all(calls);
  await waitUntil("every job to arrive", () => probe.arrivals.length >= sentAt.size, 60);
  // onegate wraps the body in an envelope, and its peers do not.
  const arrivedAt = new Map(probe.arrivals.splice(0).map(({ at, json }) => [(json.body ?? json).n, at]));
  return [...sentAt].slice(WARM_UP_JOBS).map(([n, sent]) => {
    const arrived = arrivedAt.get(n);
    if (arrived === undefined) throw new Error(`job ${n} did not arrive, and another arrived twice`);
    return { sent, arrived };
  });
}

/**
 * Returns percentiles of the time from enqueue to handler, in milliseconds.
 * @param {Parameters<typeof timeArrivals>} args
 */
export async function measureLatency(...args) {
  const latencies = (await timeArrivals(...args)).map(({ sent, arrived }) => arrived - sent);
  return { p50: percentile(latencies, 0.5), p99: percentile(latencies, 0.99) };
}
