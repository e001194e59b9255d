import { enqueueBacklog, waitUntilFinished } from "../lib/backlog.mjs";
import { formatNumber } from "../lib/report.mjs";
import { startSink } from "../lib/sink.mjs";
import { getCpuFigures, measureUsage } from "../lib/usage.mjs";
import { variants } from "../lib/variants.mjs";
import { createOnegateTarget, onegate } from "../targets/onegate.mjs";

/** @import { Database, Postgres } from "../lib/postgres.mjs" */
/** @import { Figure } from "../lib/report.mjs" */
/** @import { Comparison } from "../lib/rounds.mjs" */

// Uses the jobs_due index: a sequential scan of the future backlog would be counted as Postgres's CPU.
const DUE_SOON = `queue_id = any (array(select id from onegate.tenant_queues)) and blocked = any ('{f,t}')
  and run_at < now() + interval '1 hour'`;

export const summary = "Enqueue and deliver other kinds of input, at one size and at ten times that.";
export const defaults = { rounds: 1, jobs: 10_000, variants: Object.keys(variants).join(",") };

/** @type {(options: typeof defaults) => Comparison<{ name: string, jobs: number }>[]} */
export const planComparisons = (options) =>
  options.variants.split(",").map((name) => {
    if (!Object.hasOwn(variants, name)) throw new Error(`--variants takes some of: ${defaults.variants}`);
    const variant = variants[name];
    const size = Math.ceil(options.jobs * (variant.sizeFactor ?? 1));
    return {
      title: `${name}: ${variant.description}`,
      targets: [size * 10, size].map((jobs) => createOnegateTarget(`${formatNumber(jobs)} jobs`, { jobs })),
      rounds: options.rounds,
      runOnce: ({ jobs }, database, postgres) => runVariant(variant, jobs, database, postgres),
    };
  });

/**
 * @param {import("../lib/variants.mjs").Variant} variant
 * @param {number} jobs
 * @param {Database} database
 * @param {Postgres} postgres
 * @returns {Promise<Figure[]>}
 */
async function runVariant({ setUp, prepare, enqueue, mayFail }, jobs, database, postgres) {
  const settings = setUp?.();
  const sink = await startSink(settings?.sink);
  const queue = await onegate.open({ database, sinkUrl: sink.url, ...settings?.gateway });
  await queue.release();
  const run = { queue, database, sinkUrl: sink.url, jobs };
  await prepare?.(run);

  const usage = await measureUsage({ gateways: queue.pids, postgres: [postgres.pid], sink: [sink.pid] }, async () => {
    await (enqueue ? enqueue(run) : enqueueBacklog(queue, jobs));
    await sink.waitForRequests(jobs);
    await waitUntilFinished(database, { ...queue, unfinished: DUE_SOON });
  });

  const done = await queue.countDone();
  if (done < (mayFail ? 0.95 * jobs : jobs)) throw new Error(`only ${done} of ${jobs} jobs are done`);
  await queue.close();
  const { duplicateCount } = await sink.stop(jobs);
  if (mayFail && duplicateCount === 0) throw new Error("no job was retried");
  const cost = ((usage.cpuSeconds.gateways + usage.cpuSeconds.postgres) * 1e6) / jobs;
  return [
    {
      label: "CPU µs a job: gateways and Postgres",
      value: cost,
      better: "lower",
      threshold: { on: "ratio", required: 1.5 },
    },
    { label: "Jobs a second", value: jobs / usage.seconds, better: "higher" },
    { label: "Peak MiB: gateways", value: usage.peakMebibytes.gateways, better: "lower" },
    ...getCpuFigures(usage, jobs),
    { label: "Duplicate deliveries", value: duplicateCount },
  ];
}
