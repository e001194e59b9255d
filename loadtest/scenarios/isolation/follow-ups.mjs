// Handlers respond with as many follow-ups as a response may have.
import { requireAtLeast, requireAtMost } from "../../lib/report.mjs";
import { createEffectsListener, createJobs, LONG_DELAY_SECONDS } from "./context.mjs";
import { repeatUntilAborted, sleepUnlessAborted, timeUntil, withTimeout } from "./load.mjs";

const FOLLOW_UP_COUNT = 1000;
const PARENT_COUNT = 32;
const MAX_PENDING = 1000;
/** A key costs an entry in a unique index and an upsert. */
const MAX_DEBOUNCE_SLOWDOWN = 3;

/** @type {Record<string, import("./case.mjs").Case>} */
export const followUpCases = {
  "debounced-follow-ups": {
    description: `${PARENT_COUNT} jobs each respond with 1,000 follow-ups, without and then with debounce keys`,
    async prepare(context) {
      const listener = createEffectsListener(({ id, body }) => {
        const enqueue = createJobs(FOLLOW_UP_COUNT, (index) => ({
          delaySeconds: LONG_DELAY_SECONDS,
          debounceKey: body.debounced ? `${id}-${index}` : undefined,
        }));
        return JSON.stringify({ enqueue });
      });
      const app = await context.deployApp({ listener });
      return async (signal) => {
        /** @param {boolean} debounced */
        const timeParents = async (debounced) => {
          const { ids } = await app.enqueueBatch(PARENT_COUNT, () => ({ body: { debounced } }));
          const doneParents = `onegate.job_history where status = 'done' and id = any ('{${ids}}')`;
          const areDone = async () => (await context.database.count(doneParents)) === PARENT_COUNT;
          return timeUntil(areDone, withTimeout(signal, 10_000));
        };
        const [plainMs, debouncedMs] = [await timeParents(false), await timeParents(true)];
        const storedCount = await context.database.count("onegate.jobs where debounce_key is not null");
        return [
          requireAtMost("Time with keys / without", debouncedMs / plainMs, MAX_DEBOUNCE_SLOWDOWN),
          requireAtLeast("Debounced follow-ups stored", storedCount, PARENT_COUNT * FOLLOW_UP_COUNT),
          { label: "Without keys, ms", value: plainMs },
          { label: "With keys, ms", value: debouncedMs },
        ];
      };
    },
  },

  "recursive-follow-ups": {
    description: `a job responds with 1,000 copies of itself, and maxPending is ${MAX_PENDING}`,
    async prepare(context) {
      const responseBody = Buffer.from(JSON.stringify({ enqueue: createJobs(FOLLOW_UP_COUNT) }));
      const app = await context.deployApp({
        listener: createEffectsListener(() => responseBody),
        settings: { limits: { maxPending: MAX_PENDING } },
      });
      return async (abortSignal) => {
        await app.enqueueBatch(1);
        const signal = withTimeout(abortSignal);
        let maxJobCount = 0;
        await repeatUntilAborted(1, signal, async () => {
          await sleepUnlessAborted(signal, 250);
          maxJobCount = Math.max(maxJobCount, await context.database.count("onegate.jobs"));
        });
        // The limit is approximate, and the count includes running jobs and the neighbour's.
        return [requireAtMost("Peak unfinished jobs", maxJobCount, 2 * MAX_PENDING + 100)];
      };
    },
  },

  "large-follow-ups": {
    description: "a backlog of 1,000 jobs that each respond with 1,000 follow-ups of 4 KB",
    async prepare(context) {
      const enqueue = createJobs(FOLLOW_UP_COUNT, () => ({ body: "x".repeat(4000), delaySeconds: LONG_DELAY_SECONDS }));
      const responseBody = Buffer.from(JSON.stringify({ enqueue }));
      const app = await context.deployApp({ listener: createEffectsListener(() => responseBody) });
      return async (signal) => {
        const { ids } = await app.enqueueBatch(1000);
        await sleepUnlessAborted(signal, 8000);
        const endedParents = `onegate.job_history where id = any ('{${ids}}')`;
        return [
          requireAtLeast("Jobs done", await context.database.count(`${endedParents} and status = 'done'`), 10),
          requireAtMost("Jobs failed", await context.database.count(`${endedParents} and status <> 'done'`), 0),
        ];
      };
    },
  },
};
