import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { enqueue, readContext, scheduler } from "onegate-sdk";
import { sendJson, startDevGateway } from "../support/gateway.js";
import { waitUntil } from "../support/processes.js";
import { runtimes } from "../support/runtimes.js";
import { serve } from "../support/servers.js";
import { identity, signIn } from "../support/users.js";

const MANIFEST = "sdk/test/gateway/app/onegate.json";

for (const [runtime, startApp] of Object.entries(runtimes)) {
  test(`on ${runtime}`, async (t) => {
    const gateway = await startDevGateway(t, MANIFEST, "/base");
    const { api, waitUntilEnded, advanceClock, edge, appUrl } = gateway;
    await startApp(gateway, "app");
    await api("PUT", "/portals/default", { identity });
    const user = await signIn({ sub: "u1" });
    const post = (path, body = null, token = user) => sendJson("POST", edge + path, token, body);
    const run = async (queue, body) =>
      waitUntilEnded((await post(`/enqueue/${queue}`, body)).json.id);

    await t.test("a user's job carries that user, its exact body and its report", async () => {
      const raw = '{"id":3889108265204450030,"x":1.10,"a":"\\u0000"}';
      const init = { method: "POST", headers: { authorization: `Bearer ${user}` }, body: raw };
      const { id } = await (await fetch(`${edge}/enqueue/echo`, init)).json();
      const { status, summary, result, history } = await waitUntilEnded(id);
      assert.deepEqual([status, summary, result], ["done", "echoed", { raw, user: "u1" }]);
      assert.deepEqual(history[0].logs, [{ level: "info", message: "attempt 1" }]);
    });

    await t.test("who may not enqueue is rejected, with the cause's code", async () => {
      const rejections = [
        await post("/enqueue/echo", null, null),
        await sendJson("POST", `${appUrl}/base/enqueue/echo`, user),
        await sendJson("POST", `${appUrl}/base/__one/jobs/queue/echo`, null, { id: "1" }),
        await post("/enqueue/echo", null, await signIn({ sub: "u1", act: { sub: "support" } })),
        await post("/enqueue/undeclared"),
      ];
      assert.deepEqual(
        rejections.map(({ status, json }) => `${status} ${json.code}`),
        [
          "401 ONE-SDK-E-080",
          "401 ONE-SDK-E-080",
          "401 ONE-SDK-E-078",
          "403 ONE-OUT-E-011",
          "404 ONE-OUT-E-012",
        ],
      );
    });

    await t.test(
      "a handler's own 429 fails the job at once, with its message and logs",
      async () => {
        const { status, attempts, errorMessage, history } = await run("reject");
        assert.deepEqual([status, attempts, errorMessage], ["failed", 1, "Rejected permanently."]);
        assert.equal(history[0].logs[0].message, "about to reject");
      },
    );

    await t.test("a handler's maximum log reaches the history", async () => {
      const { summary, history } = await run("noisy");
      assert.equal(summary, "said a lot");
      assert.equal(history[0].logs[199].message, "101 more lines truncated");
    });

    await t.test("any other error is retried", async () => {
      const { id } = (await post("/enqueue/flaky")).json;
      await gateway.waitForJob(id, ({ history }) => history[0]?.outcome === "error");
      await advanceClock(60);
      const { status, attempts } = await waitUntilEnded(id);
      assert.deepEqual([status, attempts], ["done", 2]);
    });

    await t.test("follow-ups get the ids that the handler was given", async () => {
      const { id, result } = await run("chain");
      const kept = await waitUntilEnded(result.kept);
      assert.deepEqual([kept.status, kept.body, kept.scheduledBy], ["done", "kept", id]);
      assert.equal((await waitUntilEnded(result.dropped)).status, "cancelled");
      assert.equal((await waitUntilEnded(result.direct)).scheduledBy, id);
    });

    await t.test("a batch keeps its order, and a debounced job its last body", async () => {
      const batch = await Promise.all((await post("/batch/echo")).json.ids.map(waitUntilEnded));
      assert.deepEqual(
        batch.map(({ body }) => body),
        [1, 2],
      );
      const { id } = (await post("/debounce/echo", 1)).json;
      assert.equal((await post("/debounce/echo", 2)).json.id, id);
      await advanceClock(61);
      assert.equal((await waitUntilEnded(id)).body, "2");
    });

    await t.test("a later job runs at its time unless it is cancelled", async () => {
      const [kept, dropped] = [(await post("/later/echo")).json, (await post("/later/echo")).json];
      assert.equal((await post(`/cancel/${dropped}`)).json, true);
      assert.equal((await api("GET", `/jobs/${kept}`)).status, "pending");
      await advanceClock(3601);
      assert.deepEqual(
        [(await waitUntilEnded(kept)).status, (await waitUntilEnded(dropped)).status],
        ["done", "cancelled"],
      );
      assert.equal((await post(`/cancel/${kept}`)).json, false);
      assert.equal((await post(`/cancel/${randomUUID()}`)).json, false);
    });

    await t.test("a schedule runs on Monday at nine, for no user", async () => {
      await advanceClock(7 * 86_400);
      const [{ id }] = (await api("GET", "/jobs?name=weekly&status=done")).jobs;
      const { at, user } = (await waitUntilEnded(id)).result;
      assert.match(new Date(at).toUTCString(), /^Mon.* 09:00:00/);
      assert.equal(user, null);
    });

    await t.test("the signal aborts at the timeout, with the clock moved", async () => {
      const { id, status, history } = await run("slow");
      assert.equal(status, "failed");
      assert.ok(history[0].durationMs > 500, "the handler was not stopped early");
      await waitUntil(async () => (await post(`/aborted/${id}`)).json);
    });

    await t.test("a service is rejected until it is approved, and then sees the app", async (t) => {
      const env = {};
      const url = await serve(t, async (request, response) => {
        const { app, user, service } = readContext(request.headers, env);
        response.end(JSON.stringify([request.url, await json(request), app, user, service?.name]));
      });
      const service = { url, methods: ["POST"], inJobs: true };
      env.ONEGATE_SIGNING_SECRET = (
        await api("PUT", "/services/mail.execute", service)
      ).signingSecret;
      assert.match((await run("mail")).errorMessage, /approv/);
      const approvedServices = [{ name: "mail.execute" }];
      await api("PUT", "/apps/probe/env/live/portals/default", { approvedServices });
      assert.deepEqual((await run("mail", "hi")).result, [
        "/send?urgent=1",
        "hi",
        "probe",
        null,
        "mail.execute",
      ]);
    });

    await t.test("the app's old secret keeps working during a rotation", async () => {
      await api("POST", "/apps/probe/env/live/secret/rotate", { overlapSeconds: 3600 });
      assert.equal((await run("echo")).status, "done");
    });
  });
}

test("a script enqueues and cancels with the app token", async (t) => {
  const { settings } = await startDevGateway(t, MANIFEST);
  Object.assign(process.env, settings);
  const options = { idempotencyKey: "once", delaySeconds: 600, portal: "default" };
  const { id, duplicate } = await enqueue("echo", 1, options);
  assert.equal(duplicate, false);
  assert.deepEqual(await enqueue("echo", 1, options), { id, duplicate: true });
  assert.equal(await scheduler.cancel(id), true);
});
