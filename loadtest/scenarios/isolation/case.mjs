// Runs one case: prepares it, then applies its load while the neighbour and the gateway's memory are measured.
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { requireAtMost } from "../../lib/report.mjs";
import { readPeakMebibytes } from "../../lib/usage.mjs";
import { CaseContext } from "./context.mjs";
import { startNeighbour } from "./neighbour.mjs";

/** @import { Figure } from "../../lib/report.mjs" */

const MAX_PEAK_MIB = 512;
const MEMORY_POLL_MS = 100;
/** The neighbour is measured for this long after the load, which may have left work in the gateway. */
const TRAILING_MS = 500;

/**
 * @typedef {object} Case
 * @property {string} description
 * @property {boolean} [usesDatabaseProxy] Whether the gateway connects through `context.databaseProxy`.
 * @property {(context: CaseContext) => Promise<Load>} prepare Runs before the neighbour is deployed.
 */

/**
 * Applies the load and returns the case's own figures. `signal` aborts once a limit is exceeded twice over.
 * @typedef {(signal: AbortSignal, neighbour: import("./neighbour.mjs").Neighbour) => Promise<Figure[]>} Load
 */

/**
 * @param {Case} isolationCase
 * @param {import("../../lib/postgres.mjs").Database} database
 * @returns {Promise<Figure[]>}
 */
export async function runCase({ prepare, usesDatabaseProxy }, database) {
  await using context = new CaseContext(database);
  await context.start({ usesDatabaseProxy });
  const applyLoad = await prepare(context);
  // Otherwise the neighbour's commits would wait behind the writeback of the seeded rows.
  await database.client.query("checkpoint");

  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const neighbour = await startNeighbour(context.gateway, () => controller.abort());
  const readPeak = () => readPeakMebibytes([context.gateway.pid]);
  const memoryTimer = setInterval(() => readPeak() > 2 * MAX_PEAK_MIB && controller.abort(), MEMORY_POLL_MS);
  context.defer(() => clearInterval(memoryTimer));

  const figures = await applyLoad(controller.signal, neighbour);
  if (controller.signal.aborted) console.error("  stopped early: times and memory are lower bounds");
  else await sleep(TRAILING_MS);
  return [...(await neighbour.stop()), requireAtMost("Gateway: peak MiB", readPeak(), MAX_PEAK_MIB), ...figures];
}
