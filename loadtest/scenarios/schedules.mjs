import { setTimeout as sleep } from "node:timers/promises";
import { startGateways } from "../lib/gateway.mjs";
import { formatNumber } from "../lib/report.mjs";
import { seedSchedules } from "../lib/seed.mjs";
import { startSink } from "../lib/sink.mjs";
import { getCpuFigures, measureUsage } from "../lib/usage.mjs";
import { waitUntil } from "../lib/work.mjs";
import { onegate } from "../targets/onegate.mjs";

/** @import { Comparison } from "../lib/rounds.mjs" */

/** Long enough for the gateway to read the new clock offset and reset its timer. */
const LEAD_TIME_MS = 3000;
/** @type {Record<number, import("../lib/report.mjs").Threshold | undefined>} */
const THRESHOLDS = {
  10000: { on: "value", required: 1000, goal: 500 },
  100000: { on: "value", required: 10_000, goal: 4000 },
};

export const summary = "Deliver schedules that all fall due in one minute. There are thresholds for 10000 and 100000.";
export const defaults = { rounds: 3, schedules: 10_000 };

/** @type {(options: typeof defaults) => Comparison<typeof onegate>[]} */
export const planComparisons = ({ rounds, schedules }) => [
  {
    title: `${formatNumber(schedules)} schedules due in one minute`,
    targets: [onegate],
    rounds,
    async runOnce(_onegate, database, postgres) {
      const sink = await startSink();
      const [gateway] = await startGateways(database, 1);
      const scheduled = await seedSchedules(gateway.api, sink.url, schedules);
      await database.client.query("vacuum analyze");

      // The offset that `onegate dev` moves. `dev` itself would print every delivery.
      const due = Date.now() + LEAD_TIME_MS;
      await database.client.query("update onegate.settings set clock_offset_micros = $1", [(scheduled - due) * 1000]);
      await sleep(due - Date.now() - 100);
      const usage = await measureUsage(
        { target: [gateway.pid], postgres: [postgres.pid], sink: [sink.pid] },
        async () => {
          await sink.waitForRequests(schedules);
          await waitUntil("every outcome to be stored", async () => (await database.count("onegate.jobs")) === 0);
        },
      );

      await gateway.stop();
      const { first, last, duplicateCount } = await sink.stop(schedules);
      if (first < due) throw new Error(`a schedule arrived ${due - first} ms early`);
      const ran = await database.count("onegate.schedules where last_status = 'done'");
      if (ran !== schedules) throw new Error(`${ran} of ${schedules} schedules ran`);
      return [
        { label: "Last arrival, ms late", value: last - due, better: "lower", threshold: THRESHOLDS[schedules] },
        { label: "First arrival, ms late", value: first - due },
        { label: "Peak MiB: target", value: usage.peakMebibytes.target },
        ...getCpuFigures(usage, schedules),
        { label: "Duplicate deliveries", value: duplicateCount },
      ];
    },
  },
];
