// Runs nginx on loopback, as the sink and as the edge's peer.
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { request } from "undici";
import { createTempDirectory, findFreePorts, startChild } from "./children.mjs";
import { waitUntilReady } from "./work.mjs";

// Debian keeps nginx off an ordinary user's PATH.
const env = { PATH: `${process.env.PATH}:/usr/sbin` };

export function getNginxVersion() {
  return spawnSync("nginx", ["-v"], { env, encoding: "utf8" }).stderr.replace("nginx version: ", "").trim();
}

/**
 * @param {(port: number) => string} buildHttpBlock Returns the contents of the `http` block.
 * @param {{ workers?: number, modules?: string[] }} [options]
 */
export async function startNginx(buildHttpBlock, { workers = 1, modules = [] } = {}) {
  const directory = createTempDirectory("nginx");
  const [port, statusPort] = await findFreePorts(2);
  const config = `
    ${modules.map((name) => `load_module /usr/lib/nginx/modules/ngx_http_${name}_module.so;`).join("\n")}
    daemon off;
    pid nginx.pid;
    worker_processes ${workers};
    worker_rlimit_nofile 16384;
    events { worker_connections 16000; }
    http {
      ${["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path temp;`).join(" ")}
      keepalive_requests 1000000000;
      keepalive_timeout 1h;
      client_header_buffer_size 4k;
      access_log off;
      ${buildHttpBlock(port)}
      server { listen 127.0.0.1:${statusPort}; location / { stub_status; } }
    }`;
  writeFileSync(join(directory, "nginx.conf"), config);
  const child = startChild("nginx", ["nginx", "-p", directory, "-c", "nginx.conf", "-e", "stderr"], { env });
  let statusRequestCount = 0;

  /** Returns the number of requests received. Calls must not overlap. */
  async function countRequests() {
    const { body } = await request(`http://127.0.0.1:${statusPort}`);
    const [, , total] = (await body.text()).split("\n")[2].trim().split(" ");
    return Number(total) - ++statusRequestCount;
  }
  await waitUntilReady("nginx", countRequests);
  return { directory, port, pid: child.pid, countRequests, stop: child.stop };
}
