import { ErrorCode, OneError } from "../errors.js";
import { serializeBody } from "../json.js";
import { scopes } from "../scope.js";
import { connect, toResponseError, toUnreachableError } from "./connection.js";

export interface BackendOptions {
  /** The gateway API's origin. `ONEGATE_URL` by default. */
  baseUrl?: string;
  /** A call always carries the job's context, and never a credential of the app's choosing. */
  authorization?: null;
}

export interface CallOptions extends Omit<RequestInit, "body"> {
  /** Sent as JSON. With a body, the method is POST by default. */
  body?: unknown;
}

/** Calls an operator's services from a job, as the app. It never retries: the job does. */
export class BackendClient {
  readonly #baseUrl: string | undefined;

  constructor({ baseUrl }: BackendOptions = {}) {
    this.#baseUrl = baseUrl;
  }

  /** JSON in and out. Any response but a 2xx is thrown as a `OneError`. */
  async call<Reply = unknown>(
    service: string,
    path: string,
    { body, ...init }: CallOptions = {},
  ): Promise<Reply> {
    const headers = new Headers(init.headers);
    if (body !== undefined && !headers.has("content-type")) {
      headers.set("content-type", "application/json");
    }
    const bodyInit = body === undefined ? {} : { method: "POST", body: serializeBody(body) };
    const response = await this.fetch(service, path, { ...bodyInit, ...init, headers });
    if (!response.ok) throw await toResponseError(response, ErrorCode.serviceFailed);
    const text = await response.text();
    return JSON.parse(text || "null");
  }

  /** The service's response, or the gateway's error response, whatever its status. */
  async fetch(service: string, path: string, init: RequestInit = {}): Promise<Response> {
    if (scopes.getStore()?.jobId === undefined) {
      const message = "Services can be called only from a job's handler. Enqueue a job that does.";
      throw new OneError(403, ErrorCode.serviceFailed, message);
    }
    const target = buildServicePath(service, path);
    const send = connect(ErrorCode.serviceFailed, { baseUrl: this.#baseUrl });
    try {
      return await send(target, init);
    } catch (cause) {
      throw init.signal?.aborted ? cause : toUnreachableError(ErrorCode.serviceFailed, cause);
    }
  }
}

function buildServicePath(service: string, path: string): string {
  const prefix = `/services/${encodeURIComponent(service)}/call/`;
  // fetch would resolve ".." itself, and send the job's token to some other route of the API.
  const { pathname, search } = new URL(prefix + path.replace(/^\//, ""), "http://gateway");
  if (pathname.startsWith(prefix)) return pathname + search;
  const message = `The path ${JSON.stringify(path)} leaves the service. Remove its "..".`;
  throw new OneError(400, ErrorCode.badArgument, message);
}
