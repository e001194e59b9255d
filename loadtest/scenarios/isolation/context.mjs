// The gateway, apps and connections of one case, which are all released when it ends.
import { once } from "node:events";
import { connect as connectSocket } from "node:net";
import { json } from "node:stream/consumers";
import { startGateways } from "../../lib/gateway.mjs";
import { connect } from "../../lib/postgres.mjs";
import { startApp } from "../../lib/probe.mjs";
import { createManifest, deploy, QUEUE } from "../../lib/seed.mjs";
import { startDatabaseProxy } from "./database-proxy.mjs";

/** @import { RequestListener } from "node:http" */
/** @import { Gateway } from "../../lib/gateway.mjs" */

export const NOISY_APP = "noisy";
/** A delay that outlasts every case, so that a job stays pending. */
export const LONG_DELAY_SECONDS = 3600;
/** A gateway derives its connection limits from this, and the cases' sizes are chosen to exceed those. */
const MAX_OPEN_FILES = 20_000;
/** The noisy tenant's raw sockets use this loopback source address, and the neighbour uses 127.0.0.1. */
const NOISY_CLIENT_ADDRESS = "127.0.0.2";

/** @typedef {Awaited<ReturnType<CaseContext["deployApp"]>>} NoisyApp */

export class CaseContext extends AsyncDisposableStack {
  /** @type {Gateway[]} */
  #gateways = [];
  /** @type {import("./database-proxy.mjs").DatabaseProxy | undefined} */
  databaseProxy;

  /** @param {import("../../lib/postgres.mjs").Database} database */
  constructor(database) {
    super();
    this.database = database;
  }

  get gateway() {
    return this.#gateways[0];
  }

  /** @param {{ usesDatabaseProxy?: boolean }} options */
  async start({ usesDatabaseProxy }) {
    if (usesDatabaseProxy) this.databaseProxy = this.use(await startDatabaseProxy(this.database.url));
    await this.#startGateway();
    this.defer(() => this.gateway.stop("SIGKILL"));
  }

  /** Makes the gateway find the jobs that were seeded in SQL. */
  async restartGateway() {
    await this.gateway.stop();
    await this.#startGateway();
  }

  async #startGateway() {
    const url = this.databaseProxy?.url ?? this.database.url;
    this.#gateways = await startGateways({ ...this.database, url }, 1, { maxOpenFiles: MAX_OPEN_FILES });
  }

  /**
   * Starts an app's server and deploys it.
   * @param {Omit<import("../../lib/seed.mjs").Deployment, "url"> & { listener?: RequestListener }} [options]
   */
  async deployApp({ listener = (_request, response) => response.end("{}"), app = NOISY_APP, ...deployment } = {}) {
    const { url, stop } = await startApp(listener);
    this.defer(stop);
    const deployed = await deploy(this.gateway.api, { url, app, ...deployment });
    const { environment, appToken: token } = deployed;
    return {
      ...deployed,
      /**
       * @param {number} count
       * @param {(index: number) => object} [createFields]
       * @param {import("../../lib/api.mjs").CallOptions} [options]
       * @returns {Promise<{ ids: string[] }>}
       */
      enqueueBatch: (count, createFields, options) =>
        this.gateway.api.call("POST", "/jobs/batch", { jobs: createJobs(count, createFields) }, { token, ...options }),
      /** @param {boolean} paused */
      setPaused: (paused) => this.gateway.api.call("PATCH", environment, { paused }),
      /** @param {AbortSignal} signal */
      deployWithoutQueue: (signal) => {
        const manifest = createManifest(app, { queues: [{ name: "replacement" }] });
        return this.gateway.api.sendRequest("PUT", environment, { manifest, allowRemovals: true }, { signal });
      },
    };
  }

  /** Opens a transaction on a connection of its own. */
  async beginTransaction() {
    const client = await connect(this.database.url);
    this.defer(() => client.end());
    await client.query("begin");
    return client;
  }

  /**
   * Opens a connection from `NOISY_CLIENT_ADDRESS` that discards what it receives, and stays open.
   * @param {string} url
   * @param {string} [host] If given, one GET of `url` is sent with this `Host`.
   */
  async openSocket(url, host) {
    const { hostname, port, pathname } = new URL(url);
    const socket = connectSocket({ host: hostname, port: Number(port), localAddress: NOISY_CLIENT_ADDRESS });
    this.defer(() => void socket.destroy());
    await once(socket, "connect");
    // The gateway may reset a connection that it evicts.
    socket.on("error", () => socket.destroy()).resume();
    if (host) socket.write(`GET ${pathname} HTTP/1.1\r\nHost: ${host}\r\n\r\n`);
    return socket;
  }
}

/**
 * Items for a batch or for a response's `enqueue`.
 * @param {number} count
 * @param {(index: number) => object} [createFields]
 */
export function createJobs(count, createFields) {
  return Array.from({ length: count }, (_, index) => ({ queue: QUEUE, ...createFields?.(index) }));
}

/**
 * A handler that responds with effects.
 * @param {(job: { id: string, body: any }) => string | Buffer} createResponseBody
 * @returns {RequestListener}
 */
export function createEffectsListener(createResponseBody) {
  return (request, response) =>
    json(request).then(
      (/** @type {any} */ job) => response.setHeader("x-one-effects", "1").end(createResponseBody(job)),
      () => response.destroy(),
    );
}
