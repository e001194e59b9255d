// Child processes and temporary files that cannot outlive this process, even after kill -9:
// a watchdog shell kills or removes each when this process's end of a pipe closes.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, closeSync, mkdtempSync, openSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

/**
 * @typedef {object} Child
 * @property {number} pid
 * @property {import("node:child_process").ChildProcess} process
 * @property {() => string} readLog Returns its standard output and standard error so far.
 * @property {(signal?: NodeJS.Signals) => Promise<void>} stop Signals it and waits for its exit.
 */

// The watchdog is forked twice so that it is no child of the program, which keeps the shell's process id.
const RUN_WITH_WATCHDOG =
  'signal=$1; shift; exec 8<&0; ({ read -r _ <&8; kill -s "$signal" 0; } &); exec "$@" </dev/null 8<&-';
const REMOVE_ON_EXIT = 'read -r _; sleep 1; rm -rf "$1"';
const LOG_TAIL_LINES = 20;

/** @type {string | undefined} */
let tempRoot;

/**
 * Creates a directory that is removed when this process ends.
 * @param {string} name
 */
export function createTempDirectory(name) {
  if (!tempRoot) {
    tempRoot = mkdtempSync(join(tmpdir(), "onegate-loadtest-"));
    // Under root, Postgres is another user and needs to traverse this directory.
    chmodSync(tempRoot, 0o711);
    const args = ["-c", REMOVE_ON_EXIT, "sh", tempRoot];
    spawn("sh", args, { detached: true, stdio: ["pipe", "ignore", "ignore"] }).unref();
  }
  return mkdtempSync(join(tempRoot, `${name}-`));
}

/**
 * Starts a program in a process group of its own. If it exits before `stop`, the run fails with its log.
 * @param {string} name
 * @param {string[]} command
 * @param {{ env?: NodeJS.ProcessEnv, uid?: number, gid?: number, ipc?: boolean, orphanSignal?: string }} [options]
 * @returns {Child}
 */
export function startChild(name, command, { env, uid, gid, ipc = false, orphanSignal = "KILL" } = {}) {
  const logPath = join(createTempDirectory(name), "log");
  const log = openSync(logPath, "a");
  const child = spawn("sh", ["-c", RUN_WITH_WATCHDOG, name, orphanSignal, ...command], {
    // Nothing else is inherited, so a stray variable cannot change a target's settings.
    env: { PATH: process.env.PATH, ...env },
    cwd: "/",
    uid,
    gid,
    detached: true,
    stdio: ["pipe", log, log, ipc ? "ipc" : "ignore"],
  });
  closeSync(log);
  if (child.pid === undefined) throw new Error(`could not start ${name}`);

  const readLog = () => readFileSync(logPath, "utf8");
  /** @type {(code: number | null, signal: string | null) => void} */
  const exitWithLog = (code, signal) => {
    const tail = readLog().trimEnd().split("\n").slice(-LOG_TAIL_LINES).join("\n");
    console.error(`${name} exited unexpectedly (${signal ?? `exit code ${code}`}):\n${tail}`);
    process.exit(1);
  };
  child.once("exit", exitWithLog);
  return {
    pid: child.pid,
    process: child,
    readLog,
    async stop(signal = "SIGTERM") {
      child.off("exit", exitWithLog).kill(signal);
      await once(child, "exit", { signal: AbortSignal.timeout(60_000) }).catch(() => {
        throw new Error(`${name} did not exit within 60 s of ${signal}`);
      });
    },
  };
}

/**
 * Returns `count` distinct loopback ports that are currently unused.
 * @param {number} count
 * @returns {Promise<number[]>}
 */
export async function findFreePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => /** @type {import("node:net").AddressInfo} */ (server.address()).port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}
