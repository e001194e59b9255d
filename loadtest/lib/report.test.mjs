import assert from "node:assert/strict";
import { test } from "node:test";
import { formatTable, getVerdicts, median, percentile } from "./report.mjs";

const createRounds = (better, values, threshold) =>
  values.map((value) => [{ label: "rate", value, better, threshold }]);
const getCells = (results) =>
  formatTable(new Map(Object.entries(results)))
    .split("\n")[2]
    .split("|")
    .slice(1, -1)
    .map((cell) => cell.trim());

test("the median sorts by value and averages an even count", () => {
  assert.equal(median([100, 9, 20]), 20);
  assert.equal(median([4, 1, 2, 10]), 3);
});

test("ratios are taken round by round against the best peer", () => {
  const createResults = (better) => ({
    tested: createRounds(better, [40, 90, 20]),
    slow: createRounds(better, [1, 1, 1]),
    fast: createRounds(better, [10, 30, 10]),
  });
  assert.deepEqual(getCells(createResults("higher")), ["rate", "40 (20 to 90)", "1", "10 (10 to 30)", "3x (2 to 4)"]);
  assert.equal(getCells(createResults("lower")).at(-1), "40x (20 to 90)");
});

test("a percentile is one of the values, by nearest rank", () => {
  const values = Array.from({ length: 200 }, (_, index) => 200 - index);
  assert.deepEqual([percentile(values, 0.5), percentile(values, 0.99), percentile(values, 1)], [100, 198, 200]);
});

test("required and goal each get a verdict on the median, in the figure's direction", () => {
  const getRatioVerdicts = (better, threshold) =>
    getVerdicts(
      new Map(
        Object.entries({
          tested: createRounds(better, [10, 25, 90], threshold),
          peer: createRounds(better, [10, 10, 10]),
        }),
      ),
    );
  assert.deepEqual(getRatioVerdicts("higher", { on: "ratio", required: 2, goal: 3 }), [
    ["rate", "2.5x (1 to 9)", "≥ 2x: met", "≥ 3x: MISSED"],
  ]);
  assert.deepEqual(getRatioVerdicts("lower", { on: "value", required: 20 }), [
    ["rate", "25 (10 to 90)", "≤ 20: MISSED", ""],
  ]);
});

test("a ratio's threshold gets no verdict when only one target ran", () => {
  assert.deepEqual(getVerdicts(new Map([["tested", createRounds("higher", [5], { on: "ratio", required: 2 })]])), []);
});
