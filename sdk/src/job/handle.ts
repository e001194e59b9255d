import type { Execution } from "../app.js";
import { ErrorCode, OneError } from "../errors.js";
import { type PlainResponse, toProblemResponse, toResponse } from "../response.js";
import type { Jobs } from "../types.js";
import { type Chunks, type JobRequest, parseJobRoute, receiveJob } from "./receive.js";
import { runAttempt } from "./run.js";

/** What feeds a request's body on Node, where going through the stream copies every chunk. */
export const bodySources = new WeakMap<ReadableStream, Chunks>();

/** Verifies a job request and runs its handler. Null, at once, for any other request. */
export function handleJobRequest<Env>(
  request: Request,
  env: Env,
  execution: Execution | null | undefined,
  jobs: Jobs<Env>,
): Promise<Response> | null {
  const route = parseJobRoute(request.url);
  if (!route) return null;
  const body = () => getBodyChunks(request);
  const response = respondToJob({ route, headers: request.headers, body }, env, jobs).then(
    toResponse,
  );
  // A worker is stopped when its client disconnects, which the gateway does at the deadline.
  execution?.waitUntil?.(response);
  return response;
}

function getBodyChunks({ body, bodyUsed }: Request): Chunks {
  if (bodyUsed) return throwBodyConsumed();
  return body ? (bodySources.get(body) ?? body) : [];
}

export async function respondToJob<Env>(
  request: JobRequest,
  env: Env,
  jobs: Jobs<Env>,
): Promise<PlainResponse> {
  try {
    const job = await receiveJob(request, env);
    const { response, error } = await runAttempt(jobs, job, { env, headers: request.headers });
    // The history gets the message; the stack belongs in the app's own log.
    if (response.status === 500) console.error("Job %s (%s) failed:", job.id, job.name, error);
    return response;
  } catch (error) {
    // Without X-One-Error: the fault is the deployment's, so the gateway's circuit should open.
    if (error instanceof OneError) return toProblemResponse(error);
    throw error;
  }
}

/** A 503, so that the jobs wait for the fix and are not lost. */
export function throwBodyConsumed(): never {
  throw new OneError(
    503,
    ErrorCode.bodyConsumed,
    "The request's body was read before onegate-sdk saw it, and a signature covers the original " +
      "bytes. Put the SDK's handler before express.json() and any other body parser.",
  );
}
