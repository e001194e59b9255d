import { getBinaryPath, getGatewayVersion } from "../lib/gateway.mjs";
import { formatNumber } from "../lib/report.mjs";
import { getCpuFigures } from "../lib/usage.mjs";
import { onegate } from "../targets/onegate.mjs";
import { fillAndDrain } from "./drain.mjs";

/** @import { Target } from "../targets/target.mjs" */
/** @import { Comparison } from "../lib/rounds.mjs" */

const MAX_CPU_RATIO = 1.05;

export const summary = "The CPU of a drained job, against the onegate binary at --baseline. A miss fails the run.";
export const defaults = { rounds: 9, jobs: 100_000, installations: 1, baseline: "PATH" };

/** @type {(options: typeof defaults) => Comparison<Target>[]} */
export function planComparisons({ rounds, jobs, installations, baseline }) {
  if (baseline === defaults.baseline) throw new Error("--baseline is required: the path of a onegate binary");
  const binary = getBinaryPath(baseline);
  /** @type {Target} */
  const baselineTarget = {
    name: "baseline",
    describe: () => `baseline: ${getGatewayVersion(binary)}, with the same settings`,
    open: (options) => onegate.open({ ...options, binary }),
  };
  return [
    {
      title: `Drain ${formatNumber(jobs)} jobs, against a baseline`,
      targets: [onegate, baselineTarget],
      rounds,
      failsOnMiss: true,
      async runOnce(target, database, postgres) {
        const { enqueue, drain } = await fillAndDrain(target, database, postgres, { jobs, installations });
        /** @param {import("../lib/usage.mjs").Usage} usage */
        const getMicrosPerJob = ({ cpuSeconds }) => ((cpuSeconds.target + cpuSeconds.postgres) * 1e6) / jobs;
        return [
          {
            label: "CPU µs a drained job: gateway and Postgres",
            value: getMicrosPerJob(drain),
            better: "lower",
            threshold: { on: "ratio", required: MAX_CPU_RATIO },
          },
          { label: "CPU µs an enqueued job: gateway and Postgres", value: getMicrosPerJob(enqueue), better: "lower" },
          { label: "Jobs a second", value: jobs / drain.seconds, better: "higher" },
          { label: "Peak MiB: target", value: drain.peakMebibytes.target, better: "lower" },
          ...getCpuFigures(drain, jobs),
        ];
      },
    },
  ];
}
