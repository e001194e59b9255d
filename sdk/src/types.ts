import type { JobKind, User } from "./context.js";
import type { RawJson } from "./json.js";

/** One attempt at a job, as the gateway signed it. Times are RFC 3339. */
export interface Job<Body = unknown> {
  /** The same on every attempt: record it with a write to make that write happen once. */
  id: string;
  kind: JobKind;
  name: string;
  /** From 1. */
  attempt: number;
  trigger: "enqueue" | "schedule" | "manual";
  triggeredBy: string | null;
  scheduledTime: string;
  startedAt: string;
  deadline: string;
  app: string;
  environment: string;
  portal: string;
  portalKey: string;
  user: User | null;
  body: Body;
  /** The body's JSON text as it was enqueued, for numbers that a double cannot represent. */
  readonly rawBody: string;
  /** Schedules only. Increases with each run. */
  runId?: number;
  /** Only from a `scheduledJobs` manifest. */
  handler?: string;
}

export type LogLevel = "debug" | "info" | "warn" | "error";

/** Formats like `console`. The lines go into the job's history. */
export type Logger = Record<LogLevel, (...parts: unknown[]) => void>;

export interface JobContext {
  mode: "job";
  /** Who enqueued the job. For information: the job has none of their permissions. */
  user: User | null;
  permissions: readonly string[];
  logger: Logger;
  /** Aborted at the job's deadline. */
  readonly signal: AbortSignal;
  /** Its calls commit together with the job's `done`, or not at all. */
  scheduler: Scheduler<void>;
}

/** What a handler may return for the job's history. */
export interface JobResult {
  summary?: string;
  data?: unknown;
}

// A method's parameters are bivariant, which lets a handler declare its own type of body.
export type JobHandler<Body = unknown, Env = unknown> = {
  handle(job: Job<Body>, env: Env, ctx: JobContext): unknown;
}["handle"];

export type Handlers<Env> = Record<string, JobHandler<unknown, Env>>;

export interface Jobs<Env = unknown, Queues = Handlers<Env>> {
  schedules: Handlers<Env>;
  queues: Queues;
}

/**
 * Add `jobs` to have queue names and bodies checked against the handlers, and `env` to type
 * their second argument:
 *
 *     declare module "onegate-sdk" { interface Register { jobs: typeof jobs; env: Env } }
 */
// biome-ignore lint/suspicious/noEmptyInterface: apps fill it in by declaration merging
export interface Register {}

export type RegisteredEnv = Register extends { env: infer Env } ? Env : unknown;

type RegisteredQueues = Register extends { jobs: { queues: infer Queues } }
  ? Queues
  : Handlers<unknown>;

export type QueueName = keyof RegisteredQueues & string;

export type BodyOf<Handler> = Handler extends (job: infer J, ...rest: never[]) => unknown
  ? J extends { body: infer Body }
    ? Body
    : unknown
  : never;

export type QueueBody<Name extends QueueName> = BodyOf<RegisteredQueues[Name]> | RawJson;

/** The body may be omitted only if the handler accepts none. */
export type BodyAnd<Name extends QueueName, Options> =
  null extends QueueBody<Name>
    ? [body?: QueueBody<Name>, options?: Options]
    : [body: QueueBody<Name>, options?: Options];

/** Each is 1 to 255 bytes. */
export interface JobKeys {
  /** For 24 hours, the same key on the same queue gives the first job. */
  idempotencyKey?: string;
  /** Replaces the body, time and user of a job with this key that has not started. */
  debounceKey?: string;
  /** Jobs with one key run one at a time, in the order they were enqueued. */
  orderKey?: string;
}

export interface JobOptions extends JobKeys {
  /** 0 to 86,400. */
  delaySeconds?: number;
  /** A past time means now. */
  runAt?: Time;
}

/** A `Date`, a `Temporal.Instant` or `ZonedDateTime`, epoch milliseconds or RFC 3339 with an offset. */
export type Time = Date | { readonly epochMilliseconds: number } | number | string;

/** `runAt` and `runAfter` resolve to the new job's id. */
export interface Scheduler<Cancelled, Options = JobKeys> {
  runAt<Name extends QueueName>(
    time: Time,
    queue: Name,
    ...rest: BodyAnd<Name, Options>
  ): Promise<string>;
  runAfter<Name extends QueueName>(
    delayMs: number,
    queue: Name,
    ...rest: BodyAnd<Name, Options>
  ): Promise<string>;
  /** Does nothing to a job that is running or has ended. */
  cancel(jobId: string): Promise<Cancelled>;
}
