import { formatNumber } from "../lib/report.mjs";
import { getCpuFigures } from "../lib/usage.mjs";
import { createOnegateTarget } from "../targets/onegate.mjs";
import { fillAndDrain } from "./drain.mjs";

/** @import { Target } from "../targets/target.mjs" */
/** @import { Comparison } from "../lib/rounds.mjs" */

export const summary = "The drain, spread over many installations, against the same in one.";
export const defaults = { rounds: 3, jobs: 100_000, installations: 1000 };

/** @type {(options: typeof defaults) => Comparison<Target & { installations: number }>[]} */
export const planComparisons = ({ rounds, jobs, installations }) => [
  {
    title: `Drain ${formatNumber(jobs)} jobs over ${formatNumber(installations)} installations`,
    targets: [createOnegateTarget("spread", { installations }), createOnegateTarget("one", { installations: 1 })],
    rounds,
    async runOnce(target, database, postgres) {
      const { drain } = await fillAndDrain(target, database, postgres, { ...target, jobs });
      return [
        {
          label: "Jobs a second",
          value: jobs / drain.seconds,
          better: "higher",
          threshold: { on: "ratio", required: 0.7, goal: 0.9 },
        },
        { label: "Peak MiB: target", value: drain.peakMebibytes.target },
        ...getCpuFigures(drain, jobs),
      ];
    },
  },
];
