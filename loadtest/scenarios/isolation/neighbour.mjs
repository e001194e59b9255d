// A second app with light load, whose latency and errors show whether the noisy tenant is isolated.
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { now } from "../../lib/probe.mjs";
import { requireAtMost } from "../../lib/report.mjs";
import { waitUntil } from "../../lib/work.mjs";
import { logDistinct, timeUntil } from "./load.mjs";

/** @import { Sample } from "./neighbour-worker.mjs" */

const MAX_LATENCY_MS = 2000;
const RECOVERY_TIMEOUT_MS = 15_000;

/** @typedef {Awaited<ReturnType<typeof startNeighbour>>} Neighbour */

/** @param {Sample} sample */
const isJob = ({ operation }) => operation.endsWith(" job");

/** @param {Sample[]} samples */
const getMaxLatency = (samples) => Math.max(...samples.map(({ startedAt, endedAt }) => endedAt - startedAt));

/**
 * Resolves when the neighbour's first job has ended.
 * @param {import("../../lib/gateway.mjs").Gateway} gateway
 * @param {() => void} onTimeout Called when one of its operations times out.
 */
export async function startNeighbour({ apiUrl, edgeUrl, adminToken }, onTimeout) {
  /** @type {Sample[]} */
  const samples = [];
  const outage = { startedAt: Infinity, endedAt: Infinity };
  /** @param {Sample} sample */
  const isCounted = ({ startedAt, endedAt }) => endedAt < outage.startedAt || startedAt > outage.endedAt;

  const workerData = { apiUrl, edgeUrl, adminToken };
  const worker = new Worker(new URL("neighbour-worker.mjs", import.meta.url), { workerData });
  worker.on("message", (/** @type {Sample} */ sample) => {
    samples.push(sample);
    if (sample.timedOut && isCounted(sample)) onTimeout();
  });
  await waitUntil("the neighbour's first job", () => samples.some(isJob), 60);

  return {
    /**
     * Excludes the samples from the start of `runOutage` until a job that was enqueued after it is `done`.
     * Returns the milliseconds from the end of `runOutage` until then.
     * @param {() => Promise<void>} runOutage
     */
    async excludeOutage(runOutage) {
      outage.startedAt = now();
      await runOutage();
      const resumedAt = now();
      const hasRecovered = () =>
        samples.some((sample) => isJob(sample) && sample.startedAt > resumedAt && !sample.error && !sample.timedOut);
      const recoveryMs = await timeUntil(hasRecovered, AbortSignal.timeout(RECOVERY_TIMEOUT_MS));
      outage.endedAt = now();
      return recoveryMs;
    },

    /** Waits for the operations in flight, and returns the neighbour's figures. */
    async stop() {
      worker.postMessage("stop");
      await once(worker, "exit");
      const counted = samples.filter(isCounted);
      const errors = counted.flatMap(({ operation, error }) => (error ? `neighbour's ${operation}: ${error}` : []));
      const slow = counted.filter((sample) => getMaxLatency([sample]) > MAX_LATENCY_MS);
      logDistinct([...errors, ...slow.map(({ operation }) => `neighbour's ${operation}: over ${MAX_LATENCY_MS} ms`)]);
      const otherCalls = counted.filter((sample) => !isJob(sample));
      return [
        requireAtMost("Neighbour: slowest job, ms", getMaxLatency(counted.filter(isJob)), MAX_LATENCY_MS),
        requireAtMost("Neighbour: slowest other call, ms", getMaxLatency(otherCalls), MAX_LATENCY_MS),
        requireAtMost("Neighbour: failed calls", errors.length, 0),
      ];
    },
  };
}
