import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { crc32 } from "node:zlib";
import { startApp } from "../lib/probe.mjs";
import { formatNumber } from "../lib/report.mjs";
import { measureUsage } from "../lib/usage.mjs";
import { edge, HOST } from "../targets/proxies.mjs";

/** @import { IncomingMessage } from "node:http" */
/** @import { Figure } from "../lib/report.mjs" */
/** @import { Comparison } from "../lib/rounds.mjs" */

const MEBIBYTE = randomBytes(2 ** 20);
const MAX_GROWTH_MIB = 16;

export const summary = "One large upload and one large download through the edge, watching its memory.";
export const defaults = { rounds: 1, mebibytes: 1024 };

/** @type {(options: typeof defaults) => Comparison<typeof edge>[]} */
export const planComparisons = ({ rounds, mebibytes }) => [
  {
    title: `${formatNumber(mebibytes)} MiB up and down through the edge`,
    targets: [edge],
    rounds,
    async runOnce(_edge, database) {
      const createContent = () => Readable.from(Array(mebibytes).fill(MEBIBYTE));
      const expected = await computeChecksum(createContent());
      const app = await startApp(async (incoming, response) => {
        if (incoming.method === "GET") await pipeline(createContent(), response);
        else response.end(JSON.stringify(await computeChecksum(incoming)));
      });
      const proxy = await edge.start(app.url, database.url);
      const groups = { gateway: [proxy.pid] };
      const before = (await measureUsage(groups, async () => {})).peakMebibytes.gateway;
      const transfers = {
        Upload: async () => json(await sendRequest(proxy.url, "POST", createContent())),
        Download: async () => computeChecksum(await sendRequest(proxy.url, "GET", Readable.from([]))),
      };

      /** @type {Figure[]} */
      const figures = [];
      for (const [name, transfer] of Object.entries(transfers)) {
        const { result, seconds, peakMebibytes } = await measureUsage(groups, transfer);
        if (result !== expected) throw new Error(`${name}: ${JSON.stringify(result)} came through, not ${expected}`);
        figures.push(
          {
            label: `${name}: MiB of memory gained`,
            value: peakMebibytes.gateway - before,
            better: "lower",
            threshold: { on: "value", required: MAX_GROWTH_MIB },
          },
          { label: `${name}: MiB a second`, value: mebibytes / seconds },
        );
      }
      await proxy.stop();
      app.stop();
      return [...figures, { label: "MiB of memory before", value: before }];
    },
  },
];

/**
 * @param {string} url
 * @param {string} method
 * @param {Readable} body
 * @returns {Promise<IncomingMessage>}
 */
async function sendRequest(url, method, body) {
  const outgoing = request(url, { method, headers: { host: HOST } });
  const [[response]] = await Promise.all([once(outgoing, "response"), pipeline(body, outgoing)]);
  return response;
}

/** @param {AsyncIterable<Buffer>} stream */
async function computeChecksum(stream) {
  let [bytes, crc] = [0, 0];
  for await (const chunk of stream) [bytes, crc] = [bytes + chunk.length, crc32(chunk, crc)];
  return `${bytes} bytes with CRC ${crc}`;
}
