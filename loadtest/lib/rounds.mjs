// Runs targets in interleaved rounds on one Postgres, and prints the comparison.
import { availableParallelism, cpus, totalmem } from "node:os";
import { startPostgres } from "./postgres.mjs";
import { formatMarkdownTable, formatNumber, formatTable, getVerdicts, isMiss } from "./report.mjs";

/** @import { Database, Postgres } from "./postgres.mjs" */
/** @import { Figure, Results } from "./report.mjs" */

/** @typedef {{ name: string, describe?: () => string }} NamedTarget */

/**
 * @template {NamedTarget} C
 * @typedef {object} Comparison
 * @property {string} title
 * @property {C[]} targets The one under test first: onegate before its peers, a hard case before its control.
 * @property {number} rounds
 * @property {boolean} [failsOnMiss] Whether a missed `required` threshold fails the run.
 * @property {(target: C, database: Database, postgres: Postgres) => Promise<Figure[]>} runOnce
 */

/**
 * Progress goes to standard error and the results to standard output.
 * @param {Comparison<NamedTarget>[]} comparisons
 * @param {string} [only] The one target to run.
 * @returns {Promise<string[]>} The missed thresholds of the comparisons that set `failsOnMiss`.
 */
export async function runComparisons(comparisons, only) {
  /** @param {NamedTarget[]} targets */
  const selectTargets = (targets) => targets.filter(({ name }) => only === undefined || name === only);
  const allTargets = comparisons.flatMap(({ targets }) => targets);
  if (selectTargets(allTargets).length === 0) {
    const names = new Set(allTargets.map(({ name }) => name));
    throw new Error(`--only takes one of: ${[...names].join(", ")}`);
  }
  const descriptions = selectTargets(allTargets).flatMap((target) => target.describe?.() ?? []);
  const postgres = await startPostgres();
  const verdicts = [];
  const misses = [];
  for (const { title, rounds, targets, runOnce, failsOnMiss } of comparisons) {
    if (selectTargets(targets).length === 0) continue;
    const results = await runRounds({ title, rounds, targets: selectTargets(targets), runOnce }, postgres);
    console.log(`\n${title}; rounds: ${rounds}\n\n${formatTable(results)}\n`);
    // The thresholds apply only to the first target, which --only may have excluded.
    if (!results.has(targets[0].name)) continue;
    const rows = getVerdicts(results);
    verdicts.push(...rows.map((row) => [title, ...row]));
    if (failsOnMiss) misses.push(...rows.filter(isMiss).map((row) => [title, ...row.slice(0, 3)].join(" | ")));
  }
  await postgres.stop();

  if (verdicts.length > 0)
    console.log(`${formatMarkdownTable(["Work", "Figure", "Median (range)", "Required", "Goal"], verdicts)}\n`);
  for (const line of new Set([describeMachine(), postgres.description, ...descriptions])) console.log(`- ${line}`);
  return misses;
}

/**
 * @param {Comparison<NamedTarget>} comparison
 * @param {Postgres} postgres
 */
async function runRounds({ targets, rounds, runOnce }, postgres) {
  /** @type {Results} */
  const results = new Map(targets.map(({ name }) => [name, []]));
  for (let round = 1; round <= rounds; round++) {
    // Alternating the order keeps a steady drift from biasing one target.
    for (const target of round % 2 === 1 ? targets : targets.toReversed()) {
      const database = await postgres.createDatabase();
      const figures = await runOnce(target, database, postgres);
      await database.drop();
      results.get(target.name)?.push(figures);
      console.error(`round ${round}, ${target.name}: ${figures[0].label}: ${formatNumber(figures[0].value)}`);
    }
  }
  return results;
}

function describeMachine() {
  return `${availableParallelism()} cores (${cpus()[0].model}), ${Math.round(totalmem() / 2 ** 30)} GiB, shared by all processes`;
}
