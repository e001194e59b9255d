// HTTP load from wrk, which costs the shared cores a fraction of what a Node client does.

import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { createTempDirectory } from "./children.mjs";

/**
 * @typedef {object} Burst
 * @property {number} succeeded The number of 2xx responses. Any other response fails the run.
 * @property {number} abandoned An upper bound on the requests that were in flight at the end, and may have been applied.
 * @property {number} seconds
 */

const REPORT = `
function done(summary)
  local e = summary.errors
  io.stderr:write(string.format("%d %d %d %d", summary.requests, summary.duration, e.status, e.connect + e.read + e.write))
end`;

/**
 * Repeats one request: a POST if it has a body, else a GET. wrk exits after `seconds`, so it needs no watchdog.
 * @param {{ url: string, headers?: Record<string, string>, body?: string }} request
 * @param {number} connections
 * @param {number} seconds
 * @returns {Promise<Burst>}
 */
export async function runWrk({ url, headers = {}, body }, connections, seconds) {
  const script = join(createTempDirectory("wrk"), "script.lua");
  writeFileSync(script, `${body ? `wrk.method = "POST"\nwrk.body = [==[${body}]==]` : ""}${REPORT}`);
  const headerFlags = Object.entries(headers).flatMap(([name, value]) => ["-H", `${name}: ${value}`]);
  const flags = ["-t1", `-c${connections}`, `-d${seconds}s`, "-s", script, ...headerFlags];
  const { stderr } = await promisify(execFile)("wrk", [...flags, url]);
  const [succeeded, micros, statusErrors, socketErrors] = stderr.split(" ").map(Number);
  if (!(succeeded > 0) || statusErrors + socketErrors > 0) {
    throw new Error(
      `${url}: ${succeeded} responses, of which ${statusErrors} were errors; ${socketErrors} socket errors`,
    );
  }
  return { succeeded, abandoned: connections, seconds: micros / 1e6 };
}
