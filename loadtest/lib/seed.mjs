// Fills a gateway with installations, schedules and history.
import { connect } from "./postgres.mjs";
import { getSchemaNames } from "./schema.mjs";
import { runInParallel } from "./work.mjs";

/** @import { Api } from "./api.mjs" */
/** @import { Database } from "./postgres.mjs" */

export const QUEUE = "deliver";
const SCHEDULES_PER_MANIFEST = 10;
const DAY_MS = 86_400_000;

/**
 * @typedef {object} Deployment
 * @property {string} url
 * @property {string} [app]
 * @property {object} [jobs] The manifest's `jobs`; by default one queue.
 * @property {number} [installations] In the portals `portal-0`, `portal-1` and so on.
 * @property {object} [settings] For each installation, such as `limits` or `hosts`.
 */

/**
 * @param {string} app
 * @param {object} jobs
 */
export function createManifest(app, jobs) {
  return { app: { slug: app, version: "1.0.0" }, jobs };
}

/**
 * Deploys an app's environment `live`, for the first time or again.
 * @param {Api} api
 * @param {Deployment} deployment
 * @returns {Promise<{ environment: string, portals: string[], appToken: string }>} `environment` is its route.
 */
export async function deploy(
  api,
  { url, app = "loadtest", jobs = { queues: [{ name: QUEUE }] }, installations = 1, settings },
) {
  const environment = `/apps/${app}/env/live`;
  const portals = Array.from({ length: installations }, (_, index) => `portal-${index}`);
  const manifest = createManifest(app, jobs);
  const { appToken } = await api.call("PUT", environment, { url, manifest, portals });
  if (settings)
    await runInParallel(4, portals, (portal) => api.call("PUT", `${environment}/portals/${portal}`, settings));
  return { environment, portals, appToken };
}

/**
 * @param {string} cron In UTC.
 * @param {number} [count]
 */
export function createSchedules(cron, count = SCHEDULES_PER_MANIFEST) {
  return Array.from({ length: count }, (_, index) => ({ name: `tick-${index}`, cron, timeZone: "UTC" }));
}

/**
 * Daily schedules, ten to an installation, that all fall due in an hour. Returns that time.
 * @param {Api} api
 * @param {string} url
 * @param {number} schedules
 */
export async function seedSchedules(api, url, schedules) {
  const installations = schedules / SCHEDULES_PER_MANIFEST;
  if (!Number.isInteger(installations)) throw new Error(`--schedules takes a multiple of ${SCHEDULES_PER_MANIFEST}`);
  const due = new Date(Date.now() + 3_600_000);
  due.setUTCSeconds(0, 0);
  const cron = `${due.getUTCMinutes()} ${due.getUTCHours()} * * *`;
  await deploy(api, { url, installations, jobs: { schedules: createSchedules(cron) } });
  return due.getTime();
}

/**
 * SQL for a version 7 UUID, like the gateway's own.
 * @param {string} time An expression of type timestamptz.
 */
const buildUuidSql = (time) =>
  `(lpad(to_hex((extract(epoch from ${time}) * 1000)::bigint), 12, '0') || '70008' || left(md5(n::text), 15))::uuid`;

/** @param {import("./schema.mjs").SchemaNames} names */
const buildHistoryInsert = ({ namedQueues, queueId }) => `
  with queues as materialized (
    select array_agg(id order by id) ids, array_agg(type_id order by id) types, array_agg(kind order by id) kinds
    from ${namedQueues}
  ), ended as materialized (
    select n, 1 + floor(random() * (select count(*) from ${namedQueues}))::int queue,
           $1::timestamptz + n * (interval '24 hours' / $2::int) as at,
           case when n % 50 = 7 then 'failed' when n % 200 = 11 then 'cancelled' else 'done' end::onegate.job_status status
    from generate_series(0, $2::int - 1) n
  )
  insert into onegate.job_history (id, ${queueId}, type_id, finished_at, run_at, scheduled_at, created_at, started_at,
                                   run_id, status, trigger, attempts, body, attempt_log, error_message)
  select ${buildUuidSql("at")},
         ids[queue], types[queue], at + interval '12 ms', at, at, at, case when status <> 'cancelled' then at end,
         case when kinds[queue] = 'schedule' then n + 1 end, status,
         case when kinds[queue] = 'schedule' then 'schedule' else 'enqueue' end::onegate.job_trigger,
         (status <> 'cancelled')::int,
         case when kinds[queue] = 'schedule' then 'null' else '{"order":' || n || ',"pad":"' || repeat('x', 230) || '"}' end,
         case when status = 'cancelled' then '' else format(
           '{"attempt":1,"outcome":"%s,"startedAt":"%s","durationMs":12,"logs":[]}' || chr(10),
           case status when 'done' then 'done","httpStatus":200' else 'rejected","httpStatus":422' end,
           to_char(at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')) end,
         case when status = 'failed' then 'No such order' end
  from ended, queues`;

/**
 * Inserts ended jobs directly into the history, at random over every deployed queue and schedule and evenly
 * over the days up to now: 2% failed, 0.5% cancelled and the rest done.
 * @param {Database} database
 * @param {{ rows: number, days?: number }} size
 */
export async function seedHistory(database, { rows, days = 30 }) {
  const clients = [database.client, await connect(database.url)];
  const insertHistory = buildHistoryInsert(await getSchemaNames(database.client));
  const end = Date.now() - 1000;
  const starts = Array.from({ length: days + 1 }, (_, day) => new Date(end - day * DAY_MS));
  for (const start of starts) await clients[0].query("select onegate.ensure_partition($1)", [start]);
  const idle = [...clients];
  await runInParallel(clients.length, [...starts.slice(1).entries()], async ([day, start]) => {
    const client = /** @type {import("pg").Client} */ (idle.pop());
    const rowCount = Math.floor((rows + day) / days);
    if (rowCount > 0) await client.query(insertHistory, [start, rowCount]);
    idle.push(client);
  });
  await clients[1].end();
  await database.client.query("vacuum analyze onegate.job_history");
}

/**
 * Inserts `count` pending jobs, round robin over the portals of `app`, in its queue `QUEUE`.
 * A gateway finds them when it starts.
 * @param {Database} database
 * @param {{ app: string, count: number, bodyBytes?: number, delaySeconds?: number }} options
 */
export async function seedPendingJobs({ client }, { app, count, bodyBytes = 16, delaySeconds = 0 }) {
  const { namedQueues, queueId } = await getSchemaNames(client);
  await client.query(
    `insert into onegate.jobs (id, ${queueId}, run_at, scheduled_at, created_at, body)
     select ${buildUuidSql("now() + n * interval '10 microseconds'")}, ids[1 + n % cardinality(ids)], at, at, now(), $4
     from (select array_agg(id) ids from ${namedQueues} where app = $1 and name = $2) queues,
          (select now() + $5 * interval '1 second' as at) due, generate_series(1, $3::int) n`,
    [app, QUEUE, count, JSON.stringify("x".repeat(bodyBytes - 2)), delaySeconds],
  );
  await client.query("vacuum analyze onegate.jobs");
}
