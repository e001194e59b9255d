import { startGateways } from "../lib/gateway.mjs";
import { formatNumber, median } from "../lib/report.mjs";
import { createSchedules, deploy, QUEUE, seedHistory } from "../lib/seed.mjs";
import { startSink } from "../lib/sink.mjs";
import { onegate } from "../targets/onegate.mjs";

/** @import { Gateway } from "../lib/gateway.mjs" */
/** @import { Figure } from "../lib/report.mjs" */
/** @import { Comparison } from "../lib/rounds.mjs" */

const JOBS = { queues: [{ name: QUEUE }, { name: "report" }], schedules: createSchedules("0 3 29 2 *", 2) };
const FILTERS = ["", "app=loadtest", "portal=portal-0"];

/** The charts' counts that the history would have left, and a failing schedule in every tenth installation. */
const SEED_STATE = `
  insert into onegate.attempt_stats (environment_id, installation_id, span_seconds, at, done, retried, failed,
                                     total_lateness_seconds, max_lateness_seconds)
  select coalesce(i.environment_id, 0), coalesce(i.id, 0), span, at, count(*) filter (where status = 'done'), 0,
         count(*) filter (where status = 'failed'), count(*) * 0.002, 0.01
  from (values (60, interval '1 hour'), (3600, interval '7 days')) kept (span, since)
  join onegate.job_history h on finished_at > now() - since
  join onegate.tenant_queues q on q.id = h.queue_id
  join onegate.installations i on i.id = q.installation_id,
  date_bin(span * interval '1 second', finished_at, 'epoch') at
  group by span, at, rollup (i.environment_id, i.id);
  update onegate.schedules set consecutive_failures = 3, last_status = 'failed', last_run_at = now()
  where queue_id in (select id from onegate.tenant_queues where installation_id % 10 = 0);
  analyze onegate.attempt_stats, onegate.schedules, onegate.tenant_queues, onegate.installations, onegate.portals`;

export const summary =
  "Render every page of the dashboard, and scrape the metrics, with many tenants and a large history.";
export const defaults = { rounds: 1, rows: 3_000_000, installations: 10_000, pending: 10_000, samples: 5 };

/** @type {(options: typeof defaults) => Comparison<typeof onegate>[]} */
export const planComparisons = ({ rounds, rows, installations, pending, samples }) => [
  {
    title: `The dashboard, with ${formatNumber(rows)} jobs of history in ${formatNumber(installations)} installations`,
    targets: [onegate],
    rounds,
    async runOnce(_onegate, database) {
      const sink = await startSink();
      const [gateway] = await startGateways(database, 1);
      const { appToken, portals } = await deploy(gateway.api, { url: sink.url, jobs: JOBS, installations });
      await seedHistory(database, { rows });
      await database.client.query(SEED_STATE);
      for (let batch = 0; batch * 100 < pending; batch++) {
        const jobs = Array(100).fill({ queue: QUEUE, delaySeconds: 86_400 });
        await gateway.api.call(
          "POST",
          "/jobs/batch",
          { jobs },
          { token: appToken, portal: portals[batch % installations] },
        );
      }

      const [{ id }] = (await gateway.api.call("GET", "/jobs?status=failed")).jobs;
      const headers = await signIn(gateway);
      /** @type {Figure[]} */
      const figures = [];
      for (const [name, paths] of Object.entries(listPages(id))) {
        const times = [];
        for (const path of paths) times.push(await timeRequest(gateway.apiUrl + path, headers, samples));
        const value = Math.max(...times);
        console.error(`${formatNumber(value)} ms: ${paths[times.indexOf(value)]}`);
        const label = `Slowest of ${paths.length}, ms: ${name}`;
        figures.push({ label, value, better: "lower", threshold: { on: "value", required: 100 } });
      }
      await gateway.stop();
      await sink.abort();
      return figures;
    },
  },
];

/** @param {string} job */
function listPages(job) {
  /** @type {(page: string, queries?: string[], filters?: string[]) => string[]} */
  const combineQueries = (page, queries = [""], filters = FILTERS) =>
    queries.flatMap((query) => filters.map((filter) => `/dashboard${page}?${query}&${filter}`));
  const searches = ["", "search=portal-99", "search=nothing"];
  const statuses = ["", "pending", "running", "done", "failed", "cancelled", "skipped"];
  return {
    overview: combineQueries("", ["", "period=day", "period=week"]),
    jobs: combineQueries(
      "/jobs",
      statuses.map((status) => `status=${status}`),
    ),
    "one job": [`/dashboard/jobs/${job}`],
    "counting a replay": combineQueries("/jobs/replay", ["status=failed", `status=cancelled&name=${QUEUE}`]),
    schedules: combineQueries("/schedules", [...searches, "state=failing", "state=disabled"]),
    "one schedule": ["/dashboard/schedules/loadtest/live/portal-0/tick-0"],
    queues: combineQueries("/queues", [...searches, "state=busy", "state=held", "state=paused"]),
    "apps and portals": ["/apps", "/portals"].flatMap((page) => combineQueries(page, searches, [""])),
    installations: [...combineQueries("/installations", searches), "/dashboard/installations/loadtest/live/portal-0"],
    "gateways, tokens and audit": ["/dashboard/gateways", "/dashboard/tokens", ...combineQueries("/audit")],
    "a scrape": ["/metrics"],
  };
}

/**
 * Returns the headers for both the pages and a scrape.
 * @param {Gateway} gateway
 */
async function signIn({ api, apiUrl }) {
  const { token } = await api.call("POST", "/tokens", { name: "loadtest", role: "operator" });
  const response = await fetch(`${apiUrl}/dashboard/sign-in`, {
    method: "POST",
    headers: { origin: apiUrl },
    body: new URLSearchParams({ token }),
    redirect: "manual",
  });
  return { cookie: response.headers.getSetCookie()[0].split(";")[0], authorization: `Bearer ${token}` };
}

/**
 * Returns the median time to the last byte.
 * @param {string} url
 * @param {Record<string, string>} headers
 * @param {number} samples
 */
async function timeRequest(url, headers, samples) {
  const times = [];
  while (times.length < samples) {
    const start = performance.now();
    const response = await fetch(url, { headers, redirect: "manual" });
    await response.arrayBuffer();
    times.push(performance.now() - start);
    if (response.status !== 200) throw new Error(`${url} responded ${response.status}`);
  }
  return median(times);
}
