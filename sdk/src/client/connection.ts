import { readContext } from "../context.js";
import { ErrorCode, getErrorMessage, OneError, TransientError } from "../errors.js";
import { getHeader } from "../headers.js";
import { type Scope, scopes } from "../scope.js";
import { requireSetting } from "../settings.js";

export interface Target {
  /** The portal's key, for calls outside a request when the app is installed in several. */
  portal?: string;
}

/** Sends one request to a path under `/api/v1`. */
export type Connection = (path: string, init: RequestInit) => Promise<Response>;

/** The gateway's API, as the current request, or as the app when there is none. */
export function connect(failureCode: string, target: Target & { baseUrl?: string }): Connection {
  const scope = scopes.getStore();
  if (scope?.fakeGateway) return scope.fakeGateway;
  const base = parseApiBase(target.baseUrl ?? requireSetting(scope?.env, "ONEGATE_URL"));
  const token = scope
    ? getContextToken(scope, failureCode, target)
    : requireSetting(undefined, "ONEGATE_APP_TOKEN");
  return (path, init) => {
    const headers = new Headers(init.headers);
    headers.set("authorization", `Bearer ${token}`);
    if (target.portal !== undefined) headers.set("x-one-portal-key", target.portal);
    const traceparent = scope && getHeader(scope.headers, "traceparent");
    if (traceparent) headers.set("traceparent", traceparent);
    return fetch(base + path, { ...init, headers, redirect: "manual" });
  };
}

function parseApiBase(url: string): string {
  if (/^https?:\/\//i.test(url) && URL.canParse(url)) return `${url.replace(/\/$/, "")}/api/v1`;
  const message = "ONEGATE_URL must be the API's origin, such as http://127.0.0.1:8790.";
  throw new OneError(500, ErrorCode.badSetting, message);
}

// Never the app token: a request that bypassed the edge would get the app's own permissions.
function getContextToken({ headers, env, jobId }: Scope, code: string, { portal }: Target): string {
  const context = readContext(headers, env);
  const token = getHeader(headers, "x-one-context");
  const toUnverifiedError = (reason: string): OneError =>
    new TransientError(401, code, `This request cannot call the gateway: ${reason}.`);
  if (!context.verified) throw toUnverifiedError(context.reason);
  // A job's own signature covers its body alone, so the context could be another request's.
  if (!token || (jobId && context.job?.id !== jobId))
    throw toUnverifiedError("its context is not this job's");
  if (portal !== undefined && portal !== context.portalKey) {
    const message = `A request acts only in its own portal, "${context.portalKey}". Omit portal.`;
    throw new OneError(400, ErrorCode.badArgument, message);
  }
  return token;
}

/** The error for a response that is not a 2xx, with the response's own code if it has one. */
export async function toResponseError(response: Response, fallbackCode: string): Promise<OneError> {
  const { status } = response;
  const text = await response.text();
  const { code, detail } = parseProblemFields(text);
  const ErrorClass = [401, 408, 429].includes(status) ? TransientError : OneError;
  return new ErrorClass(
    status < 400 ? 502 : status,
    typeof code === "string" ? code : fallbackCode,
    typeof detail === "string"
      ? detail
      : `${response.url} responded with ${status}. ${text.slice(0, 200)}`,
  );
}

function parseProblemFields(text: string): { code?: unknown; detail?: unknown } {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    return {};
  }
}

/** The error for a call that got no usable response. */
export function toUnreachableError(code: string, cause: unknown): OneError {
  // Node's fetch says only "fetch failed", and keeps the reason in its cause.
  const reason = getErrorMessage((cause instanceof TypeError && cause.cause) || cause);
  const message = `The request to the gateway failed (${reason}). Check that it runs at ONEGATE_URL.`;
  return new OneError(503, code, message, { cause });
}
