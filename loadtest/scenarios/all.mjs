import * as drain from "./drain.mjs";
import * as edge from "./edge.mjs";
import * as enqueue from "./enqueue.mjs";
import * as idle from "./idle.mjs";
import * as latency from "./latency.mjs";
import * as schedules from "./schedules.mjs";
import * as spread from "./spread.mjs";
import * as sustained from "./sustained.mjs";

export const summary = "Every headline figure, with met or missed. --percent shrinks each size and time.";
export const defaults = {
  rounds: 3,
  percent: 100,
  "sustained-rounds": 1,
  "sustained-seconds": sustained.defaults.seconds,
};

/** @param {typeof defaults} options */
export function planComparisons({
  rounds,
  percent,
  "sustained-rounds": sustainedRounds,
  "sustained-seconds": seconds,
}) {
  /**
   * @template {Record<string, number>} T
   * @param {T} sizes
   * @returns {T}
   */
  const scaleOptions = (sizes, roundsToRun = rounds) => {
    const scaled = Object.entries(sizes).map(([flag, size]) => [flag, Math.ceil((size * percent) / 100)]);
    return { ...Object.fromEntries(scaled), rounds: roundsToRun };
  };
  return [
    drain.planComparisons(scaleOptions(drain.defaults)),
    spread.planComparisons(scaleOptions(spread.defaults)),
    enqueue.planComparisons(scaleOptions(enqueue.defaults)),
    latency.planComparisons(scaleOptions(latency.defaults)),
    schedules.planComparisons(scaleOptions(schedules.defaults)),
    schedules.planComparisons(scaleOptions({ ...schedules.defaults, schedules: 100_000 })),
    edge.planComparisons(scaleOptions(edge.defaults)),
    idle.planComparisons(scaleOptions(idle.defaults)),
    sustained.planComparisons(scaleOptions({ ...sustained.defaults, seconds }, sustainedRounds)),
  ].flat();
}
