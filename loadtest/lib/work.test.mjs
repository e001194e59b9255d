import assert from "node:assert/strict";
import { test } from "node:test";
import { createBodyGenerator, planBatches } from "./work.mjs";

test("bodies differ and have exactly the requested size", () => {
  const [first, second] = Array.from({ length: 2 }, createBodyGenerator(256)).map((body) => JSON.stringify(body));
  assert.deepEqual([first.length, second.length], [256, 256]);
  assert.notEqual(first, second);
});

test("batches cover every job when neither tenants nor the batch size divide them", () => {
  const batches = planBatches(1201, 2, 500).map(({ tenant, size }) => `${tenant}:${size}`);
  assert.deepEqual(batches, ["0:500", "0:101", "1:500", "1:100"]);
});
