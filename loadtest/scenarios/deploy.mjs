import { startGateways } from "../lib/gateway.mjs";
import { formatNumber } from "../lib/report.mjs";
import { createSchedules, deploy } from "../lib/seed.mjs";
import { startSink } from "../lib/sink.mjs";
import { measureUsage } from "../lib/usage.mjs";
import { onegate } from "../targets/onegate.mjs";

/** @import { Figure } from "../lib/report.mjs" */
/** @import { Comparison } from "../lib/rounds.mjs" */

export const summary = "Deploy a manifest to many installations, again unchanged, and with every cron changed.";
export const defaults = { rounds: 3, installations: 1000, schedules: 10, queues: 10 };

/** @type {(options: typeof defaults) => Comparison<typeof onegate>[]} */
export const planComparisons = ({ rounds, installations, schedules, queues: queueCount }) => [
  {
    title: `Deploy ${schedules} schedules and ${queueCount} queues to ${formatNumber(installations)} installations`,
    targets: [onegate],
    rounds,
    async runOnce(_onegate, database) {
      const sink = await startSink();
      const [gateway] = await startGateways(database, 1);
      const queues = Array.from({ length: queueCount }, (_, index) => ({ name: `queue-${index}` }));
      const steps = { First: "0 3 29 2 *", Unchanged: "0 3 29 2 *", "Every cron changed": "0 4 29 2 *" };
      /** @type {Figure[]} */
      const figures = [];
      for (const [step, cron] of Object.entries(steps)) {
        const jobs = { queues, schedules: createSchedules(cron, schedules) };
        const { seconds } = await measureUsage({}, () => deploy(gateway.api, { url: sink.url, jobs, installations }));
        const deployed = await database.count(`onegate.schedules where cron = '${cron}'`);
        if (deployed !== schedules * installations) throw new Error(`${step}: ${deployed} schedules have the cron`);
        figures.push({
          label: `${step}, ms`,
          value: seconds * 1000,
          better: "lower",
          threshold: { on: "value", required: 1000 },
        });
      }
      await gateway.stop();
      await sink.abort();
      return figures;
    },
  },
];
