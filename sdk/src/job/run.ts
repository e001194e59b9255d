// Runs a `Job`'s handler and builds the response.

import { ErrorCode, getErrorMessage, OneError, TransientError } from "../errors.js";
import { serializeObject } from "../json.js";
import type { PlainResponse } from "../response.js";
import { type Scope, scopes } from "../scope.js";
import type { Job, JobContext, JobHandler, Jobs } from "../types.js";
import { Deadline } from "./deadline.js";
import { Effects } from "./effects.js";
import { defineLazyProperty } from "./lazy.js";
import { Report, truncateText } from "./report.js";

const withSignal = defineLazyProperty<"signal", AbortSignal>("signal");

export interface Attempt {
  response: PlainResponse;
  /** What the handler threw, if the response is not a 200. */
  error?: unknown;
}

/** Throws only if there is no handler for the job. */
export async function runAttempt<Env>(
  jobs: Jobs<Env>,
  job: Job,
  scope: Scope & { env: Env },
): Promise<Attempt> {
  const handler = findHandler(jobs, job);
  const report = new Report();
  const deadline = new Deadline(job);
  const effects = new Effects(job.id, () => deadline.now());
  const fields: Omit<JobContext, "signal"> = {
    mode: "job",
    user: job.user ?? null,
    permissions: [],
    logger: report.logger,
    scheduler: effects.scheduler,
  };
  const ctx = withSignal(fields, () => deadline.getSignal());
  try {
    const returned = await scopes.run({ ...scope, jobId: job.id }, handler, job, scope.env, ctx);
    return { response: buildSuccessResponse(returned, report, effects) };
  } catch (error) {
    effects.close();
    return { response: buildFailureResponse(error, report), error };
  } finally {
    deadline.release();
  }
}

function findHandler<Env>(jobs: Jobs<Env>, { kind, name }: Job): JobHandler<unknown, Env> {
  const handlers = jobs[`${kind}s`];
  const handler = Object.hasOwn(handlers, name) ? handlers[name] : undefined;
  if (handler) return handler;
  const message = `The ${kind} "${name}" has no handler. Add one under ${kind}s in defineJobs.`;
  throw new OneError(404, ErrorCode.noHandler, message);
}

function buildSuccessResponse(returned: unknown, report: Report, effects: Effects): PlainResponse {
  const { summary, dataJson } = report.parseResult(returned);
  const changes = effects.close();
  return {
    status: 200,
    headers: { "content-type": "application/json", ...(changes && { "x-one-effects": "1" }) },
    body: serializeObject({ summary, logs: report.getLogs() }, { data: dataJson, ...changes }),
  };
}

function buildFailureResponse(error: unknown, report: Report): PlainResponse {
  const code = error instanceof OneError ? String(error.code) : ErrorCode.handlerFailed;
  const permanent = isPermanent(error);
  const status = permanent ? error.status : 500;
  return {
    status,
    headers: {
      "content-type": "application/problem+json",
      ...(permanent && { "x-one-error": code.replace(/[^!-~]/g, "_") || "_" }),
    },
    body: JSON.stringify({
      status,
      code,
      detail: truncateText(getErrorMessage(error)),
      logs: report.getLogs(),
    }),
  };
}

function isPermanent(error: unknown): error is OneError {
  if (!(error instanceof OneError) || error instanceof TransientError) return false;
  return error.status >= 400 && error.status < 500;
}
