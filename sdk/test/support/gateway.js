import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseEnv } from "node:util";
import { createWorkspace, findFreePort, waitUntil } from "./processes.js";

export const resolveInRepository = (path) =>
  resolve(fileURLToPath(import.meta.url), "../../../..", path);

export const BINARY = resolve(
  process.env.ONEGATE_BIN ?? resolveInRepository("target/debug/onegate"),
);

/** Runs `onegate dev` on a manifest. `startApp` then runs the app with the settings of dev.env. */
export async function startDevGateway(t, manifest, basePath = "") {
  const { dir, start } = createWorkspace(t);
  const [appPort, edgePort] = [await findFreePort(), await findFreePort()];
  const [appUrl, edge] = [appPort, edgePort].map((port) => `http://127.0.0.1:${port}`);
  const addresses = ["--api-addr", "127.0.0.1:0", "--edge-addr", `127.0.0.1:${edgePort}`];
  const output = await start(edge, [
    BINARY,
    "dev",
    resolveInRepository(manifest),
    "--url",
    appUrl + basePath,
    ...addresses,
  ]);
  const settings = await waitUntil(() => {
    const read = parseEnv(readFileSync(join(dir, ".onegate/dev.env"), "utf8"));
    return read.ONEGATE_TOKEN && read;
  }, output);

  async function api(method, path, body) {
    const url = `${settings.ONEGATE_URL}/api/v1${path}`;
    const { status, json } = await sendJson(method, url, settings.ONEGATE_TOKEN, body);
    assert.ok(status < 300, `${method} ${path}: ${status} ${JSON.stringify(json)}`);
    return json;
  }

  async function waitForJob(id, isReady) {
    let job;
    const probe = async () => {
      job = await api("GET", `/jobs/${id}`);
      return isReady(job) && job;
    };
    return waitUntil(probe, () => JSON.stringify(job));
  }

  return {
    dir,
    appUrl,
    edge,
    settings,
    api,
    waitForJob,
    startApp: (...command) => start(appUrl, command, { ...settings, PORT: appPort }),
    waitUntilEnded: (id) =>
      waitForJob(id, ({ status }) => status !== "pending" && status !== "running"),
    advanceClock: (advanceSeconds) => api("POST", "/dev/clock", { advanceSeconds }),
  };
}

export async function sendJson(method, url, token, body) {
  const headers = { "content-type": "application/json" };
  if (token) headers.authorization = `Bearer ${token}`;
  const response = await fetch(url, { method, headers, body: JSON.stringify(body) });
  return { status: response.status, json: JSON.parse((await response.text()) || "null") };
}
