import { enqueueBacklog } from "../lib/backlog.mjs";
import { formatNumber } from "../lib/report.mjs";
import { startSink } from "../lib/sink.mjs";
import { getCpuFigures, measureUsage } from "../lib/usage.mjs";
import { createOnegateTarget, onegate } from "../targets/onegate.mjs";

/** @import { Comparison } from "../lib/rounds.mjs" */

const OTHER_KEYS = 1000;

export const summary = "Drain a queue's other order keys, with and without one key that has a large blocked backlog.";
export const defaults = { rounds: 3, blocked: 100_000, jobs: 20_000 };

/** @type {(options: typeof defaults) => Comparison<{ name: string, blocked: number }>[]} */
export const planComparisons = ({ rounds, blocked, jobs }) => [
  {
    title: `${formatNumber(jobs)} jobs on ${formatNumber(OTHER_KEYS)} order keys, beside ${formatNumber(blocked)} blocked`,
    targets: [createOnegateTarget("blocked", { blocked }), createOnegateTarget("control", { blocked: 0 })],
    rounds,
    async runOnce(target, database, postgres) {
      const sink = await startSink();
      const queue = await onegate.open({ database, sinkUrl: sink.url });
      // The key's first job is delayed by a day, and blocks the rest, which are due.
      await queue.enqueue({ body: {}, orderKey: "blocked", delaySeconds: 86_400 });
      await enqueueBacklog(queue, target.blocked, { fields: () => ({ orderKey: "blocked" }) });
      await enqueueBacklog(queue, jobs, { fields: (sequence) => ({ orderKey: `key-${sequence % OTHER_KEYS}` }) });
      await database.client.query("vacuum analyze onegate.jobs");

      const drain = await measureUsage({ target: queue.pids, postgres: [postgres.pid], sink: [sink.pid] }, async () => {
        await queue.release();
        await sink.waitForRequests(jobs);
      });
      await queue.close();
      await sink.stop(jobs);
      const waiting = await database.count("onegate.jobs where order_key = 'blocked'");
      if (waiting !== target.blocked + 1) throw new Error(`only ${waiting} jobs of the blocked key still wait`);
      return [
        {
          label: "Jobs a second",
          value: jobs / drain.seconds,
          better: "higher",
          threshold: { on: "ratio", required: 0.9 },
        },
        ...getCpuFigures(drain, jobs),
      ];
    },
  },
];
