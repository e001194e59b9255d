// The inputs of the `wide` scenario: each differs from a plain run in one way.
import pg from "pg";
import { enqueueBacklog } from "./backlog.mjs";
import { createCertificate } from "./certificate.mjs";
import { deploy, QUEUE } from "./seed.mjs";
import { startSink } from "./sink.mjs";
import { createBodyGenerator, runInParallel, waitUntil } from "./work.mjs";

const SQL_CALLERS = 16;

/**
 * @typedef {object} Run
 * @property {import("../targets/onegate.mjs").GatewayQueue} queue
 * @property {import("./postgres.mjs").Database} database
 * @property {string} sinkUrl
 * @property {number} jobs
 */

/**
 * @typedef {object} Variant
 * @property {string} description
 * @property {number} [sizeFactor] Multiplies the number of jobs.
 * @property {() => { sink?: import("./sink.mjs").SinkOptions, gateway?: Partial<import("../targets/onegate.mjs").TargetOptions> }} [setUp]
 * @property {(run: Run) => Promise<unknown>} [prepare] Runs before the measurement.
 * @property {(run: Run) => Promise<unknown>} [enqueue] By default, in plain batches.
 * @property {boolean} [mayFail] Whether some jobs end as `failed`.
 */

/**
 * @param {string} field
 * @param {(sequence: number) => number} getKeyIndex
 * @returns {Variant["enqueue"]}
 */
function createKeyedEnqueue(field, getKeyIndex) {
  return ({ queue, jobs }) =>
    enqueueBacklog(queue, jobs, { fields: (sequence) => ({ [field]: `key-${getKeyIndex(sequence)}` }) });
}

/**
 * @param {number} gateways
 * @returns {Variant}
 */
function createClusterVariant(gateways) {
  return {
    description: `${gateways} gateways, 20 installations`,
    setUp: () => ({ gateway: { gateways, installations: 20 } }),
  };
}

/** @type {Record<string, Variant>} */
export const variants = {
  plain: { description: "256-byte jobs in batches" },
  large: {
    description: "64 KiB bodies",
    sizeFactor: 0.1,
    enqueue: ({ queue, jobs }) => enqueueBacklog(queue, jobs, { bodyBytes: 64 * 1024, batchSize: 10 }),
  },
  slow: {
    description: "200 ms handlers, 5,000 in flight",
    setUp: () => ({ sink: { delaySeconds: 0.2 }, gateway: { limits: { concurrency: 5000 } } }),
  },
  failures: {
    description: "10% of attempts fail; one retry, after a second",
    setUp: () => ({ sink: { failPercent: 10 }, gateway: { rules: { maxRetries: 1, retryDelaySeconds: 1 } } }),
    mayFail: true,
  },
  tls: {
    description: "TLS to the API and to the app",
    setUp() {
      const tls = createCertificate();
      return { sink: { tls }, gateway: { tls } };
    },
  },
  idempotency: {
    description: "an idempotency key on each job",
    enqueue: createKeyedEnqueue("idempotencyKey", (sequence) => sequence),
  },
  debounce: {
    description: "a debounce key on each job",
    enqueue: createKeyedEnqueue("debounceKey", (sequence) => sequence),
  },
  order: { description: "1,000 order keys", enqueue: createKeyedEnqueue("orderKey", (sequence) => sequence % 1000) },
  sql: { description: `SQL enqueue, one job a transaction, ${SQL_CALLERS} callers`, enqueue: enqueueInSql },
  "two-gateways": createClusterVariant(2),
  "three-gateways": createClusterVariant(3),
  future: {
    description: "ten times as many jobs waiting for tomorrow",
    async prepare({ queue, database, jobs }) {
      await enqueueBacklog(queue, jobs * 10, { fields: () => ({ delaySeconds: 86_400 }) });
      await database.client.query("vacuum analyze onegate.jobs");
    },
  },
  replay: { description: "a bulk replay of failed jobs", prepare: failEveryJob, enqueue: replayAll },
};

/** @param {Run} run */
async function enqueueInSql({ queue, database, jobs }) {
  const pool = new pg.Pool({ connectionString: database.url, max: SQL_CALLERS });
  const statement = { name: "enqueue", text: "select onegate.enqueue($1, $2, $3::text)" };
  const generateBody = createBodyGenerator();
  await runInParallel(SQL_CALLERS, Array(jobs), () =>
    pool.query(statement, [queue.appToken, QUEUE, JSON.stringify(generateBody())]),
  );
  await pool.end();
}

/** @param {Run} run */
async function failEveryJob({ queue, database, sinkUrl, jobs }) {
  const [{ api }] = queue.gateways;
  const rejectingSink = await startSink({ status: 422 });
  await deploy(api, { url: rejectingSink.url });
  await enqueueBacklog(queue, jobs);
  await rejectingSink.waitForRequests(jobs);
  await waitUntil("every job to fail", async () => (await database.count("onegate.job_history")) === jobs);
  await deploy(api, { url: sinkUrl });
  await rejectingSink.stop(jobs);
}

/** @param {Run} run */
async function replayAll({ queue, jobs }) {
  const { count } = await queue.gateways[0].api.call("POST", "/jobs/replay", { app: "loadtest", status: "failed" });
  if (count !== jobs) throw new Error(`${count} of ${jobs} jobs were replayed`);
}
