// Takes screenshots of every page: empty and full, wide and narrow, light and dark. Usage: node screenshots.js OUTPUT_DIRECTORY
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import {
  createTestContext,
  ENVIRONMENT,
  launchChromium,
  listPages,
  PHONE,
  signIn,
} from "./support.js";

const [directory = "screenshots"] = process.argv.slice(2);
const SIZES = { wide: { width: 1360, height: 850 }, narrow: PHONE };
const PORTALS = ["default", "acme", "globex", "initech"];
/** Until the gateway has written its counts. */
const STATS_FLUSH_DELAY_MS = 5000;

function respondToJob({ name, portalKey, body, attempt }) {
  if (name === "sync-contacts" && portalKey === "globex")
    return [401, { detail: "The directory's key has expired" }];
  if (body?.outage) return [503, { detail: "Service unavailable" }];
  const logs = [{ level: "info", message: `Loaded invoice ${body?.invoice}` }];
  if (body?.invoice % 23 === 0 && attempt === 1)
    return [500, { detail: "The mail server timed out", logs }];
  if (body?.invoice % 46 === 0) {
    logs.push({ level: "error", message: "550 mailbox unavailable" });
    return [422, { detail: `Invoice ${body.invoice} has no valid recipient`, logs }];
  }
  return [200, { summary: "Sent to 1 recipient", logs }];
}

/** An hour of sample traffic that ends with failures. Returns the id of a failed job. */
async function generateTraffic({ api, app, advanceClock, enqueue, createToken }) {
  app.respond = respondToJob;
  for (const portal of PORTALS) {
    await api("PUT", `${ENVIRONMENT}/portals/${portal}`, {
      hosts: [`${portal}.crm.example`],
      approvedServices: [{ name: "mail.send" }],
    });
  }
  await createToken({ name: "Acme's support desk", role: "read", portal: "acme" });
  let invoice = 1000;
  for (let minute = 0; minute < 60; minute++) {
    const length = Math.round(40 + 22 * Math.sin(minute / 7) + ((minute * 7) % 13));
    const job = () => ({
      queue: "send-invoice",
      body: { invoice: invoice++, copies: ["billing"] },
    });
    await enqueue(Array.from({ length }, job), PORTALS[minute % PORTALS.length]);
    await advanceClock(minute < 59 ? 60 : 0);
  }
  await api("PATCH", `${ENVIRONMENT}/portals/initech/queues/build-report`, { paused: true });
  await enqueue(Array(7).fill({ queue: "build-report" }), "initech");
  await enqueue(Array(240).fill({ queue: "build-report", body: { outage: true } }), "acme");
  await sleep(STATS_FLUSH_DELAY_MS);
  return (await api("GET", "/jobs?status=failed&kind=queue")).jobs[0].id;
}

test("screenshots", async (t) => {
  const browser = await launchChromium();
  t.after(() => browser.close());
  const context = await createTestContext(t);
  const page = await browser.newPage();

  async function captureScreenshots(state, paths) {
    for (const [name, path] of Object.entries(paths)) {
      await page.goto(context.dashboard + path);
      for (const [size, viewport] of Object.entries(SIZES)) {
        await page.setViewportSize(viewport);
        for (const colorScheme of ["light", "dark"]) {
          await page.emulateMedia({ colorScheme });
          await page.screenshot({
            path: join(directory, `${state}-${size}-${colorScheme}-${name}.png`),
          });
        }
      }
    }
  }

  await signIn(page, context.dashboard, context.token);
  await captureScreenshots("full", listPages(await generateTraffic(context)));
  await context.api("DELETE", "/apps/crm?cascade=true");
  for (const portal of PORTALS) await context.api("DELETE", `/portals/${portal}`);
  const { schedule, installation, ...lists } = listPages("none");
  await captureScreenshots("empty", { ...lists, "sign-in": "/sign-in" });
});
