// An app's open transaction holds the row lock of one of its debounced jobs.
import { readSuccessBody } from "../../lib/api.mjs";
import { spawnGateway } from "../../lib/gateway.mjs";
import { requireAtLeast, requireAtMost } from "../../lib/report.mjs";
import { QUEUE } from "../../lib/seed.mjs";
import { createEffectsListener, createJobs, LONG_DELAY_SECONDS } from "./context.mjs";
import {
  ignoreAbort,
  logDistinct,
  prepareRevocations,
  ResponseCounter,
  repeatUntilAborted,
  sleepUnlessAborted,
  timeCall,
  timeUntil,
  withTimeout,
} from "./load.mjs";

const CALLER_COUNT = 16;
const DEBOUNCED_JOB = { debounceKey: "locked", delaySeconds: LONG_DELAY_SECONDS };
const MAX_CHANGE_MS = 2000;
const MAX_START_MS = 3000;

/**
 * Deploys the noisy app, and cancels its debounced job in a transaction that stays open.
 * @param {import("./context.mjs").CaseContext} context
 */
async function lockDebouncedJob(context) {
  const listener = createEffectsListener(() => JSON.stringify({ enqueue: createJobs(1, () => DEBOUNCED_JOB) }));
  const app = await context.deployApp({ listener });
  const { ids } = await app.enqueueBatch(1, () => DEBOUNCED_JOB);
  const transaction = await context.beginTransaction();
  const { rows } = await transaction.query("select onegate.cancel($1, $2) as cancelled", [app.appToken, ids[0]]);
  if (!rows[0].cancelled) throw new Error(`onegate.cancel returned false for pending job ${ids[0]}`);
  return { app, transaction };
}

/** @type {Record<string, import("./case.mjs").Case>} */
export const lockCases = {
  "locked-key-enqueues": {
    description: `${CALLER_COUNT} callers renew a debounce key whose job an open transaction has cancelled`,
    async prepare(context) {
      const { app } = await lockDebouncedJob(context);
      return async (abortSignal) => {
        const [responses, signal] = [new ResponseCounter(), withTimeout(abortSignal)];
        const options = { token: app.appToken, signal };
        await repeatUntilAborted(CALLER_COUNT, signal, () =>
          responses.record(
            context.gateway.api.sendRequest("POST", `/queues/${QUEUE}/jobs`, DEBOUNCED_JOB, options),
            signal,
          ),
        );
        return responses.getFigures();
      };
    },
  },

  "locked-key-follow-ups": {
    description: `${CALLER_COUNT} handlers' follow-ups renew a debounce key whose job an open transaction has cancelled`,
    async prepare(context) {
      const { app, transaction } = await lockDebouncedJob(context);
      return async (signal) => {
        const { ids } = await app.enqueueBatch(CALLER_COUNT);
        await sleepUnlessAborted(signal);
        await transaction.query("rollback");
        const countDone = () =>
          context.database.count(
            `onegate.job_history where status = 'done' and attempts = 1 and id = any ('{${ids}}')`,
          );
        await timeUntil(async () => (await countDone()) === CALLER_COUNT, AbortSignal.timeout(10_000));
        return [requireAtLeast("Jobs done in one attempt after the rollback", await countDone(), CALLER_COUNT)];
      };
    },
  },

  "locked-deploy": {
    description: "an app deploys without the queue of a job that its open transaction has cancelled",
    async prepare(context) {
      const { app } = await lockDebouncedJob(context);
      const { api } = context.gateway;
      const timeRevocations = await prepareRevocations(api);
      const otherApp = await context.deployApp({ app: "other" });
      return async (abortSignal) => {
        const signal = withTimeout(abortSignal, 6000);
        // The body is read at once, because `signal` also aborts an unread body.
        const removal = ignoreAbort(
          app.deployWithoutQueue(signal).then(async ({ statusCode, body }) => `${statusCode} ${await body.text()}`),
          signal,
        );
        await sleepUnlessAborted(signal, 200);
        const secondGateway = await spawnGateway(context.database.url);
        context.defer(() => secondGateway.stop("SIGKILL"));
        const isReady = () =>
          secondGateway.api.checkReady(signal).then(
            () => true,
            () => false,
          );
        const [revocationMs, deployMs, startMs] = await Promise.all([
          timeRevocations(signal),
          timeCall(async () => readSuccessBody("the other deploy", await otherApp.deployWithoutQueue(signal)), signal),
          timeUntil(isReady, signal),
        ]);
        const problem = await removal;
        logDistinct([`the deploy without the queue: ${problem ?? "no response"}`]);
        return [
          requireAtMost("Slowest revocation, ms", revocationMs, MAX_CHANGE_MS),
          requireAtMost("Another app's deploy, ms", deployMs, MAX_CHANGE_MS),
          requireAtMost("Another gateway's start, ms", startMs, MAX_START_MS),
          requireAtLeast("409 or 503 that names the lock", Number(/^(409|503) .*lock/.test(problem ?? "")), 1),
        ];
      };
    },
  },
};
