import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { ErrorCode, OneError } from "../errors.js";
import {
  checkJobId,
  checkQueueName,
  MAX_BATCH_JOBS,
  serializeJob,
  toDelayOptions,
  toRunAtOptions,
} from "../new-job.js";
import type { JobOptions, Scheduler } from "../types.js";

/** The gateway reads 8 MiB of a response. The rest is reserved for the logs and the cancels. */
const MAX_FOLLOW_UP_BYTES = 6.5 * 1024 * 1024;

/** The jobs that a handler adds and cancels. They are sent in its response. */
export class Effects {
  readonly #followUps: string[] = [];
  readonly #cancels = new Set<string>();
  #bytes = 0;
  #closed = false;

  /** `now` is the gateway's time, which under `onegate dev` need not be the app's. */
  constructor(
    private readonly jobId: string,
    private readonly now: () => number,
  ) {}

  readonly scheduler: Scheduler<void> = {
    runAt: async (time, queue, ...[body, keys]) =>
      this.#add(queue, body, { ...keys, ...toRunAtOptions(time) }),
    runAfter: async (delayMs, queue, ...[body, keys]) =>
      this.#add(queue, body, { ...keys, ...toDelayOptions(delayMs, this.now()) }),
    cancel: async (jobId) => {
      this.#checkOpen();
      if (this.#cancels.size >= MAX_BATCH_JOBS) throw toLimitError(`cancel ${MAX_BATCH_JOBS} jobs`);
      this.#cancels.add(checkJobId(jobId));
    },
  };

  /** Rejects further calls. Returns the response's `enqueue` and `cancel` members, if it has any. */
  close(): Record<"enqueue" | "cancel", string> | null {
    this.#closed = true;
    if (this.#followUps.length + this.#cancels.size === 0) return null;
    return {
      enqueue: `[${this.#followUps.join(",")}]`,
      cancel: JSON.stringify([...this.#cancels]),
    };
  }

  #add(queue: string, body: unknown, options: JobOptions): string {
    this.#checkOpen();
    if (this.#followUps.length >= MAX_BATCH_JOBS)
      throw toLimitError(`schedule ${MAX_BATCH_JOBS} jobs`);
    const item = serializeJob(body, options, checkQueueName(queue));
    const bytes = this.#bytes + Buffer.byteLength(item);
    if (bytes > MAX_FOLLOW_UP_BYTES) throw toLimitError("schedule 6.5 MiB of jobs");
    this.#bytes = bytes;
    return deriveFollowUpId(this.jobId, this.#followUps.push(item) - 1);
  }

  #checkOpen(): void {
    if (!this.#closed) return;
    const message =
      "ctx.scheduler was called after its handler ended. Await the work that uses it.";
    throw new OneError(500, ErrorCode.notEnqueued, message);
  }
}

function toLimitError(what: string): OneError {
  const message = `One job can ${what} at most. Leave the rest to a follow-up job.`;
  return new OneError(413, ErrorCode.tooLarge, message);
}

/** The id that the gateway gives a job's follow-up: UUIDv5 of its index, in the job's namespace. */
export function deriveFollowUpId(jobId: string, index: number): string {
  const namespace = Buffer.from(jobId.replaceAll("-", ""), "hex");
  const hash = createHash("sha1").update(namespace).update(String(index)).digest();
  hash.writeUInt8((hash.readUInt8(6) & 0x0f) | 0x50, 6);
  hash.writeUInt8((hash.readUInt8(8) & 0x3f) | 0x80, 8);
  return hash.toString("hex", 0, 16).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
