import assert from "node:assert/strict";
import { test } from "node:test";
import {
  createTestContext,
  ENVIRONMENT,
  launchChromium,
  listPages,
  PHONE,
  signIn,
} from "./support.js";

const INSTALLATION = `${ENVIRONMENT}/portals/default`;
const MARKUP = `<img src=x onerror="window.ran=1"><script>window.ran=1</script>${"w".repeat(300)}`;
const ERROR = "Invoice 17 has no recipient";

test("the dashboard in Chromium", async (t) => {
  const browser = await launchChromium();
  t.after(() => browser.close());
  const context = await createTestContext(t);
  const { api, app, dashboard } = context;

  async function createFailedJob(detail = ERROR) {
    const logs = [{ level: "error", message: MARKUP }];
    app.respond = ({ kind }) => (kind === "queue" ? [422, { detail, logs }] : [200, {}]);
    const [id] = await context.enqueue([{ queue: "send-invoice", body: { note: MARKUP } }]);
    await context.waitUntilEnded(id);
    app.respond = () => [200, { summary: "Sent" }];
    return id;
  }

  /** A test in a fresh, signed-in browser. A script's error or a CSP violation fails it. */
  function testInBrowser(name, { token = context.token, ...options }, steps) {
    return t.test(name, async (t) => {
      const page = await browser.newPage(options);
      t.after(() => page.close());
      const errors = [];
      page.on("pageerror", (error) => errors.push(error.message));
      page.on(
        "console",
        (line) => /Content.Security.Policy/i.test(line.text()) && errors.push(line.text()),
      );
      await signIn(page, dashboard, token);
      await steps({
        page,
        click: (role, name, within = page) =>
          within.getByRole(role, { name, exact: true }).first().click(),
        waitForText: (text) => page.getByText(text).first().waitFor(),
      });
      assert.deepEqual(errors, []);
    });
  }

  await testInBrowser(
    "an admin finds a failed job, reads why, and replays it",
    {},
    async ({ click, waitForText }) => {
      const id = await createFailedJob();
      await click("link", "Jobs");
      await click("link", "Failed");
      await click("link", "send-invoice");
      await waitForText("Why it failed");
      await waitForText(ERROR);
      // The app responds only after the page has loaded, so the result has to arrive by a live update.
      app.respond = () => waitForText("Replayed").then(() => [200, { summary: "Sent to Ada" }]);
      await click("button", "Replay");
      await waitForText("Sent to Ada");
      app.respond = () => [200, {}];
      assert.equal((await api("GET", `/jobs/${id}`)).status, "done");
    },
  );

  await testInBrowser("markup in a job stays text", {}, async ({ page }) => {
    await page.goto(`${dashboard}/jobs/${await createFailedJob(MARKUP)}`);
    assert.equal(await page.locator(".log .user-text").textContent(), MARKUP);
    assert.equal(await page.locator("main img, main script").count(), 0);
    assert.deepEqual(await page.evaluate(() => [window.ran, document.cookie]), [undefined, ""]);
  });

  await testInBrowser(
    "an admin disables a schedule, and runs one now",
    {},
    async ({ page, click, waitForText }) => {
      const row = (name) => page.getByRole("row").filter({ hasText: name });
      await click("link", "Schedules");
      await click("button", "Disable", row("sync-contacts"));
      await waitForText("Disabled sync-contacts.");
      assert.equal((await api("GET", `${INSTALLATION}/schedules/sync-contacts`)).enabled, false);

      await click("button", "Run now", row("weekly-digest"));
      await page.getByRole("heading", { name: "weekly-digest done" }).waitFor();
      const run = app.received.find(({ trigger }) => trigger === "manual");
      assert.deepEqual([run.name, run.triggeredBy], ["weekly-digest", "admin"]);
    },
  );

  await testInBrowser(
    "the next times follow the cron as it is typed",
    {},
    async ({ page, click, waitForText }) => {
      await page.goto(`${dashboard}/schedules/crm/live/default/weekly-digest`);
      await page.getByLabel("Cron").fill("61 * * * *");
      await page.locator("#preview .error").waitFor();
      await page.getByLabel("Cron").fill("45 7 * * 5");
      await waitForText("07:45 +03:00");
      await click("button", "Save");
      await waitForText("changed by an admin");
    },
  );

  await testInBrowser(
    "a list updates by itself and keeps the keyboard focus",
    {},
    async ({ page }) => {
      await page.goto(`${dashboard}/jobs?kind=queue`);
      const focused = () =>
        page.evaluate(() => document.activeElement.href ?? document.activeElement.name);
      await page.locator("tbody a").first().focus();
      const before = await focused();
      await context.enqueue([{ queue: "build-report", delaySeconds: 3600 }]);
      await page.getByRole("link", { name: "build-report" }).waitFor();
      assert.equal(await focused(), before);
      await page.keyboard.press("/");
      await page.keyboard.type("build-report\n");
      await page.waitForURL(`${dashboard}/jobs?name=build-report&kind=queue`);
    },
  );

  const failed = await createFailedJob(MARKUP);
  await testInBrowser("no page is wider than a phone", { viewport: PHONE }, async ({ page }) => {
    for (const path of Object.values(listPages(failed))) {
      assert.equal((await page.goto(dashboard + path)).status(), 200, path);
      const widest = await page.$$eval("html, .card", (boxes) =>
        Math.max(...boxes.map((box) => box.scrollWidth - box.clientWidth)),
      );
      assert.equal(widest, 0, path);
    }
  });

  await api("PUT", `${ENVIRONMENT}/portals/other`, {});
  for (const [who, fields, expectedStatus] of [
    ["a read token", { role: "read" }, 403],
    ["another portal's token", { role: "write", portal: "other" }, 404],
  ]) {
    await testInBrowser(
      `${who} changes nothing`,
      { token: await context.createToken(fields) },
      async ({ page }) => {
        await page.goto(`${dashboard}/jobs/${failed}`);
        assert.equal(await page.getByRole("button", { name: "Replay" }).count(), 0);
        const before = await api("GET", "/audit");
        const schedule = "schedules/crm/live/default/weekly-digest";
        for (const form of [`jobs/${failed}/replay`, `${schedule}/enabled`, `${schedule}/run`]) {
          const send = async (url) =>
            (await fetch(url, { method: "POST", body: "enabled=false" })).status;
          assert.equal(await page.evaluate(send, `${dashboard}/${form}`), expectedStatus, form);
        }
        assert.deepEqual(await api("GET", "/audit"), before);
      },
    );
  }

  await testInBrowser(
    "a form on another port is rejected, though it carries the cookie",
    {},
    async ({ page, click, waitForText }) => {
      const body = `<form method="post" action="${dashboard}/jobs/${failed}/replay"><button>Go</button></form>`;
      await page.route(`${context.appUrl}/`, (route) =>
        route.fulfill({ contentType: "text/html", body }),
      );
      await page.goto(context.appUrl);
      await click("button", "Go");
      await waitForText("Not allowed");
      assert.equal((await api("GET", `/jobs/${failed}`)).status, "failed");
    },
  );
});
