import assert from "node:assert/strict";
import { test } from "node:test";
import { hasPermission, oneApp, readContext, requireUser } from "onegate-sdk";
import { env, generateSecret, signContextHeaders, toRequest } from "../support/requests.js";

test("signed claims are read from Headers and from Node's headers", () => {
  const headers = signContextHeaders({ user: { sub: "ayşe" }, permissions: ["reports.write"] });
  for (const context of [readContext(headers, env), readContext(new Headers(headers), env)]) {
    assert.deepEqual([context.verified, context.portalKey], [true, "acme"]);
    assert.equal(requireUser(context).sub, "ayşe");
    assert.ok(hasPermission(context, "reports.write"));
    assert.ok(!hasPermission(context, "reports"));
  }
});

const unverified = {
  "plain headers": [{ "x-one-auth": "user", "x-one-user": "admin" }, /no X-One-Context/],
  "another secret": [signContextHeaders({}, generateSecret()), /wrong signature/],
  "no signature": [{ "x-one-context": signContextHeaders()["x-one-context"] }, /wrong signature/],
  "changed claims": [
    {
      ...signContextHeaders(),
      "x-one-context": signContextHeaders({ acting: true })["x-one-context"],
    },
    /wrong signature/,
  ],
  "an expired token": [signContextHeaders({ exp: Math.floor(Date.now() / 1000) - 2 }), /expired/],
};
for (const [fault, [headers, message]] of Object.entries(unverified)) {
  test(`a request with ${fault} is anonymous, and requireUser says why`, () => {
    const context = readContext(headers, env);
    assert.deepEqual([context.verified, context.user, context.portalKey], [false, null, null]);
    assert.throws(() => requireUser(context), { status: 401, code: "ONE-SDK-E-080", message });
  });
}

test("oneApp gives readContext the env, and responds to a OneError with its status", async () => {
  const app = oneApp({
    fetch: (request) => Response.json(requireUser(readContext(request.headers))),
  });
  const get = (claims) =>
    app.fetch(toRequest({ path: "/", headers: signContextHeaders(claims) }), env);
  assert.deepEqual(await (await get({})).json(), { sub: "u1" });
  const rejected = await get({ mode: "anonymous", user: null });
  assert.deepEqual([rejected.status, (await rejected.json()).code], [401, "ONE-SDK-E-080"]);
});

test("oneApp keeps other errors and the app's other handlers as they are", async () => {
  const scheduled = () => {};
  const app = oneApp({ scheduled, fetch: () => Promise.reject(new RangeError()) });
  await assert.rejects(app.fetch(toRequest({ path: "/" }), env), RangeError);
  assert.equal(app.scheduled, scheduled);
});
