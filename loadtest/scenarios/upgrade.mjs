import { enqueueBacklog } from "../lib/backlog.mjs";
import { getBinaryPath, getGatewayVersion, spawnGateway } from "../lib/gateway.mjs";
import { formatNumber, requireAtMost } from "../lib/report.mjs";
import { seedHistory, seedPendingJobs } from "../lib/seed.mjs";
import { startSink } from "../lib/sink.mjs";
import { measureUsage } from "../lib/usage.mjs";
import { waitUntilReady } from "../lib/work.mjs";
import { onegate } from "../targets/onegate.mjs";

/** @import { Database } from "../lib/postgres.mjs" */
/** @import { Comparison } from "../lib/rounds.mjs" */

const APP = "loadtest";
const MAX_START_SECONDS = 60;
const START_TIMEOUT_SECONDS = 600;
/** Within the default retention, so that the new gateway drops no partition. */
const HISTORY_DAYS = 28;
const KEY_FIELDS = ["idempotencyKey", "debounceKey", "orderKey"];
/** The fraction of the pending jobs that is enqueued through the API, each with one of `KEY_FIELDS`. */
const KEYED_FRACTION = 0.06;

export const summary = "The first start on a large database that the binary at --from wrote. A miss fails the run.";
export const defaults = { rounds: 1, ended: 3_000_000, pending: 1_000_000, installations: 100, from: "PATH" };

/** @type {(options: typeof defaults) => Comparison<typeof onegate>[]} */
export function planComparisons({ rounds, ended, pending, installations, from }) {
  if (from === defaults.from) throw new Error("--from is required: the path of an older onegate binary");
  const binary = getBinaryPath(from);
  return [
    {
      title: `Upgrade from ${getGatewayVersion(binary)}: ${formatNumber(ended)} ended and ${formatNumber(pending)} pending jobs`,
      targets: [onegate],
      rounds,
      failsOnMiss: true,
      async runOnce(_onegate, database) {
        const sink = await startSink();
        const queue = await onegate.open({ database, sinkUrl: sink.url, app: APP, installations, binary });
        const keyedCount = Math.ceil(pending * KEYED_FRACTION);
        await enqueueBacklog(queue, keyedCount, {
          fields: (sequence) => ({ [KEY_FIELDS[sequence % KEY_FIELDS.length]]: `key-${sequence}` }),
        });
        await queue.close();
        await seedHistory(database, { rows: ended, days: HISTORY_DAYS });
        await seedPendingJobs(database, { app: APP, count: pending - keyedCount, bodyBytes: 256 });
        await database.client.query("checkpoint");

        const partitionsBefore = await fingerprintPartitions(database);
        const [{ lsn }] = (await database.client.query("select pg_current_wal_insert_lsn() as lsn")).rows;
        const gateway = await spawnGateway(database.url);
        const { seconds } = await measureUsage({}, () =>
          waitUntilReady("the gateway", () => gateway.api.checkReady(), START_TIMEOUT_SECONDS),
        );
        const wal = await database.client.query("select (pg_current_wal_insert_lsn() - $1)::float8 as bytes", [lsn]);
        const rewritten = partitionsBefore.difference(await fingerprintPartitions(database));
        const pendingAfter = await database.count("onegate.jobs");

        // The upgraded backlog must be deliverable.
        await gateway.api.call("PATCH", `/apps/${APP}/env/live`, { paused: false });
        await sink.waitForRequests(Math.min(pending, 10_000));
        await gateway.stop();
        await sink.abort();
        return [
          requireAtMost("Seconds until ready", seconds, MAX_START_SECONDS),
          requireAtMost("History partitions rewritten", rewritten.size, 0),
          requireAtMost("Pending jobs lost or added", Math.abs(pending - pendingAfter), 0),
          { label: "WAL written, MiB", value: wal.rows[0].bytes / 2 ** 20 },
        ];
      },
    },
  ];
}

/**
 * One string for each history partition with rows. It changes if the table is rewritten (its file), or if a row is
 * inserted, updated or deleted (the row count and the sum of `xmin`).
 * @param {Database} database
 * @returns {Promise<Set<string>>}
 */
async function fingerprintPartitions({ client }) {
  const { rows } = await client.query(`
    select concat_ws(' ', pg_relation_filenode(tableoid), count(*), sum(xmin::text::bigint)) as fingerprint
    from onegate.job_history group by tableoid`);
  return new Set(rows.map(({ fingerprint }) => fingerprint));
}
