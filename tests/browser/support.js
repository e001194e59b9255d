import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, join } from "node:path";
import { json } from "node:stream/consumers";
import { chromium } from "playwright-core";
import { startDevGateway } from "../../sdk/test/support/gateway.js";

export const ENVIRONMENT = "/apps/crm/env/live";
export const PHONE = { width: 390, height: 844 };

export function launchChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const directories = process.env.PATH.split(delimiter);
  const executablePath = names
    .flatMap((name) => directories.map((directory) => join(directory, name)))
    .find(existsSync);
  if (!executablePath) throw new Error(`None of ${names.join(", ")} is on the PATH`);
  return chromium.launch({ executablePath });
}

/** `onegate dev` with an app whose `respond` turns a job into a status and a body. */
export async function createTestContext(t) {
  const gateway = await startDevGateway(t, "tests/browser/onegate.json");
  const { ONEGATE_URL: url, ONEGATE_TOKEN: token, ONEGATE_APP_TOKEN: appToken } = gateway.settings;
  const app = { received: [], respond: () => [200, {}] };
  const server = createServer(async (request, response) => {
    const job = await json(request);
    app.received.push(job);
    const [status, body] = await app.respond(job);
    response.writeHead(status).end(JSON.stringify(body));
  });
  await once(server.listen(new URL(gateway.appUrl).port, "127.0.0.1"), "listening");
  t.after(() => server.close());

  return {
    ...gateway,
    app,
    token,
    dashboard: `${url}/dashboard`,
    /** Returns the jobs' ids. */
    async enqueue(jobs, portal = "default") {
      const headers = { authorization: `Bearer ${appToken}`, "x-one-portal-key": portal };
      const request = { method: "POST", headers, body: JSON.stringify({ jobs }) };
      return (await (await fetch(`${url}/api/v1/jobs/batch`, request)).json()).ids;
    },
    async createToken(fields) {
      return (await gateway.api("POST", "/tokens", { name: fields.role, ...fields })).token;
    },
  };
}

export async function signIn(page, url, token) {
  await page.goto(url);
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Sign out" }).waitFor();
}

/** Every page behind the sign-in, by name. */
export function listPages(jobId) {
  const lists =
    "jobs schedules queues apps portals installations gateways tokens audit clock".split(" ");
  return {
    overview: "",
    ...Object.fromEntries(lists.map((name) => [name, `/${name}`])),
    job: `/jobs/${jobId}`,
    replay: "/jobs/replay?status=failed",
    schedule: "/schedules/crm/live/default/sync-contacts",
    installation: "/installations/crm/live/default",
  };
}
