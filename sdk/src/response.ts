import type { OneError } from "./errors.js";

/** A runtime-independent response: node:http does not need a `Response`. */
export interface PlainResponse {
  status: number;
  headers: Record<string, string>;
  body: string;
}

export function toProblemResponse({ status, code, message }: OneError): PlainResponse {
  return {
    status,
    headers: { "content-type": "application/problem+json" },
    body: JSON.stringify({ status, code, detail: message }),
  };
}

/** The text of the SDK's own responses. Reading it back from the stream is slow on Node. */
export const knownBodies = new WeakMap<Response, string>();

export function toResponse({ status, headers, body }: PlainResponse): Response {
  const response = new Response(body, { status, headers });
  knownBodies.set(response, body);
  return response;
}
