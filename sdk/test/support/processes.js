import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const WAIT_TIMEOUT_MS = 30_000;

/** The first truthy result of `probe`, whose errors are retried until the timeout. */
export async function waitUntil(probe, describeState = () => "") {
  let cause;
  for (const end = Date.now() + WAIT_TIMEOUT_MS; Date.now() < end; await sleep(25)) {
    try {
      const found = await probe();
      if (found) return found;
    } catch (error) {
      cause = error;
    }
  }
  throw new Error(
    `Timed out after ${WAIT_TIMEOUT_MS} ms waiting for ${probe}\n${describeState()}`,
    { cause },
  );
}

export async function findFreePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** A temporary directory and the programs that run in it, until the test ends. */
export function createWorkspace(t) {
  const dir = mkdtempSync(join(tmpdir(), "onegate-sdk-"));
  // Under root, the gateway runs its Postgres as another user.
  chmodSync(dir, 0o755);
  const stops = [];
  t.after(async () => {
    for (const stop of stops.reverse()) await stop();
    rmSync(dir, { recursive: true });
  });

  /**
   * Starts a program with only the given settings, and waits until `url` responds. Returns a function
   * that returns its output so far.
   */
  async function start(url, [command, ...args], settings = {}) {
    const { PATH, HOME } = process.env;
    const child = spawn(command, args, { cwd: dir, env: { PATH, HOME, ...settings } });
    await once(child, "spawn");
    let output = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (chunk) => {
        output += chunk;
      });
    }
    const exited = once(child, "exit");
    stops.push(() => child.kill() && exited);
    const probe = () => fetch(url).then((response) => response.arrayBuffer());
    await waitUntil(probe, () => output);
    return () => output;
  }
  return { dir, start };
}
