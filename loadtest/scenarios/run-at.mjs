import { JOBS_PER_SECOND, startProbe, timeArrivals } from "../lib/probe.mjs";
import { percentile } from "../lib/report.mjs";
import { onegate } from "../targets/onegate.mjs";

/** @import { Comparison } from "../lib/rounds.mjs" */

const AHEAD_MS = 500;

export const summary = "How late jobs with a runAt arrive on an otherwise idle gateway. An early one fails the run.";
export const defaults = { rounds: 3, seconds: 3 };

/** @param {number} sent */
const getRunAt = (sent) => Math.ceil(sent + AHEAD_MS);

/** @type {(options: typeof defaults) => Comparison<typeof onegate>[]} */
export const planComparisons = ({ rounds, seconds }) => [
  {
    title: `runAt ${AHEAD_MS} ms ahead, ${JOBS_PER_SECOND} jobs a second, ${seconds} s`,
    targets: [onegate],
    rounds,
    async runOnce(_onegate, database) {
      const probe = await startProbe();
      const queue = await onegate.open({ database, sinkUrl: probe.url });
      await queue.release();
      const times = await timeArrivals(probe, seconds, (body, sent) => queue.enqueue({ body, runAt: getRunAt(sent) }));
      await queue.close();
      probe.stop();
      return getLatenessFigures(
        times.map(({ sent, arrived }) => arrived - getRunAt(sent)),
        { Median: 5 },
      );
    },
  },
];

/**
 * Throws if anything was early.
 * @param {number[]} lateness In milliseconds.
 * @param {Record<string, number>} limits By the figure's name.
 * @returns {import("../lib/report.mjs").Figure[]}
 */
export function getLatenessFigures(lateness, limits) {
  const minLateness = Math.min(...lateness);
  if (minLateness < 0) throw new Error(`a job arrived ${-minLateness} ms early`);
  const values = { Median: percentile(lateness, 0.5), Minimum: minLateness, Maximum: percentile(lateness, 1) };
  return Object.entries(values).map(([name, value]) => ({
    label: `${name} ms late`,
    value,
    better: "lower",
    threshold: name in limits ? { on: "value", required: limits[name] } : undefined,
  }));
}
