import type { IncomingMessage } from "node:http";
import { Readable } from "node:stream";
import { throwBodyConsumed } from "../job/handle.js";

/** What Express, its body parsers and some hosts add to a request. */
export interface NodeRequest extends IncomingMessage {
  originalUrl?: string;
  body?: unknown;
  rawBody?: unknown;
}

/** The body's original bytes. Parsed JSON is no substitute: writing it again changes it. */
export function getOriginalBody(request: NodeRequest): AsyncIterable<Uint8Array> {
  // Destroying the request on an early stop would also destroy the error response.
  if (!request.readableDidRead) return request.iterator({ destroyOnReturn: false });
  const kept = [request.rawBody, request.body].find((body) => body instanceof Uint8Array);
  return kept ? Readable.from([kept]) : throwBodyConsumed();
}

/** The path and query as sent, before Express stripped a mount path. */
export function getRequestTarget(request: NodeRequest): string {
  return request.originalUrl ?? request.url ?? "/";
}
