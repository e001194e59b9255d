// Load generation and polling.
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

export const BODY_BYTES = 256;
const POLL_MS = 20;

/**
 * Polls until `condition` is truthy, and throws after `timeoutSeconds`.
 * @param {string} description Completes "timed out waiting for ...".
 * @param {() => unknown} condition
 * @param {number} [timeoutSeconds]
 */
export async function waitUntil(description, condition, timeoutSeconds = 300) {
  const deadline = performance.now() + timeoutSeconds * 1000;
  while (!(await condition())) {
    if (performance.now() > deadline) throw new Error(`timed out after ${timeoutSeconds} s waiting for ${description}`);
    await sleep(POLL_MS);
  }
}

/**
 * Polls until `attempt` stops throwing: for a server that is still starting.
 * @param {string} serverName
 * @param {() => Promise<unknown>} attempt
 * @param {number} [timeoutSeconds]
 */
export function waitUntilReady(serverName, attempt, timeoutSeconds = 60) {
  const succeeds = () =>
    attempt()
      .then(() => true)
      .catch(() => false);
  return waitUntil(`${serverName} to start`, succeeds, timeoutSeconds);
}

/**
 * Calls `call` for each of `items`, with `callerCount` calls in flight.
 * @template T
 * @param {number} callerCount
 * @param {T[]} items
 * @param {(item: T) => Promise<unknown>} call
 */
export async function runInParallel(callerCount, items, call) {
  const remaining = items.values();
  const runCaller = async () => {
    for (const item of remaining) await call(item);
  };
  await Promise.all(Array.from({ length: callerCount }, runCaller));
}

/**
 * Repeats `call` with `callerCount` in flight, and lets the last calls finish.
 * @param {number} callerCount
 * @param {number} seconds
 * @param {() => Promise<unknown>} call
 * @returns {Promise<import("./wrk.mjs").Burst>}
 */
export async function repeatFor(callerCount, seconds, call) {
  const start = performance.now();
  let succeeded = 0;
  const runCaller = async () => {
    for (; performance.now() < start + seconds * 1000; succeeded++) await call();
  };
  await Promise.all(Array.from({ length: callerCount }, runCaller));
  return { succeeded, abandoned: 0, seconds: (performance.now() - start) / 1000 };
}

/**
 * Spreads `jobs` evenly over `tenants`, in batches that each belong to one tenant.
 * @param {number} jobs
 * @param {number} tenants
 * @param {number} batchSize
 * @returns {{ tenant: number, size: number }[]}
 */
export function planBatches(jobs, tenants, batchSize) {
  const batches = [];
  for (let tenant = 0; tenant < tenants; tenant++) {
    const share = Math.floor(jobs / tenants) + (tenant < jobs % tenants ? 1 : 0);
    for (let left = share; left > 0; left -= batchSize) batches.push({ tenant, size: Math.min(left, batchSize) });
  }
  return batches;
}

/**
 * Returns a generator of distinct job bodies of exactly `bytes` as JSON.
 * @param {number} [bytes] At least 27.
 * @returns {() => { n: string, pad: string }}
 */
export function createBodyGenerator(bytes = BODY_BYTES) {
  let count = 0;
  const getNextId = () => String(count++).padStart(10, "0");
  const padLength = bytes - JSON.stringify({ n: getNextId(), pad: "" }).length;
  const pad = randomBytes(padLength).toString("hex").slice(0, padLength);
  return () => ({ n: getNextId(), pad });
}
