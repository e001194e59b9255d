// Deploys the example's manifest, and keeps the credentials that only the first deploy returns.
import { readFile, writeFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";

const { ONEGATE_URL, ONEGATE_TOKEN, APP_URL, CREDENTIALS_FILE = "app.env" } = process.env;

/** @returns {Promise<void>} */
async function waitUntilReady() {
  for (let tries = 0; tries < 60; tries++) {
    if ((await fetch(`${ONEGATE_URL}/readyz`).catch(() => null))?.ok) return;
    await sleep(1000);
  }
  throw new Error(`Timed out after 60 s waiting for ${ONEGATE_URL}/readyz.`);
}

/**
 * @param {string} route
 * @param {object} body
 * @returns {Promise<{ appToken?: string, signingSecret?: string }>}
 */
async function putJson(route, body) {
  const response = await fetch(`${ONEGATE_URL}/api/v1/apps/newsroom/env/live${route}`, {
    method: "PUT",
    headers: { authorization: `Bearer ${ONEGATE_TOKEN}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`The gateway rejected the request: ${await response.text()}`);
  return response.json();
}

await waitUntilReady();
const manifest = JSON.parse(await readFile("onegate.json", "utf8"));
const { appToken, signingSecret } = await putJson("", { url: APP_URL, manifest });
if (appToken) {
  const lines = `ONEGATE_APP_TOKEN=${appToken}\nONEGATE_SIGNING_SECRET=${signingSecret}\n`;
  await writeFile(CREDENTIALS_FILE, lines, { mode: 0o600 });
}
await putJson("/portals/default", { hosts: ["localhost"] });
