import { startSink } from "../lib/sink.mjs";
import { getCpuFigures, measureUsage } from "../lib/usage.mjs";
import { runWrk } from "../lib/wrk.mjs";
import { createNginxProxy, edge, HOST } from "../targets/proxies.mjs";

/** @import { Proxy } from "../targets/proxies.mjs" */
/** @import { Comparison } from "../lib/rounds.mjs" */

const CONNECTIONS = 64;
const WARM_UP_SECONDS = 1;

export const summary = "Small anonymous GETs through the edge, against nginx with one worker and with two.";
export const defaults = { rounds: 3, seconds: 4 };

/** @type {(options: typeof defaults) => Comparison<Proxy>[]} */
export const planComparisons = ({ rounds, seconds }) => [
  {
    title: `Edge, ${CONNECTIONS} connections, ${seconds} s`,
    targets: [edge, createNginxProxy(1), createNginxProxy(2)],
    rounds,
    async runOnce(target, database) {
      const sink = await startSink();
      const proxy = await target.start(sink.url, database.url);
      const { rate, details } = await loadProxy(proxy, sink, seconds);
      await proxy.stop();
      await sink.stop(0);
      return [
        {
          label: "Requests a second",
          value: rate,
          better: "higher",
          threshold: { on: "ratio", required: 0.85, goal: 1.2 },
        },
        ...details,
      ];
    },
  },
];

/**
 * @param {{ url: string, pid: number }} proxy
 * @param {import("../lib/sink.mjs").Sink} sink
 * @param {number} seconds
 */
export async function loadProxy(proxy, sink, seconds) {
  const request = { url: `${proxy.url}/orders/1`, headers: { Host: HOST } };
  await runWrk(request, CONNECTIONS, WARM_UP_SECONDS);
  const before = await sink.countRequests();
  const usage = await measureUsage({ target: [proxy.pid], sink: [sink.pid] }, () =>
    runWrk(request, CONNECTIONS, seconds),
  );
  const { succeeded, seconds: duration } = usage.result;
  const arrived = (await sink.countRequests()) - before;
  if (arrived < succeeded) throw new Error(`${succeeded} requests succeeded, but ${arrived} reached the app`);
  const memory = { label: "Peak MiB: target", value: usage.peakMebibytes.target };
  return { rate: succeeded / duration, details: [memory, ...getCpuFigures(usage, succeeded, "request")] };
}
