// An app accepts requests and never responds.
import { requireAtLeast } from "../../lib/report.mjs";
import { seedPendingJobs } from "../../lib/seed.mjs";
import { runInParallel } from "../../lib/work.mjs";
import { NOISY_APP } from "./context.mjs";
import { ignoreAbort, sleepUnlessAborted } from "./load.mjs";

const DEFAULT_CONCURRENCY = 64;
const HOST = "noisy.loadtest.example";

/**
 * @param {import("./context.mjs").CaseContext} context
 * @param {Omit<import("../../lib/seed.mjs").Deployment, "url">} deployment
 */
export async function deployHangingApp(context, deployment) {
  let requestCount = 0;
  const app = await context.deployApp({
    ...deployment,
    listener(request) {
      requestCount++;
      request.resume();
    },
  });
  return { ...app, getFigures: () => [requireAtLeast("Requests hanging", requestCount, DEFAULT_CONCURRENCY)] };
}

/** @type {Record<string, import("./case.mjs").Case>} */
export const hangingCases = {
  "hanging-app": {
    description: "one app hangs in 2,000 portals",
    async prepare(context) {
      const app = await deployHangingApp(context, { installations: 2000 });
      return async (signal) => {
        // The first portals fill the shared slots, and the rest take the slots reserved for idle installations.
        const enqueues = runInParallel(8, [...app.portals.entries()], ([index, portal]) =>
          app.enqueueBatch(index < 100 ? DEFAULT_CONCURRENCY : 4, undefined, { portal, signal }),
        );
        await ignoreAbort(enqueues, signal);
        await sleepUnlessAborted(signal);
        return app.getFigures();
      };
    },
  },

  "hanging-large-jobs": {
    description: `one app hangs in 200 portals, each with ${DEFAULT_CONCURRENCY} jobs of 64 KiB`,
    async prepare(context) {
      const app = await deployHangingApp(context, { installations: 200 });
      await app.setPaused(true);
      await seedPendingJobs(context.database, { app: NOISY_APP, count: 200 * DEFAULT_CONCURRENCY, bodyBytes: 65_536 });
      await context.restartGateway();
      return async (signal) => {
        await app.setPaused(false);
        await sleepUnlessAborted(signal);
        return app.getFigures();
      };
    },
  },

  "hanging-site": {
    description: "2,600 visitors wait on one site that hangs",
    async prepare(context) {
      const app = await deployHangingApp(context, { settings: { hosts: [HOST] } });
      return async (signal) => {
        await runInParallel(32, Array(2600), () => context.openSocket(context.gateway.edgeUrl, HOST));
        await sleepUnlessAborted(signal);
        return app.getFigures();
      };
    },
  },
};
