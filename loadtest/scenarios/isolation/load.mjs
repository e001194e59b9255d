// Abortable load and timing for the cases. An abort ends the work without an error, so that its figures are reported.
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { requireAtMost } from "../../lib/report.mjs";

/** @import { Api } from "../../lib/api.mjs" */
/** @typedef {import("undici").Dispatcher.ResponseData<unknown>} Response */

/** Long enough for one of the neighbour's operations to time out. */
export const LOAD_MS = 5000;
const POLL_MS = 50;
const MAX_LOGGED_MESSAGES = 5;

/**
 * A signal that aborts with `signal`, or after `timeoutMs`.
 * @param {AbortSignal} signal
 * @param {number} [timeoutMs]
 */
export function withTimeout(signal, timeoutMs = LOAD_MS) {
  const controller = new AbortController();
  setTimeout(() => controller.abort(), timeoutMs).unref();
  const combined = AbortSignal.any([signal, controller.signal]);
  setMaxListeners(0, combined);
  return combined;
}

/**
 * Resolves to `undefined` if `promise` rejects after `signal` has aborted.
 * @template T
 * @param {Promise<T>} promise
 * @param {AbortSignal} signal
 */
export function ignoreAbort(promise, signal) {
  return promise.catch((error) => {
    if (!signal.aborted) throw error;
    return undefined;
  });
}

/**
 * @param {AbortSignal} signal
 * @param {number} [durationMs]
 */
export function sleepUnlessAborted(signal, durationMs = LOAD_MS) {
  return ignoreAbort(sleep(durationMs, undefined, { signal }), signal);
}

/**
 * Repeats `call` with `callerCount` calls in flight until `signal` aborts.
 * @param {number} callerCount
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} call
 */
export async function repeatUntilAborted(callerCount, signal, call) {
  const runCaller = async () => {
    while (!signal.aborted) await ignoreAbort(call(), signal);
  };
  await Promise.all(Array.from({ length: callerCount }, runCaller));
}

/**
 * Returns the milliseconds until `call` resolves or `signal` aborts it.
 * @param {() => Promise<unknown>} call
 * @param {AbortSignal} signal
 */
export async function timeCall(call, signal) {
  const startedAt = performance.now();
  await ignoreAbort(call(), signal);
  return performance.now() - startedAt;
}

/**
 * Returns the milliseconds until `condition` is truthy or `signal` aborts.
 * @param {() => unknown} condition
 * @param {AbortSignal} signal
 * @param {number} [pollMs]
 */
export function timeUntil(condition, signal, pollMs = POLL_MS) {
  return timeCall(async () => {
    while (!(await condition())) await sleep(pollMs, undefined, { signal });
  }, signal);
}

/**
 * Creates the tokens that the returned function revokes, one every 100 ms until its signal aborts.
 * That function returns the slowest revocation in milliseconds.
 * @param {Api} api
 */
export async function prepareRevocations(api) {
  const intervalMs = 100;
  /** @type {string[]} */
  const ids = [];
  while (ids.length < LOAD_MS / intervalMs) {
    ids.push((await api.call("POST", "/tokens", { name: `revoked-${ids.length}`, role: "read" })).id);
  }
  return async (/** @type {AbortSignal} */ signal) => {
    const durations = [];
    for (const id of ids) {
      await sleepUnlessAborted(signal, intervalMs);
      durations.push(await timeCall(() => api.call("DELETE", `/tokens/${id}`, undefined, { signal }), signal));
    }
    return Math.max(...durations);
  };
}

/** Classifies the noisy tenant's responses. It may get a 2xx, or a 429 or 503 with `Retry-After`. */
export class ResponseCounter {
  acceptedCount = 0;
  throttledCount = 0;
  abortedCount = 0;
  /** @type {string[]} */
  #unexpected = [];

  /**
   * Returns the status, or `undefined` without a response.
   * @param {Promise<Response>} pendingResponse
   * @param {AbortSignal} signal The request's.
   * @param {{ readsBody?: boolean }} [options] Whether the body of a 2xx is read.
   */
  async record(pendingResponse, signal, { readsBody = true } = {}) {
    try {
      const { statusCode, headers, body } = await pendingResponse;
      const text = readsBody || statusCode >= 300 ? await body.text() : body.on("error", () => body.destroy());
      if (statusCode < 300) this.acceptedCount++;
      else if ([429, 503].includes(statusCode) && headers["retry-after"]) this.throttledCount++;
      else this.#unexpected.push(`noisy tenant: ${statusCode} ${text}`);
      return statusCode;
    } catch (error) {
      if (signal.aborted) this.abortedCount++;
      else this.#unexpected.push(`noisy tenant: ${error}`);
      return undefined;
    }
  }

  getFigures() {
    logDistinct(this.#unexpected);
    return [
      requireAtMost("Unexpected responses", this.#unexpected.length, 0),
      { label: "2xx responses", value: this.acceptedCount },
      { label: "429 or 503 with Retry-After", value: this.throttledCount },
      { label: "Calls aborted by the caller", value: this.abortedCount },
    ];
  }
}

/** @param {string[]} messages */
export function logDistinct(messages) {
  for (const message of new Set(messages).values().take(MAX_LOGGED_MESSAGES)) console.error(`  ${message}`);
}
