import { checkAccepted, SINGLE_CALLERS } from "../lib/backlog.mjs";
import { startSink } from "../lib/sink.mjs";
import { getCpuFigures, measureUsage } from "../lib/usage.mjs";
import { jobSystems } from "../targets/index.mjs";

/** @import { Target } from "../targets/target.mjs" */
/** @import { Comparison } from "../lib/rounds.mjs" */

const WARM_UP_SECONDS = 1;

export const summary = "Enqueue one job a call while nothing is delivered.";
export const defaults = { rounds: 3, seconds: 4 };

/** @type {(options: typeof defaults) => Comparison<Target>[]} */
export const planComparisons = ({ rounds, seconds }) => [
  {
    title: `Enqueue one job a call, ${SINGLE_CALLERS} callers, ${seconds} s`,
    targets: jobSystems,
    rounds,
    async runOnce(target, database, postgres) {
      const sink = await startSink();
      const queue = await target.open({ database, sinkUrl: sink.url });
      const warmUp = await queue.enqueueSingleJobs(WARM_UP_SECONDS);
      const groups = { target: queue.pids, postgres: [postgres.pid] };
      const usage = await measureUsage(groups, () => queue.enqueueSingleJobs(seconds));
      await queue.close();
      await sink.stop(0);

      const burst = usage.result;
      const calls = { succeeded: warmUp.succeeded + burst.succeeded, abandoned: warmUp.abandoned + burst.abandoned };
      checkAccepted(await database.count(queue.liveTable), calls);
      return [
        {
          label: "Jobs a second",
          value: burst.succeeded / burst.seconds,
          better: "higher",
          threshold: { on: "ratio", required: 15, goal: 25 },
        },
        ...getCpuFigures(usage, burst.succeeded),
      ];
    },
  },
];
