// From a request to a `Job` that can be trusted.
import { Buffer } from "node:buffer";
import type { JobKind } from "../context.js";
import { ErrorCode, getErrorMessage, OneError } from "../errors.js";
import { getHeader, type RequestHeaders } from "../headers.js";
import { getMemberText } from "../json.js";
import { getSetting } from "../settings.js";
import { isSigned } from "../signature.js";
import type { Job } from "../types.js";
import { defineLazyProperty } from "./lazy.js";

const TOLERANCE_SECONDS = 5 * 60;
/** Far more than the gateway sends. It bounds what an unverified sender can make the app buffer. */
const MAX_REQUEST_BYTES = 1024 * 1024;
const DEFAULT_TIMEOUT_MS = 600_000;
const JOB_PATH = /^[^?#]*\/__one\/jobs\/(schedule|queue)\/([^/?#]+)(?:[?#]|$)/;

const withRawBody = defineLazyProperty<"rawBody", string>("rawBody");

export interface Route {
  kind: JobKind;
  name: string;
}

export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

export interface JobRequest {
  route: Route;
  headers: RequestHeaders;
  body(): Chunks;
}

/** The job that a URL or a path asks for, under any base path. */
export function parseJobRoute(url: string): Route | null {
  const match = JOB_PATH.exec(url);
  return match && { kind: match[1] as JobKind, name: match[2] as string };
}

export async function receiveJob(request: JobRequest, env: unknown): Promise<Job> {
  const { route, headers } = request;
  const signatures = getHeader(headers, "webhook-signature");
  if (signatures === undefined) return receiveUnsigned(request, env);
  const timestamp = getHeader(headers, "webhook-timestamp");
  if (!(Math.abs(Date.now() / 1000 - Number(timestamp)) <= TOLERANCE_SECONDS)) {
    throw toUnverifiedError(
      "Its webhook-timestamp is not within 5 minutes of now. Check both clocks.",
    );
  }
  const bytes = await readBody(request.body());
  checkSignature(env, signatures, `${getHeader(headers, "webhook-id")}.${timestamp}.`, bytes);
  const job = parseJob(bytes.toString());
  if (job.kind !== route.kind || job.name !== route.name) {
    throw toUnverifiedError("It was signed for another job than its path names.");
  }
  return job;
}

function checkSignature(env: unknown, signatures: string, prefix: string, body: Buffer): void {
  try {
    if (isSigned(env, signatures, prefix, body)) return;
  } catch (error) {
    // A missing secret gets the same status as a wrong one, so that the gateway's circuit opens.
    throw new OneError(401, ErrorCode.badSetting, getErrorMessage(error));
  }
  throw toUnverifiedError(
    "Its signature is wrong. Check that ONEGATE_SIGNING_SECRET is this environment's.",
  );
}

async function receiveUnsigned({ route, headers, body }: JobRequest, env: unknown): Promise<Job> {
  if (getSetting(env, "ONEGATE_ALLOW_UNSIGNED") !== "1") {
    throw toUnverifiedError(
      "It is not signed. To use curl on your own machine, set ONEGATE_ALLOW_UNSIGNED=1.",
    );
  }
  // A web page cannot add this header to a request for localhost.
  if (getHeader(headers, "x-one-auth") !== "job")
    throw toUnverifiedError("Add the header X-One-Auth: job.");
  const given = parseJob((await readBody(body())).toString());
  return { ...createLocalJob(route, headers), ...given, ...route };
}

/** Default fields for a job that does not come from a gateway. */
export function createLocalJob(route: Route, headers: RequestHeaders): Job {
  const now = new Date();
  const sub = getHeader(headers, "x-one-user");
  return {
    id: crypto.randomUUID(),
    ...route,
    attempt: 1,
    trigger: route.kind === "queue" ? "enqueue" : "schedule",
    triggeredBy: null,
    scheduledTime: now.toISOString(),
    startedAt: now.toISOString(),
    deadline: new Date(now.getTime() + DEFAULT_TIMEOUT_MS).toISOString(),
    app: getHeader(headers, "x-one-app") ?? "app",
    environment: getHeader(headers, "x-one-environment") ?? "live",
    portal: getHeader(headers, "x-one-portal") ?? "00000000-0000-0000-0000-000000000000",
    portalKey: getHeader(headers, "x-one-portal-key") ?? "default",
    user: sub === undefined ? null : { sub },
    body: null,
    rawBody: "null",
    ...(route.kind === "schedule" && { runId: 1 }),
  };
}

async function readBody(chunks: Chunks): Promise<Buffer> {
  const parts: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > MAX_REQUEST_BYTES)
      throw toUnverifiedError("It is larger than any that the gateway sends.");
    parts.push(chunk);
  }
  return Buffer.concat(parts);
}

function parseJob(text: string): Job {
  let job: Job | null;
  try {
    job = JSON.parse(text);
  } catch (error) {
    throw toMalformedError(getErrorMessage(error));
  }
  if (typeof job?.id !== "string" || job.id === "") throw toMalformedError("it has no id");
  return withRawBody(job, () => getMemberText(text, "body") ?? "null");
}

function toUnverifiedError(reason: string): OneError {
  return new OneError(401, ErrorCode.unverified, `The job request was rejected. ${reason}`);
}

function toMalformedError(reason: string): OneError {
  const message = `The job request is malformed: ${reason}. Send {"id": "...", "body": ...}.`;
  return new OneError(400, ErrorCode.malformedJob, message);
}
