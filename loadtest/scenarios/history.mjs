import { startGateways } from "../lib/gateway.mjs";
import { formatNumber, median } from "../lib/report.mjs";
import { createSchedules, deploy, QUEUE, seedHistory } from "../lib/seed.mjs";
import { startSink } from "../lib/sink.mjs";
import { onegate } from "../targets/onegate.mjs";

/** @import { Api } from "../lib/api.mjs" */
/** @import { Figure } from "../lib/report.mjs" */
/** @import { Comparison } from "../lib/rounds.mjs" */

const DAY_MS = 86_400_000;
const JOBS = { queues: [{ name: QUEUE }, { name: "report" }], schedules: createSchedules("0 3 29 2 *", 1) };
const SCOPES = [
  "",
  "app=loadtest",
  "app=loadtest&env=live",
  "portal=portal-0",
  "app=loadtest&env=live&portal=portal-0",
];
const TYPES = ["", "kind=schedule", `kind=queue&name=${QUEUE}`];
const STATUSES = ["", "pending", "running", "done", "failed", "cancelled", "skipped"];

export const summary = "Look jobs up, and list them by every combination of filters, in a large history.";
export const defaults = { rounds: 1, rows: 3_000_000, installations: 1000, samples: 3 };

/** @type {(options: typeof defaults) => Comparison<typeof onegate>[]} */
export const planComparisons = ({ rounds, rows, installations, samples }) => [
  {
    title: `${formatNumber(rows)} jobs of history in ${formatNumber(installations)} installations`,
    targets: [onegate],
    rounds,
    async runOnce(_onegate, database) {
      const sink = await startSink();
      const [gateway] = await startGateways(database, 1);
      await deploy(gateway.api, { url: sink.url, jobs: JOBS, installations });
      await seedHistory(database, { rows });

      const timed = await timeReads(gateway.api, await listReads(database), samples);
      await gateway.stop();
      await sink.abort();
      const slowest = timed.toSorted((a, b) => b.ms - a.ms);
      for (const { route, ms } of slowest.slice(0, 5)) console.error(`${formatNumber(ms)} ms: ${route}`);
      return [...Map.groupBy(timed, ({ group }) => group)].map(
        /** @returns {Figure} */
        ([group, reads]) => ({
          label: `Slowest of ${reads.length}, ms: ${group}`,
          value: Math.max(...reads.map(({ ms }) => ms)),
          better: "lower",
          threshold: { on: "value", required: 20 },
        }),
      );
    },
  },
];

/** @typedef {{ group: string, route: string, expectsResult: boolean }} Read */

/**
 * @param {import("../lib/postgres.mjs").Database} database
 * @returns {Promise<Read[]>}
 */
async function listReads(database) {
  const { rows } = await database.client.query("select id from onegate.job_history order by random() limit 50");
  const lookups = rows.map(({ id }) => ({ group: "lookups", route: `/jobs/${id}`, expectsResult: true }));

  /** @param {number} days */
  const getDaysAgo = (days) => Date.now() - days * DAY_MS;
  const windows = [
    "",
    `endedAfter=${getDaysAgo(1)}`,
    `endedBefore=${getDaysAgo(25)}`,
    `endedAfter=${getDaysAgo(20)}&endedBefore=${getDaysAgo(10)}`,
  ];
  const filters = TYPES.flatMap((type) =>
    STATUSES.flatMap((status) =>
      windows.map((window) => ({ status, parts: [type, status && `status=${status}`, window] })),
    ),
  );
  const pages = SCOPES.flatMap((scope) =>
    filters.map(({ status, parts }) => ({
      group: `pages, ${scope || "all apps"}`,
      route: `/jobs?${[scope, ...parts].filter(Boolean).join("&")}`,
      expectsResult: status === "done" && !scope.includes("portal"),
    })),
  );
  return [...lookups, ...pages];
}

/**
 * The median time of each read, and of a listing's second page too.
 * @param {Api} api
 * @param {Read[]} reads
 * @param {number} samples
 */
async function timeReads(api, reads, samples) {
  const timed = [];
  const remaining = [...reads];
  for (const read of remaining) {
    const times = [];
    let response;
    while (times.length < samples) {
      const start = performance.now();
      response = await api.call("GET", read.route);
      times.push(performance.now() - start);
    }
    if (read.expectsResult && !(response.id ?? response.jobs.length)) throw new Error(`${read.route} returned no job`);
    if (response.nextCursor && !read.route.includes("cursor=")) {
      remaining.push({
        ...read,
        expectsResult: false,
        route: `${read.route}&cursor=${encodeURIComponent(response.nextCursor)}`,
      });
    }
    timed.push({ ...read, ms: median(times) });
  }
  return timed;
}
