// A configuration change removes many jobs while tokens are revoked.
import { readSuccessBody } from "../../lib/api.mjs";
import { requireAtMost } from "../../lib/report.mjs";
import { seedHistory, seedPendingJobs } from "../../lib/seed.mjs";
import { LONG_DELAY_SECONDS, NOISY_APP } from "./context.mjs";
import { prepareRevocations, timeCall, timeUntil, withTimeout } from "./load.mjs";

const PENDING_COUNT = 300_000;
const MAX_REVOCATION_MS = 1000;
const REMOVAL_TIMEOUT_MS = 30_000;

/**
 * @param {import("./context.mjs").CaseContext} context
 * @param {(signal: AbortSignal) => Promise<unknown>} remove
 * @returns {Promise<import("./case.mjs").Load>}
 */
async function prepareRemoval(context, remove) {
  const timeRevocations = await prepareRevocations(context.gateway.api);
  return async (abortSignal) => {
    const signal = withTimeout(abortSignal, 2 * REMOVAL_TIMEOUT_MS);
    const [removalMs, revocationMs] = await Promise.all([
      timeCall(() => remove(signal), signal),
      timeRevocations(signal),
    ]);
    return [
      requireAtMost("Slowest revocation, ms", revocationMs, MAX_REVOCATION_MS),
      requireAtMost("Removal, ms", removalMs, REMOVAL_TIMEOUT_MS),
    ];
  };
}

/** @type {Record<string, import("./case.mjs").Case>} */
export const removalCases = {
  uninstall: {
    description: "an installation with 3,000,000 ended jobs is deleted",
    async prepare(context) {
      const { environment, portals } = await context.deployApp();
      await seedHistory(context.database, { rows: 3_000_000 });
      return prepareRemoval(context, (signal) =>
        context.gateway.api.call("DELETE", `${environment}/portals/${portals[0]}`, undefined, { signal }),
      );
    },
  },

  "queue-removal": {
    description: "an app deploys without a queue that has 300,000 pending jobs",
    async prepare(context) {
      const app = await context.deployApp();
      await seedPendingJobs(context.database, {
        app: NOISY_APP,
        count: PENDING_COUNT,
        delaySeconds: LONG_DELAY_SECONDS,
      });
      await context.restartGateway();
      const haveFailed = async () =>
        (await context.database.count("onegate.job_history where status = 'failed'")) === PENDING_COUNT;
      return prepareRemoval(context, async (signal) => {
        await readSuccessBody("the deploy", await app.deployWithoutQueue(signal));
        await timeUntil(haveFailed, signal, 500);
      });
    },
  },
};
