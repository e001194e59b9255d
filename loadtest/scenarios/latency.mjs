import { JOBS_PER_SECOND, measureLatency, startProbe } from "../lib/probe.mjs";
import { jobSystems } from "../targets/index.mjs";

/** @import { Target } from "../targets/target.mjs" */
/** @import { Comparison } from "../lib/rounds.mjs" */

/** @type {import("../lib/report.mjs").Threshold} */
const threshold = { on: "ratio", required: 1, goal: 0.5 };

export const summary = "Time from the enqueue call to the app's handler, open-loop.";
export const defaults = { rounds: 3, seconds: 10 };

/** @type {(options: typeof defaults) => Comparison<Target>[]} */
export const planComparisons = ({ rounds, seconds }) => [
  {
    title: `Enqueue to handler at ${JOBS_PER_SECOND} jobs a second, ${seconds} s`,
    targets: jobSystems,
    rounds,
    async runOnce(target, database) {
      const probe = await startProbe();
      const queue = await target.open({ database, sinkUrl: probe.url, profile: "latency" });
      await queue.release();
      const { p50, p99 } = await measureLatency(probe, seconds, (body) => queue.enqueue({ body }));
      await queue.close();
      probe.stop();
      return [
        { label: "p50 ms", value: p50, better: "lower", threshold },
        { label: "p99 ms", value: p99, better: "lower", threshold },
      ];
    },
  },
];
