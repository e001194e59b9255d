import { createSteadyLoad } from "../lib/backlog.mjs";
import { connect, startPostgres } from "../lib/postgres.mjs";
import { formatNumber } from "../lib/report.mjs";
import { startSink } from "../lib/sink.mjs";
import { measureUsage } from "../lib/usage.mjs";
import { onegate } from "../targets/onegate.mjs";

/** @import { Database, Postgres } from "../lib/postgres.mjs" */
/** @import { Comparison } from "../lib/rounds.mjs" */

const PERIODS = 10;

export const summary = "Steady load under an open snapshot, beside the same load on a second Postgres without one.";
export const defaults = { rounds: 1, seconds: 600 };

/** @type {(options: typeof defaults) => Comparison<typeof onegate>[]} */
export const planComparisons = ({ rounds, seconds }) => [
  {
    title: `A snapshot kept open for ${seconds} s`,
    targets: [onegate],
    rounds,
    async runOnce(_onegate, database, postgres) {
      const otherPostgres = await startPostgres();
      const otherDatabase = await otherPostgres.createDatabase();
      const instances = [await startInstance(database, postgres), await startInstance(otherDatabase, otherPostgres)];
      const snapshotClient = await connect(database.url);
      await snapshotClient.query("begin isolation level repeatable read; select count(*) from onegate.jobs");

      // Both instances run at once, so that a change in the machine's speed affects both equally.
      const periods = [];
      while (periods.length < PERIODS) {
        const [withSnapshot, control] = await Promise.all(instances.map((instance) => instance.run(seconds / PERIODS)));
        periods.push({ withSnapshot, control, ratio: withSnapshot.rate / control.rate });
        console.error(
          `period ${periods.length}: ${formatNumber(withSnapshot.rate)} a second, control ${formatNumber(control.rate)}`,
        );
      }

      const { rowCount } = await snapshotClient.query("select from onegate.job_history limit 1");
      if (rowCount !== 0) throw new Error("the snapshot sees rows that were committed after it began");
      await snapshotClient.end();
      for (const instance of instances) await instance.finish();
      await otherDatabase.drop();
      await otherPostgres.stop();

      const { withSnapshot, control, ratio } = periods[PERIODS - 1];
      return [
        {
          label: "Last period: rate against the control's",
          value: ratio,
          better: "higher",
          threshold: { on: "value", required: 0.75 },
        },
        { label: "First period: rate against the control's", value: periods[0].ratio },
        {
          label: "Worst period: rate against the control's",
          value: Math.min(...periods.map((period) => period.ratio)),
        },
        { label: "Last period: jobs a second, snapshot", value: withSnapshot.rate },
        { label: "Last period: jobs a second, control", value: control.rate },
        { label: "Last period: CPU µs a job, snapshot", value: withSnapshot.cpuMicros },
        { label: "Last period: CPU µs a job, control", value: control.cpuMicros },
      ];
    },
  },
];

/**
 * @param {Database} database
 * @param {Postgres} postgres
 */
async function startInstance(database, postgres) {
  const sink = await startSink();
  const queue = await onegate.open({ database, sinkUrl: sink.url });
  await queue.release();
  const load = createSteadyLoad(database, queue, sink);
  return {
    finish: load.finish,
    /** @param {number} seconds */
    async run(seconds) {
      const { result, cpuSeconds } = await measureUsage({ instance: [...queue.pids, postgres.pid] }, () =>
        load.run(seconds),
      );
      return { rate: result.rate, cpuMicros: (cpuSeconds.instance * 1e6) / result.delivered };
    },
  };
}
