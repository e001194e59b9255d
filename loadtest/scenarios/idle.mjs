import { setTimeout as sleep } from "node:timers/promises";
import { startGateways } from "../lib/gateway.mjs";
import { formatNumber } from "../lib/report.mjs";
import { seedSchedules } from "../lib/seed.mjs";
import { startSink } from "../lib/sink.mjs";
import { measureUsage } from "../lib/usage.mjs";
import { onegate } from "../targets/onegate.mjs";

/** @import { Comparison } from "../lib/rounds.mjs" */

const WARM_UP_MS = 3000;
const MB_PER_MIB = 1.048576;

export const summary = "Restart a gateway that has many schedules, then watch it while none is due.";
export const defaults = { rounds: 3, schedules: 100_000, seconds: 15 };

/** @type {(options: typeof defaults) => Comparison<typeof onegate>[]} */
export const planComparisons = ({ rounds, schedules, seconds }) => [
  {
    title: `Idle with ${formatNumber(schedules)} schedules, ${seconds} s`,
    targets: [onegate],
    rounds,
    async runOnce(_onegate, database, postgres) {
      const sink = await startSink();
      const [deployer] = await startGateways(database, 1);
      const seeding = await measureUsage({ gateway: [deployer.pid] }, () =>
        seedSchedules(deployer.api, sink.url, schedules),
      );
      await database.client.query("vacuum analyze");
      await deployer.stop();

      const startUp = await measureUsage({}, () => startGateways(database, 1));
      const [gateway] = startUp.result;
      await sleep(WARM_UP_MS);
      const idle = await measureUsage({ gateway: [gateway.pid], postgres: [postgres.pid] }, () =>
        sleep(seconds * 1000),
      );
      await gateway.stop();
      await sink.stop(0);

      /** @param {string} group */
      const getCpuPercent = (group) => (100 * idle.cpuSeconds[group]) / idle.seconds;
      const megabytes = idle.peakMebibytes.gateway * MB_PER_MIB;
      return [
        {
          label: "Gateway, % of a core",
          value: getCpuPercent("gateway"),
          better: "lower",
          threshold: { on: "value", required: 2, goal: 1 },
        },
        {
          label: "Gateway, MB",
          value: megabytes,
          better: "lower",
          threshold: { on: "value", required: 200, goal: 100 },
        },
        { label: "Postgres, % of a core", value: getCpuPercent("postgres") },
        { label: "Start-up until ready and owning every shard, s", value: startUp.seconds },
        { label: "First deploy, s", value: seeding.seconds },
        { label: "First deploy, peak MB", value: seeding.peakMebibytes.gateway * MB_PER_MIB },
      ];
    },
  },
];
