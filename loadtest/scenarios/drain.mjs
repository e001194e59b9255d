import { BATCH_SIZE, enqueueBacklog, waitUntilFinished } from "../lib/backlog.mjs";
import { formatNumber } from "../lib/report.mjs";
import { startSink } from "../lib/sink.mjs";
import { getCpuFigures, measureUsage } from "../lib/usage.mjs";
import { BODY_BYTES } from "../lib/work.mjs";
import { jobSystems } from "../targets/index.mjs";

/** @import { Target } from "../targets/target.mjs" */
/** @import { Comparison } from "../lib/rounds.mjs" */

export const summary = "Enqueue a backlog in batches, then time its delivery until Postgres shows every job finished.";
export const defaults = { rounds: 3, jobs: 100_000, installations: 1 };

/** @type {(options: typeof defaults) => Comparison<Target>[]} */
export const planComparisons = ({ rounds, jobs, installations }) => [
  {
    title: `Drain ${formatNumber(jobs)} jobs of ${BODY_BYTES} bytes`,
    targets: jobSystems,
    rounds,
    async runOnce(target, database, postgres) {
      const { enqueue, drain, duplicateCount } = await fillAndDrain(target, database, postgres, {
        jobs,
        installations,
      });
      return [
        {
          label: "Jobs a second",
          value: jobs / drain.seconds,
          better: "higher",
          threshold: { on: "ratio", required: 2, goal: 3 },
        },
        {
          label: `Enqueued a second, in batches of ${BATCH_SIZE}`,
          value: jobs / enqueue.seconds,
          better: "higher",
          threshold: { on: "ratio", required: 1.5, goal: 2.5 },
        },
        {
          label: "Peak MiB: target",
          value: drain.peakMebibytes.target,
          better: "lower",
          threshold: { on: "ratio", required: 0.2, goal: 0.1 },
        },
        { label: "Peak MiB: postgres", value: drain.peakMebibytes.postgres },
        ...getCpuFigures(drain, jobs),
        { label: "Duplicate deliveries", value: duplicateCount },
      ];
    },
  },
];

/**
 * @param {Target} target
 * @param {import("../lib/postgres.mjs").Database} database
 * @param {import("../lib/postgres.mjs").Postgres} postgres
 * @param {{ jobs: number, installations: number }} size
 */
export async function fillAndDrain(target, database, postgres, { jobs, installations }) {
  const sink = await startSink();
  const queue = await target.open({ database, sinkUrl: sink.url, installations });
  const groups = { target: queue.pids, postgres: [postgres.pid], sink: [sink.pid] };

  const enqueue = await measureUsage(groups, () => enqueueBacklog(queue, jobs));
  await database.client.query(`vacuum analyze ${queue.liveTable}`);
  if ((await sink.countRequests()) > 0) throw new Error(`${target.name} delivered jobs before the measurement started`);

  const drain = await measureUsage(groups, async () => {
    await queue.release();
    await sink.waitForRequests(jobs);
    await waitUntilFinished(database, queue);
  });

  const done = (await queue.countDone?.()) ?? jobs;
  if (done !== jobs) throw new Error(`${target.name}'s history has ${done} jobs done, not ${jobs}`);
  await queue.close();
  return { enqueue, drain, ...(await sink.stop(jobs)) };
}
