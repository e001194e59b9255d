import { onegate } from "../../targets/onegate.mjs";
import { backlogCases } from "./backlogs.mjs";
import { runCase } from "./case.mjs";
import { connectionCases } from "./connections.mjs";
import { followUpCases } from "./follow-ups.mjs";
import { hangingCases } from "./hanging.mjs";
import { lockCases } from "./locks.mjs";
import { payloadCases } from "./payloads.mjs";
import { removalCases } from "./removals.mjs";
import { stallCases } from "./stalls.mjs";

/** @import { Comparison } from "../../lib/rounds.mjs" */

const CASES = {
  ...lockCases,
  ...followUpCases,
  ...stallCases,
  ...payloadCases,
  ...hangingCases,
  ...connectionCases,
  ...backlogCases,
  ...removalCases,
};

export const summary =
  "A neighbour app's latency and the gateway's memory beside a noisy tenant. A miss fails the run.";
export const defaults = { rounds: 1, cases: Object.keys(CASES).join(",") };

/** @type {(options: typeof defaults) => Comparison<{ name: string }>[]} */
export const planComparisons = ({ rounds, cases }) =>
  cases.split(",").map((name) => {
    if (!Object.hasOwn(CASES, name))
      throw new Error(`unknown case "${name}"; --cases takes some of: ${defaults.cases}`);
    return {
      title: name,
      targets: [{ name: onegate.name }],
      rounds,
      failsOnMiss: true,
      runOnce(_target, database) {
        console.error(`${name}: ${CASES[name].description}`);
        return runCase(CASES[name], database);
      },
    };
  });
