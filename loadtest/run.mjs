// The entry point: node loadtest/run.mjs <scenario> [--rounds N] [--jobs N] ...
import { readdirSync } from "node:fs";
import { basename } from "node:path";
import { parseArgs } from "node:util";
import { runComparisons } from "./lib/rounds.mjs";

/** @typedef {Record<string, number | string>} Options */

/**
 * The exports of each file in scenarios/, or of the index.mjs of each directory there.
 * @typedef {object} Scenario
 * @property {string} summary
 * @property {Options} defaults Each becomes a flag.
 * @property {(options: Options) => import("./lib/rounds.mjs").Comparison<any>[]} planComparisons
 */

/** @returns {Promise<Map<string, Scenario>>} */
async function loadScenarios() {
  const directory = new URL("scenarios/", import.meta.url);
  const scenarios = new Map();
  for (const entry of readdirSync(directory, { withFileTypes: true })) {
    const path = entry.isDirectory() ? `${entry.name}/index.mjs` : entry.name;
    if (path.endsWith(".mjs")) scenarios.set(basename(entry.name, ".mjs"), await import(new URL(path, directory).href));
  }
  return scenarios;
}

/** @param {Map<string, Scenario>} scenarios */
function formatUsage(scenarios) {
  const entries = [...scenarios].map(([name, { summary, defaults }]) => {
    const flags = Object.entries(defaults).map(([flag, value]) => `[--${flag} ${value}]`);
    return `  ${name} ${flags.join(" ")}\n      ${summary}`;
  });
  return ["usage: node loadtest/run.mjs <scenario> [--only TARGET] [flags]", "", ...entries].join("\n");
}

/**
 * @param {string[]} args
 * @param {Options} defaults
 */
function parseFlags(args, defaults) {
  /** @type {Record<string, { type: "string" }>} */
  const flags = Object.fromEntries(["only", ...Object.keys(defaults)].map((flag) => [flag, { type: "string" }]));
  const { only, ...given } = parseArgs({ args, options: flags }).values;
  const options = { ...defaults };
  for (const [flag, text = ""] of Object.entries(given)) {
    if (typeof defaults[flag] === "string") options[flag] = text;
    else if (/^[1-9]\d*$/.test(text)) options[flag] = Number(text);
    else throw new Error(`--${flag} takes a whole number above 0, not "${text}"`);
  }
  return { options, only };
}

const [name, ...args] = process.argv.slice(2);
const scenarios = await loadScenarios();
const scenario = scenarios.get(name);
if (!scenario) {
  console.error(formatUsage(scenarios));
  process.exit(name === "--help" ? 0 : 2);
}
try {
  const { options, only } = parseFlags(args, scenario.defaults);
  const misses = await runComparisons(scenario.planComparisons(options), only);
  if (misses.length > 0) throw new Error(["missed thresholds:", ...misses].join("\n  "));
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  // Exiting is the clean-up: see lib/children.mjs.
  process.exit(1);
}
