import { Buffer } from "node:buffer";
import { ErrorCode, OneError } from "./errors.js";
import { getHeader, type RequestHeaders } from "./headers.js";
import { scopes } from "./scope.js";
import { isSigned } from "./signature.js";

export interface User {
  sub: string;
}

export type JobKind = "schedule" | "queue";

/** Who a request is from, as the gateway signed it. */
export interface VerifiedContext {
  verified: true;
  mode: "anonymous" | "user" | "job";
  app: string;
  environment: string;
  portal: string;
  portalKey: string;
  user: User | null;
  permissions: readonly string[];
  /** Someone is acting as this user. */
  acting: boolean;
  job: { id: string; kind: JobKind; name: string } | null;
  /** Only in a call that the gateway forwards to a service: the installation's approval. */
  service?: { name: string; options?: unknown };
  /** Epoch seconds. */
  exp: number;
}

/** A request without a valid signed context. It is anonymous and belongs to no portal. */
export interface UnverifiedContext {
  verified: false;
  reason: string;
  mode: "anonymous";
  app: null;
  environment: null;
  portal: null;
  portalKey: null;
  user: null;
  permissions: readonly string[];
  acting: false;
  job: null;
}

export type OneContext = VerifiedContext | UnverifiedContext;

/** The request's signed claims. Plain headers such as `X-One-User` are never trusted. */
export function readContext(
  headers: RequestHeaders,
  env: unknown = scopes.getStore()?.env,
): OneContext {
  const token = getHeader(headers, "x-one-context");
  if (token === undefined) {
    return createUnverifiedContext("it has no X-One-Context. Send it through the gateway's edge");
  }
  if (!isSigned(env, getHeader(headers, "x-one-context-signature") ?? "", `context.${token}`)) {
    return createUnverifiedContext(
      "its X-One-Context has a wrong signature. Check ONEGATE_SIGNING_SECRET",
    );
  }
  const payload = Buffer.from(token.slice(0, token.indexOf(".")), "base64url");
  const claims: Omit<VerifiedContext, "verified"> = JSON.parse(payload.toString());
  return Math.floor(Date.now() / 1000) <= claims.exp
    ? { ...claims, verified: true }
    : createUnverifiedContext("its X-One-Context has expired. Check this machine's clock");
}

function createUnverifiedContext(reason: string): UnverifiedContext {
  return {
    verified: false,
    reason,
    mode: "anonymous",
    app: null,
    environment: null,
    portal: null,
    portalKey: null,
    user: null,
    permissions: [],
    acting: false,
    job: null,
  };
}

/** The context's user, or a 401 `OneError`. */
export function requireUser(context: { user: User | null; reason?: string }): User {
  if (context.user) return context.user;
  const advice = context.reason ? `The request is not verified: ${context.reason}.` : "Sign in.";
  throw new OneError(401, ErrorCode.noUser, `This needs a signed-in user. ${advice}`);
}

/** Always false in a job: decide what a user may do when they enqueue it. */
export function hasPermission(
  context: { permissions: readonly string[] },
  permission: string,
): boolean {
  return context.permissions.includes(permission);
}
