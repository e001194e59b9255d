import { once } from "node:events";
import { connect } from "node:net";
import { formatNumber } from "../lib/report.mjs";
import { startSink } from "../lib/sink.mjs";
import { runInParallel } from "../lib/work.mjs";
import { createOnegateTarget } from "../targets/onegate.mjs";
import { edge, HOST } from "../targets/proxies.mjs";
import { loadProxy } from "./edge.mjs";

/** @import { Comparison } from "../lib/rounds.mjs" */

export const summary = "The edge's rate with and without many idle connections, each of which has made one request.";
export const defaults = { rounds: 3, connections: 5000, seconds: 3 };

/** @type {(options: typeof defaults) => Comparison<{ name: string, idle: number }>[]} */
export const planComparisons = ({ rounds, connections, seconds }) => [
  {
    title: `The edge beside ${formatNumber(connections)} idle connections, ${seconds} s`,
    targets: [createOnegateTarget("loaded", { idle: connections }), createOnegateTarget("control", { idle: 0 })],
    rounds,
    async runOnce({ idle }, database) {
      const sink = await startSink();
      const proxy = await edge.start(sink.url, database.url);
      /** @type {import("node:net").Socket[]} */
      const sockets = [];
      await runInParallel(32, Array(idle), async () => {
        const socket = connect(Number(new URL(proxy.url).port), "127.0.0.1");
        socket.write(`GET / HTTP/1.1\r\nHost: ${HOST}\r\n\r\n`);
        await once(socket, "data");
        sockets.push(socket);
      });

      const { rate, details } = await loadProxy(proxy, sink, seconds);
      const closed = sockets.filter((socket) => socket.readyState !== "open").length;
      if (closed > 0) throw new Error(`${closed} idle connections were closed during the run`);
      for (const socket of sockets) socket.destroy();
      await proxy.stop();
      await sink.stop(0);
      return [
        { label: "Requests a second", value: rate, better: "higher", threshold: { on: "ratio", required: 0.9 } },
        ...details,
      ];
    },
  },
];
