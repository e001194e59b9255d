import { setTimeout as sleep } from "node:timers/promises";
import { startGateway } from "../lib/gateway.mjs";
import { now, startApp } from "../lib/probe.mjs";
import { deploy, QUEUE } from "../lib/seed.mjs";
import { waitUntil } from "../lib/work.mjs";

/** @import { Comparison } from "../lib/rounds.mjs" */

const JOBS = { queues: [{ name: QUEUE, timeoutSeconds: 3600 }] };
const HEARTBEAT_MS = 1000;

export const summary =
  "How soon jobs with a one-hour timeout are redelivered after kill -9 of the gateway that sent them.";
export const defaults = { rounds: 3, portals: 20 };

/** @type {(options: typeof defaults) => Comparison<{ name: string }>[]} */
export const planComparisons = ({ rounds, portals: installations }) =>
  [true, false].map((hasSecondGateway) => ({
    title: `kill -9 with ${installations} attempts in flight, ${hasSecondGateway ? "beside another gateway" : "then a restart"}`,
    targets: [{ name: "onegate" }],
    rounds,
    async runOnce(_onegate, database) {
      /** @type {Map<unknown, number>} */
      const arrivals = new Map();
      // A first attempt gets no response.
      const app = await startApp((request, response) => {
        const id = request.headers["webhook-id"];
        arrivals.set(id, (arrivals.get(id) ?? 0) + 1);
        if (arrivals.get(id) !== 1) response.end();
      });
      /** @param {number} attemptCount */
      const haveAllArrived = (attemptCount) =>
        [...arrivals.values()].filter((count) => count === attemptCount).length === installations;

      const killedGateway = await startGateway(database.url);
      const { portals, appToken: token } = await deploy(killedGateway.api, { url: app.url, jobs: JOBS, installations });
      for (const portal of portals)
        await killedGateway.api.call("POST", `/queues/${QUEUE}/jobs`, {}, { token, portal });
      await waitUntil("every first attempt", () => haveAllArrived(1), 60);
      const secondGateway = hasSecondGateway ? await startGateway(database.url) : undefined;
      await sleep(Math.random() * HEARTBEAT_MS);

      const killedAt = now();
      await killedGateway.stop("SIGKILL");
      const successor = secondGateway ?? (await startGateway(database.url));
      await waitUntil("every job to be redelivered", () => haveAllArrived(2), 60);
      const value = (now() - killedAt) / 1000;
      await successor.stop();
      app.stop();
      return [
        {
          label: "Seconds until the last redelivery",
          value,
          better: "lower",
          threshold: { on: "value", required: 15 },
        },
      ];
    },
  }));
