import { AsyncResource } from "node:async_hooks";
import type { ServerResponse } from "node:http";
import { respondToJob } from "../job/handle.js";
import { parseJobRoute } from "../job/receive.js";
import type { PlainResponse } from "../response.js";
import { scopes } from "../scope.js";
import type { Jobs } from "../types.js";
import { getOriginalBody, getRequestTarget, type NodeRequest } from "./request.js";

export type Middleware = (
  request: NodeRequest,
  response: ServerResponse,
  next: (error?: unknown) => void,
) => void;

/** `env` may be omitted, and is then `process.env`, only if the handlers accept that. */
export type EnvArgument<Env> = NodeJS.ProcessEnv extends Env ? [env?: Env] : [env: Env];

/**
 * For Express and Connect: handles job requests, and does for every other request what `oneApp`
 * does. Mount it before any body parser.
 */
export function oneMiddleware<Env>(
  jobs: Jobs<Env>,
  ...[env = process.env as Env]: EnvArgument<NoInfer<Env>>
): Middleware {
  return (request, response, next) => {
    const { headers } = request;
    const route = parseJobRoute(getRequestTarget(request));
    if (route) {
      respondToJob({ route, headers, body: () => getOriginalBody(request) }, env, jobs)
        .then((result) => send(result, response))
        .catch(next);
      return;
    }
    scopes.run({ env, headers }, () => {
      // A parser that continues from the body's "end" event would otherwise leave the scope.
      request.emit = AsyncResource.bind(request.emit, "onegate", request);
      next();
    });
  };
}

export function send({ status, headers, body }: PlainResponse, response: ServerResponse): void {
  response.statusCode = status;
  for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
  response.end(body);
}
