import { ErrorCode, OneError } from "../errors.js";
import {
  checkJobId,
  checkQueueName,
  MAX_BATCH_JOBS,
  serializeJob,
  toDelayOptions,
  toRunAtOptions,
} from "../new-job.js";
import type { BodyAnd, JobKeys, JobOptions, QueueBody, QueueName, Scheduler } from "../types.js";
import type { Target } from "./connection.js";
import { postWithRetry } from "./retry.js";

export interface EnqueueOptions extends JobOptions, Target {}

export interface Enqueued {
  id: string;
  /** The given key matched an earlier job, whose id this is. */
  duplicate: boolean;
}

export type BatchItem = {
  [Name in QueueName]: { queue: Name; body: QueueBody<Name> } & JobOptions;
}[QueueName];

/** Resolves once the gateway has committed the job. */
export function enqueue<Name extends QueueName>(
  queue: Name,
  ...[body, options]: BodyAnd<Name, EnqueueOptions>
): Promise<Enqueued> {
  return enqueueOne(queue, body, options ?? {});
}

async function enqueueOne(
  queue: string,
  body: unknown,
  options: EnqueueOptions,
): Promise<Enqueued> {
  const path = `/queues/${checkQueueName(queue)}/jobs`;
  const { id, duplicate } = await postWithRetry<Enqueued>(
    path,
    serializeJob(body, withIdempotencyKey(options)),
    options,
  );
  // A match on the SDK's generated key means a retry, not a duplicate of the caller's.
  const keyed = options.idempotencyKey !== undefined || options.debounceKey !== undefined;
  return { id, duplicate: duplicate && keyed };
}

/** Enqueues up to 1,000 jobs, all or none. The ids are in the order of the jobs. */
export async function enqueueBatch(
  jobs: readonly BatchItem[],
  target: Target = {},
): Promise<{ ids: string[] }> {
  if (jobs.length === 0) return { ids: [] };
  if (jobs.length > MAX_BATCH_JOBS) {
    const message = `A batch can have up to ${MAX_BATCH_JOBS} jobs, not ${jobs.length}. Split it.`;
    throw new OneError(413, ErrorCode.tooLarge, message);
  }
  const items = jobs.map((job) =>
    serializeJob(job.body, withIdempotencyKey(job), checkQueueName(job.queue)),
  );
  return postWithRetry("/jobs/batch", `{"jobs":[${items.join(",")}]}`, target);
}

function withIdempotencyKey(options: JobOptions): JobOptions {
  return { ...options, idempotencyKey: options.idempotencyKey ?? crypto.randomUUID() };
}

/** Each call takes effect at once. In a handler, `ctx.scheduler` waits for the job's `done`. */
export const scheduler: Scheduler<boolean, JobKeys & Target> = {
  async runAt(time, queue, ...[body, options]) {
    return (await enqueueOne(queue, body, { ...options, ...toRunAtOptions(time) })).id;
  },
  async runAfter(delayMs, queue, ...[body, options]) {
    return (await enqueueOne(queue, body, { ...options, ...toDelayOptions(delayMs, Date.now()) }))
      .id;
  },
  async cancel(jobId) {
    const path = `/jobs/${checkJobId(jobId)}/cancel`;
    try {
      return (await postWithRetry<{ cancelled: boolean }>(path, null, {})).cancelled;
    } catch (error) {
      // The gateway deletes a job after its retention period. A 404 without a code is not the gateway's.
      const isExpired =
        error instanceof OneError && error.status === 404 && error.code !== ErrorCode.notEnqueued;
      if (isExpired) return false;
      throw error;
    }
  },
};
