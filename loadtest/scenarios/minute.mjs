import { setTimeout as sleep } from "node:timers/promises";
import { startGateways } from "../lib/gateway.mjs";
import { startProbe } from "../lib/probe.mjs";
import { createSchedules, deploy } from "../lib/seed.mjs";
import { onegate } from "../targets/onegate.mjs";
import { getLatenessFigures } from "./run-at.mjs";

/** @import { Comparison } from "../lib/rounds.mjs" */

const MINUTE_MS = 60_000;
const DUPLICATE_WAIT_MS = 3000;

export const summary = "An every-minute schedule in several portals, on several gateways, by the real clock.";
export const defaults = { rounds: 1, minutes: 1, portals: 20, gateways: 2 };

/** @type {(options: typeof defaults) => Comparison<typeof onegate>[]} */
export const planComparisons = ({ rounds, minutes, portals, gateways: gatewayCount }) => [
  {
    title: `Every minute in ${portals} portals on ${gatewayCount} gateways; minutes: ${minutes}`,
    targets: [onegate],
    rounds,
    async runOnce(_onegate, database) {
      const probe = await startProbe();
      const gateways = await startGateways(database, gatewayCount);
      const jobs = { schedules: createSchedules("* * * * *", 1) };
      await deploy(gateways[0].api, { url: probe.url, jobs, installations: portals });
      const first = Math.ceil(Date.now() / MINUTE_MS) * MINUTE_MS;
      await sleep(first + (minutes - 1) * MINUTE_MS + DUPLICATE_WAIT_MS - Date.now());
      await Promise.all(gateways.map((gateway) => gateway.stop()));
      probe.stop();

      // Excludes a run that fell due during the deploy.
      const runs = probe.arrivals
        .map(({ at, json }) => ({ at, due: Date.parse(json.scheduledTime), portal: json.portalKey }))
        .filter(({ due }) => due >= first);
      const distinctCount = new Set(runs.map(({ due, portal }) => `${due} ${portal}`)).size;
      if (distinctCount !== portals * minutes || runs.length !== distinctCount) {
        throw new Error(`${portals * minutes} runs were due; ${distinctCount} arrived, in ${runs.length} requests`);
      }
      return getLatenessFigures(
        runs.map(({ at, due }) => at - due),
        { Maximum: 100 },
      );
    },
  },
];
