import type { ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import { type OneApp, oneApp } from "../app.js";
import { OneError } from "../errors.js";
import { bodySources } from "../job/handle.js";
import { parseJobRoute } from "../job/receive.js";
import { knownBodies, toProblemResponse } from "../response.js";
import { type EnvArgument, send } from "./middleware.js";
import { getOriginalBody, getRequestTarget, type NodeRequest } from "./request.js";

/** Serves an app written on `Request` and `Response`: `createServer(nodeListener(app))`. */
export function nodeListener<Env>(
  app: OneApp<Env>,
  ...[env = process.env as Env]: EnvArgument<NoInfer<Env>>
): (request: NodeRequest, response: ServerResponse) => Promise<void> {
  const wrapped = oneApp(app);
  return async (incoming, outgoing) => {
    // A job has a signal of its own in ctx, so it skips the cost of this one.
    const isJob = parseJobRoute(getRequestTarget(incoming)) !== null;
    try {
      const request = toRequest(incoming, isJob ? null : createDisconnectSignal(outgoing));
      if (request) await writeResponse(await wrapped.fetch(request, env), outgoing);
      else outgoing.writeHead(400).end();
    } catch (error) {
      // A client's disconnect is not an error of the app.
      if ((error as NodeJS.ErrnoException | null)?.code !== "ERR_STREAM_PREMATURE_CLOSE")
        console.error(error);
      if (outgoing.headersSent) outgoing.destroy();
      else if (error instanceof OneError) send(toProblemResponse(error), outgoing);
      else outgoing.writeHead(500).end();
    }
  };
}

function createDisconnectSignal(outgoing: ServerResponse): AbortSignal {
  const controller = new AbortController();
  outgoing.once("close", () => outgoing.writableFinished || controller.abort());
  return controller.signal;
}

/** Null for what `Request` cannot represent, such as a malformed Host or a TRACE. */
function toRequest(incoming: NodeRequest, signal: AbortSignal | null): Request | null {
  const { method = "GET" } = incoming;
  const body = method === "GET" || method === "HEAD" ? null : getOriginalBody(incoming);
  const headers = Object.entries(incoming.headers).map<[string, string]>(([name, value]) => [
    name,
    String(value),
  ]);
  const scheme = "encrypted" in incoming.socket ? "https" : "http";
  const target = getRequestTarget(incoming);
  try {
    // Only the origin, so that a Host with a slash in it cannot choose the path.
    const { origin } = new URL(`${scheme}://${incoming.headers.host ?? "localhost"}`);
    const url = target.startsWith("/") ? origin + target : target;
    const request = new Request(url, { method, headers, body, signal, duplex: "half" });
    if (request.body && body) bodySources.set(request.body, body);
    return request;
  } catch {
    return null;
  }
}

async function writeResponse(response: Response, outgoing: ServerResponse): Promise<void> {
  outgoing.statusCode = response.status;
  for (const [name, value] of response.headers) outgoing.appendHeader(name, value);
  const known = knownBodies.get(response);
  if (known === undefined && response.body) await pipeline(response.body, outgoing);
  else outgoing.end(known);
}
