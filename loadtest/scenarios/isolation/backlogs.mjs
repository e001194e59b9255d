// One tenant has a large backlog of due jobs, or of wake-ups.
import { median, requireAtLeast, requireAtMost } from "../../lib/report.mjs";
import { QUEUE, seedHistory, seedPendingJobs } from "../../lib/seed.mjs";
import { runInParallel, waitUntil } from "../../lib/work.mjs";
import { createJobs, LONG_DELAY_SECONDS, NOISY_APP } from "./context.mjs";
import { deployHangingApp } from "./hanging.mjs";
import {
  ignoreAbort,
  ResponseCounter,
  repeatUntilAborted,
  sleepUnlessAborted,
  timeCall,
  timeUntil,
  withTimeout,
} from "./load.mjs";

const POLLER_COUNT = 40;
/** Fewer than a page, so that a listing cannot stop at its limit. */
const RUNNING_COUNT = 4;
const WAKEUP_COUNT = 200_000;
const BATCH_SIZE = 1000;
const MAX_WAKEUP_MS = 30_000;

/**
 * Waits until `fromClause` has no more rows than the neighbour's jobs may cause, and returns the time.
 * @param {import("../../lib/postgres.mjs").Database} database
 * @param {string} fromClause Selects the rows that still await their wake-up.
 * @param {AbortSignal} signal
 */
async function timeWakeups(database, fromClause, signal) {
  const areConsumed = async () => (await database.count(`(select from ${fromClause} limit 100) remaining`)) < 100;
  const durationMs = await timeUntil(areConsumed, withTimeout(signal, 2 * MAX_WAKEUP_MS), 500);
  return requireAtMost("Wake-ups consumed after, ms", durationMs, MAX_WAKEUP_MS);
}

/** @type {Record<string, import("./case.mjs").Case>} */
export const backlogCases = {
  "running-listings": {
    description: `${POLLER_COUNT} callers poll status=running over 1,000,000 due jobs`,
    async prepare(context) {
      const jobs = { queues: [{ name: QUEUE, concurrency: RUNNING_COUNT }] };
      const app = await deployHangingApp(context, { jobs });
      await app.setPaused(true);
      await seedPendingJobs(context.database, { app: NOISY_APP, count: 1_000_000 });
      await context.restartGateway();
      await app.setPaused(false);
      const { api } = context.gateway;
      const [route, token] = ["/jobs?status=running", app.appToken];
      const listRunning = async () => (await api.call("GET", route, undefined, { token })).jobs;
      await waitUntil("the running jobs to be listed", async () => (await listRunning()).length >= RUNNING_COUNT, 60);

      return async (abortSignal) => {
        const singleCallMs = [];
        while (singleCallMs.length < 5) singleCallMs.push(await timeCall(listRunning, abortSignal));
        const [responses, signal] = [new ResponseCounter(), withTimeout(abortSignal)];
        /** @type {number[]} */
        const durations = [];
        await repeatUntilAborted(POLLER_COUNT, signal, async () => {
          const startedAt = performance.now();
          const status = await responses.record(api.sendRequest("GET", route, undefined, { token, signal }), signal);
          if (status === 200 || signal.aborted) durations.push(performance.now() - startedAt);
        });
        return [
          requireAtMost("One caller: median ms", median(singleCallMs), 20),
          requireAtMost(`${POLLER_COUNT} callers: median ms`, median(durations), 200),
          ...responses.getFigures(),
        ];
      };
    },
  },

  "order-key-wakeups": {
    description: "16 callers enqueue 200,000 jobs, each with an order key of its own",
    async prepare(context) {
      const { appToken: token } = await context.deployApp({ settings: { limits: { enqueuePerSecond: 1_000_000 } } });
      return async (signal) => {
        const responses = new ResponseCounter();
        await runInParallel(16, [...Array(WAKEUP_COUNT / BATCH_SIZE).keys()], async (batchIndex) => {
          const jobs = createJobs(BATCH_SIZE, (index) => ({
            orderKey: `${batchIndex}-${index}`,
            delaySeconds: LONG_DELAY_SECONDS,
          }));
          const sendBatch = () => context.gateway.api.sendRequest("POST", "/jobs/batch", { jobs }, { token, signal });
          while ([429, 503].includes((await responses.record(sendBatch(), signal)) ?? 0)) {
            await sleepUnlessAborted(signal, 100);
          }
        });
        return [
          requireAtLeast("Jobs accepted", responses.acceptedCount * BATCH_SIZE, WAKEUP_COUNT),
          await timeWakeups(context.database, "onegate.jobs where blocked", signal),
          ...responses.getFigures(),
        ];
      };
    },
  },

  "replay-wakeups": {
    description: "one transaction replays 200,000 failed jobs, each with an order key of its own",
    async prepare(context) {
      const app = await context.deployApp();
      await app.setPaused(true);
      await seedHistory(context.database, { rows: WAKEUP_COUNT, days: 1 });
      await context.database.client.query("update onegate.job_history set status = 'failed', order_key = id");
      return async (signal) => {
        const replay = context.gateway.api.call("POST", "/jobs/replay", { app: NOISY_APP }, { signal });
        return [
          requireAtLeast("Jobs replayed", (await ignoreAbort(replay, signal))?.count ?? 0, WAKEUP_COUNT),
          await timeWakeups(context.database, "onegate.jobs where blocked", signal),
        ];
      };
    },
  },

  "sql-wakeups": {
    description: "one transaction commits 200,000 calls of onegate.enqueue",
    async prepare(context) {
      const { appToken } = await context.deployApp();
      const transaction = await context.beginTransaction();
      await transaction.query(
        "select count(onegate.enqueue($1, $2, 'null'::text, now() + $3 * interval '1 second')) from generate_series(1, $4::int)",
        [appToken, QUEUE, LONG_DELAY_SECONDS, WAKEUP_COUNT],
      );
      return async (signal) => {
        await transaction.query("commit");
        const [figure] = await Promise.all([
          timeWakeups(context.database, "onegate.wakeups", signal),
          sleepUnlessAborted(signal, 2000),
        ]);
        return [figure];
      };
    },
  },
};
