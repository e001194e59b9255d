// onegate's edge, and nginx as a keep-alive proxy.
import { startGateway } from "../lib/gateway.mjs";
import { getNginxVersion, startNginx } from "../lib/nginx.mjs";
import { deploy } from "../lib/seed.mjs";
import { onegate } from "./onegate.mjs";

/**
 * @typedef {object} Proxy
 * @property {string} name
 * @property {() => string} describe
 * @property {(appUrl: string, databaseUrl: string) => Promise<{ url: string, pid: number, stop: () => Promise<void> }>} start
 */

export const HOST = "app.loadtest.example";

/** @type {Proxy} */
export const edge = {
  name: onegate.name,
  describe: onegate.describe,
  async start(appUrl, databaseUrl) {
    const gateway = await startGateway(databaseUrl);
    await deploy(gateway.api, { url: appUrl, settings: { hosts: [HOST] } });
    return { ...gateway, url: gateway.edgeUrl };
  },
};

/**
 * @param {number} workers
 * @returns {Proxy}
 */
export const createNginxProxy = (workers) => ({
  name: `nginx-${workers}`,
  describe: () => `${getNginxVersion()} as a proxy: 1 or 2 workers, reuseport, 256 kept connections, no access log`,
  async start(appUrl) {
    /** @param {number} port */
    const buildHttpBlock = (port) => `
      upstream app { server ${new URL(appUrl).host}; keepalive 256; keepalive_requests 1000000000; }
      server {
        listen 127.0.0.1:${port} reuseport backlog=8192;
        location / {
          proxy_pass http://app;
          proxy_http_version 1.1;
          proxy_set_header Connection "";
          proxy_set_header X-Forwarded-Host $host;
          proxy_set_header X-Forwarded-For $remote_addr;
          proxy_set_header X-Forwarded-Proto $scheme;
        }
      }`;
    const nginx = await startNginx(buildHttpBlock, { workers });
    return { ...nginx, url: `http://127.0.0.1:${nginx.port}` };
  },
});
