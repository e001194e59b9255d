import { Logger, makeWorkerUtils } from "graphile-worker";
import { createPeerTarget, PRODUCER_POOL, TASK } from "./peer.mjs";

const BATCHING = { localQueue: { size: 1000 }, completeJobBatchDelay: 50, failJobBatchDelay: 0 };

export const graphileWorker = createPeerTarget({
  name: "graphile-worker",
  tuning: {
    throughput: { processes: 2, settings: { concurrentJobs: 64, maxPoolSize: 25, ...BATCHING } },
    latency: { processes: 1, settings: { concurrentJobs: 24, maxPoolSize: 25 } },
  },
  async openProducer(connectionString) {
    const logger = new Logger(() => (level, message) => level === "error" && console.error(message));
    const utils = await makeWorkerUtils({ connectionString, maxPoolSize: PRODUCER_POOL, logger });
    await utils.migrate();
    return {
      liveTable: "graphile_worker._private_jobs",
      unfinished: "true",
      enqueue: ({ body }) => utils.addJob(TASK, body),
      enqueueBatch: (_tenant, jobs) => utils.addJobs(jobs.map(({ body }) => ({ identifier: TASK, payload: body }))),
      close: async () => utils.release(),
    };
  },
});
