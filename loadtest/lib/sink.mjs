// The app that receives every job: nginx, which logs each request's webhook-id and time.
import { execFileSync } from "node:child_process";
import { startNginx } from "./nginx.mjs";
import { waitUntil } from "./work.mjs";

// A long run logs millions of lines, which is too many for a Set.
const SUMMARIZE_LOG = `sort ids.log | awk '
  $1 != id { jobs++; id = $1; if (!first || $2 < first) first = $2; if ($2 > last) last = $2 }
  END { printf "%d %d %.3f %.3f", jobs, NR - jobs, first, last }'`;

/** @typedef {Awaited<ReturnType<typeof startSink>>} Sink */

/**
 * @typedef {object} SinkOptions By default it responds 200 immediately.
 * @property {number} [status]
 * @property {number} [failPercent] The percentage of requests, chosen at random, that get a 500.
 * @property {number} [delaySeconds]
 * @property {import("./certificate.mjs").Certificate} [tls]
 */

/** @param {SinkOptions} [behaviour] */
export async function startSink({ status = 200, failPercent, delaySeconds, tls } = {}) {
  /** @param {number} port */
  const buildHttpBlock = (port) => `
    log_format ids '$http_webhook_id $msec';
    ${failPercent ? `split_clients $request_id $fails { ${failPercent}% 1; * 0; }` : ""}
    server {
      listen 127.0.0.1:${port} backlog=8192 ${tls ? "ssl" : ""};
      ${tls ? `ssl_certificate ${tls.certFile}; ssl_certificate_key ${tls.keyFile}; ssl_protocols TLSv1.3;` : ""}
      access_log ids.log ids buffer=256k if=$http_webhook_id;
      default_type application/json;
      location / {
        ${failPercent ? "if ($fails) { return 500 '{}'; }" : ""}
        ${delaySeconds ? `echo_read_request_body; echo_sleep ${delaySeconds}; echo '{}';` : `return ${status} '{}';`}
      }
    }`;
  const nginx = await startNginx(buildHttpBlock, { modules: delaySeconds ? ["echo"] : [] });

  return {
    url: `${tls ? "https" : "http"}://127.0.0.1:${nginx.port}`,
    pid: nginx.pid,
    /** Returns the number of requests received, including duplicates. */
    countRequests: nginx.countRequests,
    /** @param {number} count */
    waitForRequests: (count) =>
      waitUntil(`${count} requests at the sink`, async () => (await nginx.countRequests()) >= count),
    /**
     * Stops nginx, which flushes its log. Throws unless exactly `expected` distinct jobs arrived.
     * `first` and `last` are the earliest and latest of the jobs' first arrivals, in epoch milliseconds.
     * @param {number} expected
     */
    async stop(expected) {
      await nginx.stop("SIGQUIT");
      const env = { PATH: process.env.PATH, LC_ALL: "C" };
      const logSummary = execFileSync("sh", ["-c", SUMMARIZE_LOG], { cwd: nginx.directory, env, encoding: "utf8" });
      const [jobs, duplicateCount, first, last] = logSummary.split(" ").map(Number);
      if (jobs !== expected) throw new Error(`expected ${expected} jobs at the sink, found ${jobs}`);
      return { duplicateCount, first: Math.round(first * 1000), last: Math.round(last * 1000) };
    },
    /** Stops without waiting for requests in flight. */
    abort: () => nginx.stop(),
  };
}
