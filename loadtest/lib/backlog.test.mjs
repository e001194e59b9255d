import assert from "node:assert/strict";
import { test } from "node:test";
import { checkAccepted } from "./backlog.mjs";

test("abandoned calls may have left jobs, but no accepted job may be missing", () => {
  const calls = { succeeded: 100, abandoned: 4 };
  checkAccepted(100, calls);
  checkAccepted(104, calls);
  assert.throws(() => checkAccepted(99, calls), /100 jobs accepted, but 99 found/);
  assert.throws(() => checkAccepted(105, calls), /105 found/);
});
