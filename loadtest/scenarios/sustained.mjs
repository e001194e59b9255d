import { createSteadyLoad } from "../lib/backlog.mjs";
import { startSink } from "../lib/sink.mjs";
import { getCpuFigures, measureUsage } from "../lib/usage.mjs";
import { jobSystems } from "../targets/index.mjs";
import { onegate } from "../targets/onegate.mjs";

/** @import { Target } from "../targets/target.mjs" */
/** @import { Comparison } from "../lib/rounds.mjs" */

export const summary = "Enqueue one job a call and deliver at the same time. The peers run for no longer than onegate.";
export const defaults = { rounds: 3, seconds: 300, "peer-seconds": 30 };

/** @type {(options: typeof defaults) => Comparison<Target>[]} */
export function planComparisons({ rounds, seconds, "peer-seconds": maxPeerSeconds }) {
  const peerSeconds = Math.min(seconds, maxPeerSeconds);
  return [
    {
      title: `Enqueue and deliver for ${seconds} s (peers: ${peerSeconds} s)`,
      targets: jobSystems,
      rounds,
      async runOnce(target, database, postgres) {
        const sink = await startSink();
        const queue = await target.open({ database, sinkUrl: sink.url });
        await queue.release();
        const load = createSteadyLoad(database, queue, sink);
        const groups = { target: queue.pids, postgres: [postgres.pid], sink: [sink.pid] };
        const usage = await measureUsage(groups, () => load.run(target === onegate ? seconds : peerSeconds));
        const { duplicateCount } = await load.finish();

        const { rate, delivered, maxBacklog } = usage.result;
        return [
          {
            label: "Jobs delivered a second",
            value: rate,
            better: "higher",
            threshold: { on: "ratio", required: 8, goal: 12 },
          },
          { label: "Largest backlog after a burst", value: maxBacklog },
          { label: "Peak MiB: target", value: usage.peakMebibytes.target, better: "lower" },
          ...getCpuFigures(usage, delivered),
          { label: "Duplicate deliveries", value: duplicateCount },
        ];
      },
    },
  ];
}
