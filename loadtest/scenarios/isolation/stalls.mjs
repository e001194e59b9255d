// Postgres stalls while callers send 2 MB batches and abandon them.
import { requireAtLeast, requireAtMost } from "../../lib/report.mjs";
import { QUEUE } from "../../lib/seed.mjs";
import { createJobs, LONG_DELAY_SECONDS } from "./context.mjs";
import { ResponseCounter, repeatUntilAborted, sleepUnlessAborted, withTimeout } from "./load.mjs";

/** @import { Case } from "./case.mjs" */
/** @import { CaseContext } from "./context.mjs" */

const CALLER_COUNT = 32;
const CALLER_TIMEOUT_MS = 250;
const JOBS_PER_BATCH = 32;
const RESPONSE_TIMEOUT_MS = 15_000;
const MAX_RECOVERY_MS = 5000;
/** How long the gateway gets to write calls that it has kept. */
const WRITE_WAIT_MS = 1500;

/**
 * @param {(context: CaseContext) => Promise<() => unknown>} stallDatabase Returns the function that ends the stall.
 * @returns {Case["prepare"]}
 */
const createStallPreparation = (stallDatabase) => async (context) => {
  const { appToken: token } = await context.deployApp();
  const { api } = context.gateway;
  const fields = { body: "x".repeat(62_000), delaySeconds: LONG_DELAY_SECONDS };
  const batch = Buffer.from(JSON.stringify({ jobs: createJobs(JOBS_PER_BATCH, () => fields) }));

  return async (abortSignal, neighbour) => {
    const [responses, waitingCall] = [new ResponseCounter(), new ResponseCounter()];
    const recoveryMs = await neighbour.excludeOutage(async () => {
      const resumeDatabase = await stallDatabase(context);
      const signal = withTimeout(abortSignal, RESPONSE_TIMEOUT_MS);
      await Promise.all([
        waitingCall.record(api.sendRequest("POST", `/queues/${QUEUE}/jobs`, {}, { token, signal }), signal),
        repeatUntilAborted(CALLER_COUNT, withTimeout(abortSignal), async () => {
          const signal = AbortSignal.timeout(CALLER_TIMEOUT_MS);
          await responses.record(api.sendRequest("POST", "/jobs/batch", batch, { token, signal }), signal);
          await sleepUnlessAborted(signal, CALLER_TIMEOUT_MS);
        }),
      ]);
      await resumeDatabase();
    });
    await sleepUnlessAborted(AbortSignal.timeout(WRITE_WAIT_MS));
    const storedJobCount = await context.database.count("onegate.jobs where octet_length(body) > 60000");
    return [
      // A statement that was sent before its callers disconnected may still commit.
      requireAtMost("Abandoned calls stored", storedJobCount / JOBS_PER_BATCH - responses.acceptedCount, CALLER_COUNT),
      requireAtLeast("503 for a caller that waits", waitingCall.throttledCount, 1),
      requireAtMost("Neighbour: first job done after the stall, ms", recoveryMs, MAX_RECOVERY_MS),
      ...responses.getFigures(),
    ];
  };
};

/** @type {Record<string, Case>} */
export const stallCases = {
  "stalled-table": {
    description: `the jobs table is locked while ${CALLER_COUNT} callers send 2 MB batches and abandon them`,
    prepare: createStallPreparation(async (context) => {
      const transaction = await context.beginTransaction();
      await transaction.query("lock table onegate.jobs in exclusive mode");
      return () => transaction.query("rollback");
    }),
  },
  "stalled-database": {
    description: `Postgres stops responding while ${CALLER_COUNT} callers send 2 MB batches and abandon them`,
    usesDatabaseProxy: true,
    prepare: createStallPreparation(async ({ databaseProxy }) => {
      if (!databaseProxy) throw new Error("the case must set usesDatabaseProxy");
      return databaseProxy.stall();
    }),
  },
};
