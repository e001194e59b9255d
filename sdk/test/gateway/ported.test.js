import assert from "node:assert/strict";
import { test } from "node:test";
import { sendJson, startDevGateway } from "../support/gateway.js";
import { runtimes } from "../support/runtimes.js";
import { identity, signIn } from "../support/users.js";

for (const [runtime, startApp] of Object.entries(runtimes)) {
  test(`an app written for a hosted platform runs on ${runtime} once wrapped in oneApp`, async (t) => {
    const gateway = await startDevGateway(t, "sdk/test/gateway/ported/onegate.json");
    await startApp(gateway, "ported");
    await gateway.api("PUT", "/portals/default", { identity });
    const user = await signIn({ sub: "u1" });
    const order = (token, body) => sendJson("POST", `${gateway.edge}/invoices`, token, body);

    assert.equal((await order(null, { order: 7 })).status, 401);
    const { id } = await gateway.waitUntilEnded((await order(user, { order: 7 })).json.id);
    const { status, attempts } = await gateway.waitUntilEnded((await order(user, {})).json.id);
    assert.deepEqual([status, attempts], ["failed", 1]);

    await gateway.advanceClock(7 * 86_400);
    const [invoice, [, closedAt]] = (await sendJson("GET", `${gateway.edge}/rows`)).json;
    assert.deepEqual(invoice, [id, 7, "u1"]);
    assert.match(new Date(closedAt).toUTCString(), /^Fri.* 15:00:00/);
  });
}
