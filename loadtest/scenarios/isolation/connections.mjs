// One client opens more idle connections than a listener accepts.
import { runInParallel } from "../../lib/work.mjs";
import { sleepUnlessAborted } from "./load.mjs";

/** @import { Case } from "./case.mjs" */

const HOST = "noisy.loadtest.example";

/**
 * @param {"apiUrl" | "edgeUrl"} listener
 * @param {number} connectionCount
 * @returns {Case["prepare"]}
 */
const createIdlePreparation = (listener, connectionCount) => async (context) => {
  await context.deployApp({ settings: { hosts: [HOST] } });
  return async (signal) => {
    /** @type {import("node:net").Socket[]} */
    const sockets = [];
    // Half are idle after one request, and half never send one.
    await runInParallel(32, [...Array(connectionCount).keys()], async (index) => {
      sockets.push(await context.openSocket(`${context.gateway[listener]}/healthz`, index % 2 ? HOST : undefined));
    });
    await sleepUnlessAborted(signal);
    return [{ label: "Connections closed by the gateway", value: sockets.filter(({ closed }) => closed).length }];
  };
};

/** @type {Record<string, Case>} */
export const connectionCases = {
  "idle-api-connections": {
    description: "one client opens 2,000 idle connections to the API",
    prepare: createIdlePreparation("apiUrl", 2000),
  },
  "idle-edge-connections": {
    description: "one client opens 5,800 idle connections to the edge",
    prepare: createIdlePreparation("edgeUrl", 5800),
  },
};
