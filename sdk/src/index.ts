export { type Execution, type OneApp, oneApp, type WrappedApp } from "./app.js";
export { BackendClient, type BackendOptions, type CallOptions } from "./client/backend.js";
export {
  type BatchItem,
  type Enqueued,
  type EnqueueOptions,
  enqueue,
  enqueueBatch,
  scheduler,
} from "./client/enqueue.js";
export {
  hasPermission,
  type OneContext,
  readContext,
  requireUser,
  type UnverifiedContext,
  type User,
  type VerifiedContext,
} from "./context.js";
export { ErrorCode, OneError } from "./errors.js";
export { defineJobs } from "./job/define.js";
export { handleJobRequest } from "./job/handle.js";
export { RawJson } from "./json.js";
export type {
  Job,
  JobContext,
  JobHandler,
  JobKeys,
  JobOptions,
  JobResult,
  Jobs,
  Logger,
  QueueBody,
  QueueName,
  Register,
  Scheduler,
} from "./types.js";
