// Enqueues a backlog or a steady load, and waits for its delivery.
import { createBodyGenerator, planBatches, runInParallel, waitUntil } from "./work.mjs";

/** @import { Queue } from "../targets/target.mjs" */
/** @import { Database } from "./postgres.mjs" */
/** @import { Sink } from "./sink.mjs" */

export const BATCH_SIZE = 500;
export const SINGLE_CALLERS = 64;
const BATCH_CALLERS = 4;
const BURST_SECONDS = 5;
const MAX_BACKLOG = 5000;

/**
 * Enqueues in batches, evenly over the queue's tenants.
 * @param {Queue} queue
 * @param {number} jobs
 * @param {{ bodyBytes?: number, batchSize?: number, fields?: (sequence: number) => object }} [options] `fields` returns additional fields for each job.
 */
export function enqueueBacklog(queue, jobs, { bodyBytes, batchSize = BATCH_SIZE, fields } = {}) {
  const generateBody = createBodyGenerator(bodyBytes);
  let sequence = 0;
  const generateJob = () => ({ body: generateBody(), ...fields?.(sequence++) });
  return runInParallel(BATCH_CALLERS, planBatches(jobs, queue.tenants, batchSize), ({ tenant, size }) =>
    queue.enqueueBatch(tenant, Array.from({ length: size }, generateJob)),
  );
}

/**
 * @param {Database} database
 * @param {Queue} queue
 */
export function waitUntilFinished(database, queue) {
  const sql = `select 1 from ${queue.liveTable} where ${queue.unfinished} limit 1`;
  return waitUntil("every outcome to be stored", async () => (await database.client.query(sql)).rowCount === 0);
}

/**
 * Throws unless every successful call stored a job, and no more jobs exist than calls were made.
 * @param {number} jobs
 * @param {{ succeeded: number, abandoned: number }} calls
 */
export function checkAccepted(jobs, { succeeded, abandoned }) {
  if (jobs < succeeded || jobs > succeeded + abandoned)
    throw new Error(`${succeeded} jobs accepted, but ${jobs} found`);
}

/**
 * Enqueues one job a call at the highest rate that the queue accepts, while it delivers. Between bursts the callers
 * wait, within the measured time, for the backlog to fall to `MAX_BACKLOG`,
 * so accepting jobs faster than delivering them gains nothing.
 * @param {Database} database
 * @param {Queue} queue
 * @param {Sink} sink
 */
export function createSteadyLoad(database, queue, sink) {
  const calls = { succeeded: 0, abandoned: 0 };
  return {
    /** @param {number} seconds */
    async run(seconds) {
      const [start, before] = [performance.now(), await sink.countRequests()];
      const getElapsedSeconds = () => (performance.now() - start) / 1000;
      let maxBacklog = 0;
      while (getElapsedSeconds() < seconds) {
        const burst = await queue.enqueueSingleJobs(Math.min(BURST_SECONDS, Math.ceil(seconds - getElapsedSeconds())));
        calls.succeeded += burst.succeeded;
        calls.abandoned += burst.abandoned;
        maxBacklog = Math.max(maxBacklog, calls.succeeded - (await sink.countRequests()));
        await sink.waitForRequests(calls.succeeded - MAX_BACKLOG);
      }
      const delivered = (await sink.countRequests()) - before;
      return { delivered, rate: delivered / getElapsedSeconds(), maxBacklog };
    },

    /** Stops the queue and the sink. Throws unless every accepted job arrived. */
    async finish() {
      await sink.waitForRequests(calls.succeeded);
      await waitUntilFinished(database, queue);
      const jobs = (await queue.countDone?.()) ?? calls.succeeded;
      checkAccepted(jobs, calls);
      await queue.close();
      return sink.stop(jobs);
    },
  };
}
