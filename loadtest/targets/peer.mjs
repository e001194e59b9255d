// What the Node peers share: the driver enqueues through their library, and processes of their own deliver.
import { once } from "node:events";
import { createRequire } from "node:module";
import { SINGLE_CALLERS } from "../lib/backlog.mjs";
import { startChild } from "../lib/children.mjs";
import { createBodyGenerator, repeatFor } from "../lib/work.mjs";

/** @import { Target, Profile, Queue } from "./target.mjs" */

export const TASK = "deliver";
export const PRODUCER_POOL = 10;

/** @typedef {{ connectionString: string, sinkUrl: string, task: string, settings: any }} WorkerConfig */

/**
 * @param {object} library
 * @param {string} library.name Its package. `<name>-process.mjs` is its worker.
 * @param {Record<Profile, { processes: number, settings: object }>} library.tuning
 * @param {(connectionString: string) => Promise<Pick<Queue, "liveTable" | "unfinished" | "enqueue" | "enqueueBatch" | "close">>} library.openProducer
 * @returns {Target}
 */
export function createPeerTarget({ name, tuning, openProducer }) {
  const version = createRequire(import.meta.url)("../package.json").dependencies[name];
  return {
    name,
    describe: () =>
      `${name} ${version} on Node ${process.version}, enqueueing over ${PRODUCER_POOL} connections: ${JSON.stringify(tuning)}`,

    async open({ database, sinkUrl, profile = "throughput" }) {
      const { processes, settings } = tuning[profile];
      const producer = await openProducer(database.url);
      const workers = await Promise.all(Array.from({ length: processes }, () => startIdleWorker(name)));
      const generateBody = createBodyGenerator();
      return {
        ...producer,
        tenants: 1,
        pids: workers.map(({ pid }) => pid),
        enqueueSingleJobs: (seconds) =>
          repeatFor(SINGLE_CALLERS, seconds, () => producer.enqueue({ body: generateBody() })),
        release() {
          /** @type {WorkerConfig} */
          const config = { connectionString: database.url, sinkUrl, task: TASK, settings };
          for (const worker of workers) worker.process.send(config);
          return Promise.all(workers.map((worker) => once(worker.process, "message")));
        },
        close: () => Promise.all([producer.close(), ...workers.map((worker) => worker.stop())]),
      };
    },
  };
}

/**
 * Node's start-up and imports finish before the measurement starts.
 * @param {string} name
 */
async function startIdleWorker(name) {
  const command = [process.execPath, `${import.meta.dirname}/${name}-process.mjs`];
  const worker = startChild(name, command, { ipc: true, env: { NO_LOG_SUCCESS: "1" } });
  await once(worker.process, "message");
  return worker;
}
