import { spawnSync } from "node:child_process";
import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Api } from "../lib/api.mjs";
import { createTempDirectory, findFreePorts, startChild } from "../lib/children.mjs";
import { getBinaryPath } from "../lib/gateway.mjs";
import { median, percentile, requireAtMost } from "../lib/report.mjs";
import { createSchedules, QUEUE } from "../lib/seed.mjs";
import { startSink } from "../lib/sink.mjs";
import { waitUntilReady } from "../lib/work.mjs";
import { onegate } from "../targets/onegate.mjs";

/** @import { Comparison } from "../lib/rounds.mjs" */

// In this order, so that the listing has jobs to show.
const COMMANDS = [`enqueue ${QUEUE} {}`, "jobs list", "queues", "schedules", "deploy --dry-run", "deploy"];

export const summary = "How soon `onegate dev` is ready, and how long a command beside it takes.";
export const defaults = { rounds: 3, calls: 50 };

/** @type {(options: typeof defaults) => Comparison<typeof onegate>[]} */
export const planComparisons = ({ rounds, calls }) => [
  {
    title: `The command line beside onegate dev, ${calls} calls of each command`,
    targets: [onegate],
    rounds,
    async runOnce() {
      const sink = await startSink();
      const directory = createTempDirectory("project");
      // Under root, the embedded Postgres is another user.
      chmodSync(directory, 0o711);
      const jobs = { queues: [{ name: QUEUE }], schedules: createSchedules("0 3 29 2 *") };
      writeFileSync(join(directory, "onegate.json"), JSON.stringify({ app: { slug: "loadtest" }, jobs }));

      const first = await startDev(directory, sink.url);
      await first.stop();
      const again = await startDev(directory, sink.url);
      const times = COMMANDS.map((line) => Array.from({ length: calls }, () => timeCommand(directory, line)));
      await again.stop();
      await sink.stop(calls);

      return [
        requireAtMost("dev is ready on an existing data directory, ms", again.readyMs, 1000),
        { label: "dev is ready on a new data directory, ms", value: first.readyMs },
        ...COMMANDS.map((line, index) => requireAtMost(`${line}, median ms`, median(times[index]), 50)),
        requireAtMost("All commands, p99 ms", percentile(times.flat(), 0.99), 50),
      ];
    },
  },
];

/**
 * Ready means that Postgres runs, the manifest is deployed and jobs would be sent.
 * @param {string} directory
 * @param {string} appUrl
 */
async function startDev(directory, appUrl) {
  const [apiAddr, edgeAddr] = (await findFreePorts(2)).map((port) => `127.0.0.1:${port}`);
  const flags = ["--data-dir", join(directory, ".onegate"), "--api-addr", apiAddr, "--edge-addr", edgeAddr];
  const startedAt = performance.now();
  const child = startChild("dev", [getBinaryPath(), "dev", join(directory, "onegate.json"), "--url", appUrl, ...flags]);
  const api = new Api(`http://${apiAddr}`, "");
  await waitUntilReady("onegate dev", async () => {
    if (!child.readLog().includes(" is ready")) throw new Error("onegate dev has not printed its ready line");
    await api.checkReady();
  });
  const readyMs = performance.now() - startedAt;
  await api.close();
  return { readyMs, stop: () => child.stop() };
}

/**
 * From starting the process until it has exited.
 * @param {string} cwd
 * @param {string} commandLine
 */
function timeCommand(cwd, commandLine) {
  const startedAt = performance.now();
  const { status, stderr } = spawnSync(getBinaryPath(), commandLine.split(" "), { cwd, env: {} });
  if (status !== 0) throw new Error(`onegate ${commandLine} failed: ${stderr}`);
  return performance.now() - startedAt;
}
