import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { resolveInRepository, sendJson, startDevGateway } from "../support/gateway.js";
import { signJobRequest } from "../support/requests.js";

const run = (command, args, options) =>
  execFileSync(command, args, { encoding: "utf8", ...options }).trim();

/** Sends a job straight to the app, as a gateway that never saw the first response would. */
async function redeliverJob({ appUrl, settings }, { id, name, body }, user = null) {
  const secrets = [settings.ONEGATE_SIGNING_SECRET];
  const { path, ...init } = signJobRequest({
    id,
    name,
    user,
    secrets,
    rawBody: JSON.stringify(body),
  });
  return (await (await fetch(appUrl + path, init)).json()).summary;
}

test("the Node example", async (t) => {
  const example = resolveInRepository("examples/node");
  run("npm", ["ci", "--no-audit"], { cwd: example });
  run("npm", ["run", "check"], { cwd: example });
  const gateway = await startDevGateway(t, "examples/node/onegate.json");
  await gateway.startApp(process.execPath, join(example, "src/server.ts"));
  const createUserClient = (sub) => {
    const token = run(process.execPath, [join(example, "src/sign-in.ts"), sub], {
      env: gateway.settings,
    });
    return async (method, path, body) =>
      (await sendJson(method, gateway.edge + path, token, body)).json;
  };
  const [author, otherUser] = [createUserClient("u1"), createUserClient("u2")];

  await t.test("publishes a post at its time, unless its author cancels", async () => {
    const publishAt = Date.now() + 60_000;
    await author("POST", "/posts", { title: "kept", publishAt });
    const { id } = await author("POST", "/posts", { title: "dropped", publishAt });
    assert.equal(
      (await author("POST", "/posts", { title: "bad", publishAt: "soon" })).code,
      "ONE-SDK-E-073",
    );
    assert.equal((await otherUser("DELETE", `/posts/${id}/schedule`)).code, "NEWSROOM-POST");
    assert.deepEqual(await author("DELETE", `/posts/${id}/schedule`), { cancelled: true });
    await gateway.advanceClock(120);
    const posts = await author("GET", "/posts");
    assert.deepEqual(
      posts.map(({ title, status }) => `${title} ${status}`),
      ["kept published", "dropped draft"],
    );
  });

  await t.test("saves a user's report once, though its job comes twice", async () => {
    const job = await gateway.waitUntilEnded((await author("POST", "/reports", {})).jobId);
    assert.equal(await redeliverJob(gateway, job, { sub: "u1" }), "Already done");
    assert.deepEqual(
      (await author("GET", "/reports")).map(({ posts }) => posts),
      [1],
    );
    assert.deepEqual(await otherUser("GET", "/reports"), []);
    assert.equal((await sendJson("POST", `${gateway.edge}/reports`, null, {})).status, 401);
  });

  await t.test("reminds an author of a draft on Monday", async () => {
    await gateway.advanceClock(7 * 86_400);
    const [{ drafts, due }] = await author("GET", "/reminders");
    assert.equal(drafts, 1);
    assert.match(new Date(due).toUTCString(), /^Mon.* 06:00:00/);
  });
});

test("the Python example", async (t) => {
  const example = resolveInRepository("examples/python");
  const python = join(example, ".venv/bin/python");
  run("python3", ["-m", "venv", ".venv"], { cwd: example });
  run(python, ["-m", "pip", "install", "--quiet", "-r", "requirements.txt"], { cwd: example });
  const gateway = await startDevGateway(t, "examples/python/onegate.json");
  await gateway.startApp(python, join(example, "app.py"));
  const { ONEGATE_URL, ONEGATE_APP_TOKEN } = gateway.settings;
  const pay = async (body) => {
    const url = `${ONEGATE_URL}/api/v1/queues/record-payment/jobs`;
    return gateway.waitUntilEnded(
      (await sendJson("POST", url, ONEGATE_APP_TOKEN, { body })).json.id,
    );
  };

  await t.test("records a payment once and adds it up in the evening", async () => {
    const job = await pay({ cents: 1250 });
    assert.equal(job.summary, "Recorded 1250 cents");
    assert.equal(await redeliverJob(gateway, job), "Already recorded");
    await gateway.advanceClock(86_400);
    const [{ id }] = (await gateway.api("GET", "/jobs?name=daily-total&status=done")).jobs;
    assert.equal((await gateway.waitUntilEnded(id)).summary, "1250 cents in all");
  });

  await t.test("fails a bad payment permanently, and rejects a wrong signature", async () => {
    const { status, attempts } = await pay({ cents: "many" });
    assert.deepEqual([status, attempts], ["failed", 1]);
    const { path, ...init } = signJobRequest({ name: "record-payment" });
    assert.equal((await fetch(gateway.appUrl + path, init)).status, 401);
  });
});
