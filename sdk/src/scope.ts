import { AsyncLocalStorage } from "node:async_hooks";
import type { RequestHeaders } from "./headers.js";

/** The request being served, which `enqueue` and the rest read from async context. */
export interface Scope {
  env: unknown;
  headers: RequestHeaders;
  /** Set while a job's handler runs. */
  jobId?: string;
  /** Replaces the gateway's API in a unit test. */
  fakeGateway?: (path: string, init: RequestInit) => Promise<Response>;
}

export const scopes = new AsyncLocalStorage<Scope>();
