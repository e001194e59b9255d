// onegate, driven through its public API.
import { SINGLE_CALLERS } from "../lib/backlog.mjs";
import { getGatewayVersion, startGateways } from "../lib/gateway.mjs";
import { deploy, QUEUE } from "../lib/seed.mjs";
import { createBodyGenerator } from "../lib/work.mjs";
import { runWrk } from "../lib/wrk.mjs";

/** @import { Gateway } from "../lib/gateway.mjs" */

const LIMITS = { enqueuePerSecond: 1_000_000, maxPending: 100_000_000 };

/**
 * @typedef {object} OnegateOptions The options that only onegate has.
 * @property {number} [gateways]
 * @property {string} [binary]
 * @property {import("../lib/certificate.mjs").Certificate} [tls]
 * @property {string} [app]
 * @property {object} [rules] The queue's fields in the manifest.
 * @property {object} [limits] Each installation's.
 */

/** @typedef {import("./target.mjs").TargetOptions & OnegateOptions} TargetOptions */
/** @typedef {Awaited<ReturnType<typeof addQueue>>} GatewayQueue */

export const onegate = {
  name: "onegate",
  describe: () => `${getGatewayVersion()}: --app-networks 127.0.0.0/8, limits ${JSON.stringify(LIMITS)}`,
  /** @param {TargetOptions} options */
  open: async (options) => addQueue(await startGateways(options.database, options.gateways ?? 1, options), options),
};

/**
 * Deploys an app with one queue, paused. Batches are sent to the gateways round robin.
 * @param {Gateway[]} gateways
 * @param {TargetOptions} options
 */
export async function addQueue(gateways, { database, sinkUrl, installations = 1, app, rules, limits }) {
  const [{ api, apiUrl }] = gateways;
  const jobs = { queues: [{ name: QUEUE, ...rules }] };
  const settings = { limits: { ...LIMITS, ...limits } };
  const { environment, portals, appToken } = await deploy(api, { url: sinkUrl, app, jobs, installations, settings });
  await api.call("PATCH", environment, { paused: true });

  const route = `/queues/${QUEUE}/jobs`;
  const enqueueRequest = {
    url: `${apiUrl}/api/v1${route}`,
    headers: { authorization: `Bearer ${appToken}`, "content-type": "application/json" },
    body: JSON.stringify({ body: createBodyGenerator()() }),
  };
  let batchCount = 0;
  return {
    gateways,
    appToken,
    tenants: installations,
    pids: gateways.map(({ pid }) => pid),
    liveTable: "onegate.jobs",
    unfinished: "true",
    /** @param {{ body: object, [field: string]: unknown }} job */
    enqueue: (job) => api.call("POST", route, job, { token: appToken }),
    /** @param {number} seconds */
    enqueueSingleJobs: (seconds) => runWrk(enqueueRequest, SINGLE_CALLERS, seconds),
    /** @type {import("./target.mjs").Queue["enqueueBatch"]} */
    enqueueBatch(tenant, jobs) {
      const batch = { jobs: jobs.map((job) => ({ queue: QUEUE, ...job })) };
      const { api } = gateways[batchCount++ % gateways.length];
      return api.call("POST", "/jobs/batch", batch, { token: appToken, portal: portals[tenant] });
    },
    release: () => api.call("PATCH", environment, { paused: false }),
    countDone: () => database.count("onegate.job_history where status = 'done'"),
    /** @param {NodeJS.Signals} [signal] */
    close: (signal) => Promise.all(gateways.map((gateway) => gateway.stop(signal))),
  };
}

/**
 * onegate under another column heading, for comparing it with itself.
 * @template T
 * @param {string} name
 * @param {T} details
 */
export function createOnegateTarget(name, details) {
  return { ...onegate, name, ...details };
}
