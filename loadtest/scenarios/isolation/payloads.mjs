// Requests and responses of the largest documented sizes, many at once.
import { requireAtLeast, requireAtMost } from "../../lib/report.mjs";
import { seedPendingJobs } from "../../lib/seed.mjs";
import { createJobs, LONG_DELAY_SECONDS, NOISY_APP } from "./context.mjs";
import { ResponseCounter, sleepUnlessAborted, withTimeout } from "./load.mjs";

const BATCH_SIZE = 1000;
const BATCH_TIMEOUT_MS = 45_000;

/** @type {Record<string, import("./case.mjs").Case>} */
export const payloadCases = {
  "unread-listings": {
    description: "30 callers request GET /jobs?limit=1000 over 64 KiB bodies, and never read the response",
    async prepare(context) {
      const { appToken: token } = await context.deployApp();
      const backlog = { app: NOISY_APP, count: 1000, bodyBytes: 65_536, delaySeconds: LONG_DELAY_SECONDS };
      await seedPendingJobs(context.database, backlog);
      return async (abortSignal) => {
        const [responses, signal] = [new ResponseCounter(), withTimeout(abortSignal)];
        const listJobs = () => context.gateway.api.sendRequest("GET", "/jobs?limit=1000", undefined, { token, signal });
        await Promise.all(Array.from({ length: 30 }, () => responses.record(listJobs(), signal, { readsBody: false })));
        await sleepUnlessAborted(signal);
        return [requireAtLeast("Listings started", responses.acceptedCount, 1), ...responses.getFigures()];
      };
    },
  },

  "large-batches": {
    description: "8 apps each send two 64 MB batches",
    async prepare(context) {
      /** @type {string[]} */
      const tokens = [];
      while (tokens.length < 8) tokens.push((await context.deployApp({ app: `noisy-${tokens.length}` })).appToken);
      const fields = { body: "x".repeat(64_000), delaySeconds: LONG_DELAY_SECONDS };
      const batch = Buffer.from(JSON.stringify({ jobs: createJobs(BATCH_SIZE, () => fields) }));
      return async (abortSignal) => {
        const [responses, signal] = [new ResponseCounter(), withTimeout(abortSignal, BATCH_TIMEOUT_MS)];
        /** @param {string} token */
        const sendBatch = (token) =>
          responses.record(context.gateway.api.sendRequest("POST", "/jobs/batch", batch, { token, signal }), signal);
        await Promise.all([...tokens, ...tokens].map(sendBatch));
        const storedCount = await context.database.count("onegate.jobs where octet_length(body) > 60000");
        return [
          requireAtLeast("Batches accepted", responses.acceptedCount, 1),
          requireAtLeast("Jobs stored", storedCount, responses.acceptedCount * BATCH_SIZE),
          requireAtMost("Batches without a response", responses.abortedCount, 0),
          ...responses.getFigures(),
        ];
      };
    },
  },

  "large-responses": {
    description: "an app in 50 portals responds to each of 10,000 jobs with 2 MB and no effects",
    async prepare(context) {
      const responseBody = Buffer.from(JSON.stringify({ data: "x".repeat(2_000_000) }));
      const app = await context.deployApp({
        installations: 50,
        listener: (_request, response) => response.end(responseBody),
      });
      await app.setPaused(true);
      for (const portal of app.portals) await app.enqueueBatch(200, undefined, { portal });
      return async (signal) => {
        await app.setPaused(false);
        await sleepUnlessAborted(signal);
        const doneCount = await context.database.count("onegate.job_history where result like '%truncated%'");
        return [requireAtLeast("Jobs done", doneCount, 100)];
      };
    },
  },
};
