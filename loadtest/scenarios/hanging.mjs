import { setTimeout as sleep } from "node:timers/promises";
import { enqueueBacklog } from "../lib/backlog.mjs";
import { measureLatency, startProbe } from "../lib/probe.mjs";
import { formatNumber } from "../lib/report.mjs";
import { startSink } from "../lib/sink.mjs";
import { addQueue, onegate } from "../targets/onegate.mjs";

/** @import { Comparison } from "../lib/rounds.mjs" */

const DEFAULT_CONCURRENCY = 64;
const WARM_UP_MS = 1000;

export const summary = "One tenant's time from enqueue to handler, before and while others have backlogs that hang.";
export const defaults = { rounds: 1, tenants: 50, jobs: 20_000, seconds: 10 };

/** @type {(options: typeof defaults) => Comparison<typeof onegate>[]} */
export const planComparisons = ({ rounds, tenants, jobs, seconds }) => [
  {
    title: `${tenants} tenants with ${formatNumber(jobs)} hanging jobs each`,
    targets: [onegate],
    rounds,
    async runOnce(_onegate, database) {
      const [probe, sink] = [await startProbe(), await startSink({ delaySeconds: 3600 })];
      const neighbour = await onegate.open({ database, sinkUrl: probe.url });
      await neighbour.release();
      const measureNeighbourLatency = () => measureLatency(probe, seconds, (body) => neighbour.enqueue({ body }));
      const idle = await measureNeighbourLatency();

      const noisy = await addQueue(neighbour.gateways, {
        database,
        sinkUrl: sink.url,
        app: "noisy",
        installations: tenants,
      });
      await enqueueBacklog(noisy, tenants * jobs);
      // Otherwise the figure would include the writeback of the backlog.
      await database.client.query("vacuum analyze onegate.jobs");
      await database.client.query("checkpoint");
      await noisy.release();
      await sink.waitForRequests(tenants);
      await sleep(WARM_UP_MS);
      const loaded = await measureNeighbourLatency();
      const hanging = await sink.countRequests();
      if (hanging > tenants * DEFAULT_CONCURRENCY) throw new Error(`${hanging} attempts started, so they did not hang`);

      await neighbour.close("SIGKILL");
      await sink.abort();
      probe.stop();
      return [
        {
          label: "p99 against its idle value",
          value: loaded.p99 / idle.p99,
          better: "lower",
          threshold: { on: "value", required: 2 },
        },
        { label: "p99 ms, idle", value: idle.p99 },
        { label: "p99 ms, loaded", value: loaded.p99 },
        { label: "p50 ms, idle", value: idle.p50 },
        { label: "p50 ms, loaded", value: loaded.p50 },
        { label: "Attempts hanging", value: hanging },
      ];
    },
  },
];
