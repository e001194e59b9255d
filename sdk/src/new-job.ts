// Validates and serializes a job to be enqueued, so that a mistake is thrown at the line that made it.
import { Buffer } from "node:buffer";
import { types } from "node:util";
import { ErrorCode, OneError } from "./errors.js";
import { serializeBody, serializeObject } from "./json.js";
import type { JobKeys, JobOptions, Time } from "./types.js";

export const MAX_BATCH_JOBS = 1000;
const MAX_BODY_BYTES = 64 * 1024;
const MAX_KEY_BYTES = 255;
const MAX_DELAY_SECONDS = 86_400;
const QUEUE_NAME = /^[a-z][a-z0-9-]{1,39}$/;
const RFC_3339 = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/i;
const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

export function checkQueueName(name: string): string {
  if (typeof name === "string" && QUEUE_NAME.test(name)) return name;
  throw new OneError(
    400,
    ErrorCode.badName,
    `${JSON.stringify(name)} is not a queue name. Use the name in the manifest: a lower-case ` +
      "letter, then lower-case letters, digits and hyphens, 2 to 40 in all.",
  );
}

export function checkJobId(id: string): string {
  if (UUID.test(id)) return id;
  const message = `${JSON.stringify(id)} is not a job id. Pass the UUID that enqueueing returned.`;
  throw new OneError(400, ErrorCode.badArgument, message);
}

/** The JSON of a job. One that names its `queue` is an item of a batch. */
export function serializeJob(body: unknown, options: JobOptions, queue?: string): string {
  const text = serializeBody(body);
  const bytes = Buffer.byteLength(text);
  if (bytes > MAX_BODY_BYTES) {
    throw new OneError(
      413,
      ErrorCode.tooLarge,
      `The body has ${bytes} bytes, over the limit of ${MAX_BODY_BYTES}. ` +
        "Store the data and enqueue its id.",
    );
  }
  const fields = {
    queue,
    ...validateTiming(options),
    idempotencyKey: validateKey(options, "idempotencyKey"),
    debounceKey: validateKey(options, "debounceKey"),
    orderKey: validateKey(options, "orderKey"),
  };
  return serializeObject(fields, { body: text });
}

/** A relative delay where the gateway accepts one, since that does not depend on the app's clock. */
export function toDelayOptions(delayMs: number, now: number): JobOptions {
  if (!(Number.isFinite(delayMs) && delayMs >= 0)) {
    throw toDelayError(`The delay must be 0 or more milliseconds, not ${delayMs}.`);
  }
  const delaySeconds = delayMs / 1000;
  return delaySeconds <= MAX_DELAY_SECONDS ? { delaySeconds } : { runAt: now + delayMs };
}

/** Rejects a missing time, which as an option would mean "now". */
export function toRunAtOptions(time: Time): JobOptions {
  return { runAt: toEpochMs(time) };
}

function validateTiming({ delaySeconds, runAt }: JobOptions): JobOptions {
  if (runAt !== undefined) {
    if (delaySeconds !== undefined) throw toDelayError("Give delaySeconds or runAt, not both.");
    return toRunAtOptions(runAt);
  }
  if (delaySeconds === undefined) return {};
  if (Number.isFinite(delaySeconds) && delaySeconds >= 0 && delaySeconds <= MAX_DELAY_SECONDS) {
    return { delaySeconds };
  }
  throw toDelayError(
    `delaySeconds must be a number from 0 to ${MAX_DELAY_SECONDS}, not ${delaySeconds}. ` +
      "For a later time, use runAt.",
  );
}

function toEpochMs(time: Time): number {
  const ms = new Date(getExactTime(time) ?? Number.NaN).getTime();
  if (!Number.isNaN(ms)) return ms;
  throw toDelayError(
    `"${time}" is not a time. Pass a Date, a Temporal.Instant or ZonedDateTime, epoch ` +
      "milliseconds or RFC 3339 with an offset, such as 2030-01-31T09:00:00+03:00.",
  );
}

/** Undefined for a time without an offset, which Date would read in whatever zone this machine has. */
function getExactTime(time: Time): Date | number | string | undefined {
  if (typeof time === "string") return RFC_3339.test(time) ? time : undefined;
  return typeof time === "number" || types.isDate(time) ? time : time?.epochMilliseconds;
}

function toDelayError(message: string): OneError {
  return new OneError(400, ErrorCode.badDelay, message);
}

function validateKey(keys: JobKeys, name: keyof JobKeys): string | undefined {
  const value = keys[name];
  if (value === undefined) return undefined;
  const isText = typeof value === "string" && value !== "" && !value.includes("\0");
  if (isText && Buffer.byteLength(value) <= MAX_KEY_BYTES) return value;
  const message = `${name} must be a string of 1 to ${MAX_KEY_BYTES} bytes, without NUL. Hash any other.`;
  throw new OneError(400, ErrorCode.badArgument, message);
}
