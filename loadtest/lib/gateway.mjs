// Runs a onegate binary as `onegate serve`.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { Api } from "./api.mjs";
import { findFreePorts, startChild } from "./children.mjs";
import { waitUntil, waitUntilReady } from "./work.mjs";

const SHARD_COUNT = 256;
// The same for every gateway of this process, so that several can share a database.
const ADMIN_TOKEN = randomBytes(32).toString("hex");
const SECRET_KEY = randomBytes(32).toString("base64");

/** @param {string} [binary] Defaults to `ONEGATE_BIN`, then to the release build. */
export function getBinaryPath(binary = process.env.ONEGATE_BIN) {
  const path = resolve(binary ?? `${import.meta.dirname}/../../target/release/onegate`);
  if (!existsSync(path)) throw new Error(`${path} does not exist; run cargo build --release, or set ONEGATE_BIN`);
  return path;
}

/** @param {string} [binary] */
export function getGatewayVersion(binary) {
  return execFileSync(getBinaryPath(binary), ["--version"], { encoding: "utf8" }).trim();
}

/** @typedef {Awaited<ReturnType<typeof spawnGateway>>} Gateway */

/**
 * @typedef {object} GatewayOptions
 * @property {string} [binary] See `getBinaryPath`.
 * @property {import("./certificate.mjs").Certificate} [tls] The gateway serves this certificate, and trusts it in apps.
 * @property {number} [maxOpenFiles] The soft and hard `RLIMIT_NOFILE`; inherited by default.
 */

/**
 * Starts the process without waiting for it to become ready.
 * @param {string} databaseUrl
 * @param {GatewayOptions} [options]
 */
export async function spawnGateway(databaseUrl, { binary, tls, maxOpenFiles } = {}) {
  const [apiAddr, edgeAddr] = (await findFreePorts(2)).map((port) => `127.0.0.1:${port}`);
  const flags = {
    "--database-url": databaseUrl,
    "--api-addr": apiAddr,
    "--edge-addr": edgeAddr,
    "--admin-token": ADMIN_TOKEN,
    "--secret-key": SECRET_KEY,
    "--app-networks": "127.0.0.0/8",
    ...(tls && { "--tls-cert": tls.certFile, "--tls-key": tls.keyFile }),
  };
  const wrapper = maxOpenFiles ? ["prlimit", `--nofile=${maxOpenFiles}`] : [];
  const command = [...wrapper, getBinaryPath(binary), "serve", ...Object.entries(flags).flat()];
  const child = startChild("onegate", command, { env: tls && { SSL_CERT_FILE: tls.certFile } });
  const [apiUrl, edgeUrl] = [apiAddr, edgeAddr].map((addr) => `${tls ? "https" : "http"}://${addr}`);
  const api = new Api(apiUrl, ADMIN_TOKEN, tls && readFileSync(tls.certFile));
  return {
    pid: child.pid,
    api,
    apiUrl,
    edgeUrl,
    adminToken: ADMIN_TOKEN,
    readLog: child.readLog,
    /** @param {NodeJS.Signals} [signal] */
    async stop(signal) {
      await api.close();
      await child.stop(signal);
    },
  };
}

/**
 * Resolves when the gateway is ready.
 * @param {string} databaseUrl
 * @param {GatewayOptions} [options]
 */
export async function startGateway(databaseUrl, options) {
  const gateway = await spawnGateway(databaseUrl, options);
  await waitUntilReady("the gateway", () => gateway.api.checkReady());
  return gateway;
}

/**
 * Resolves when `count` gateways own all shards in equal parts.
 * @param {import("./postgres.mjs").Database} database
 * @param {number} count
 * @param {GatewayOptions} [options]
 */
export async function startGateways(database, count, options) {
  const gateways = [];
  while (gateways.length < count) gateways.push(await startGateway(database.url, options));
  const balancedNodes = `onegate.nodes where cardinality(shards) >= ${Math.floor(SHARD_COUNT / count)}`;
  const ownedShards = "onegate.nodes, unnest(shards)";
  await waitUntil(
    "the shards to be balanced",
    async () => (await database.count(balancedNodes)) === count && (await database.count(ownedShards)) === SHARD_COUNT,
  );
  return gateways;
}
