import { PgBoss } from "pg-boss";
import { createPeerTarget, PRODUCER_POOL, TASK } from "./peer.mjs";

const settings = {
  batchSize: 1000,
  localConcurrency: 2,
  pollingIntervalSeconds: 0.5,
  notifyPollingIntervalSeconds: 0.5,
  burstWhenBatchFull: true,
};

export const pgBoss = createPeerTarget({
  name: "pg-boss",
  tuning: { throughput: { processes: 2, settings }, latency: { processes: 1, settings } },
  async openProducer(connectionString) {
    const boss = await new PgBoss({ connectionString, max: PRODUCER_POOL, supervise: false, schedule: false }).start();
    await boss.createQueue(TASK, { notify: true });
    return {
      liveTable: "pgboss.job",
      unfinished: "state <> 'completed'",
      enqueue: ({ body }) => boss.send(TASK, body),
      enqueueBatch: (_tenant, jobs) =>
        boss.insert(
          TASK,
          jobs.map(({ body }) => ({ data: body })),
        ),
      close: () => boss.stop(),
    };
  },
});
