// Turns the rounds' figures into a Markdown table of medians, ranges and ratios.

/**
 * @typedef {object} Figure
 * @property {string} label
 * @property {number} value
 * @property {"higher" | "lower"} [better] Without it the figure gets no ratio.
 * @property {Threshold} [threshold] Needs `better`.
 */

/**
 * Bounds on the first target's median: of its ratio to the best other, or of its own value.
 * @typedef {{ on: "ratio" | "value", required: number, goal?: number }} Threshold
 */

/** @typedef {Map<string, Figure[][]>} Results For each target, the figures of each round. The first is compared with the rest. */

/**
 * A figure whose value must not exceed `required`.
 * @type {(label: string, value: number, required: number) => Figure}
 */
export const requireAtMost = (label, value, required) => ({
  label,
  value,
  better: "lower",
  threshold: { on: "value", required },
});

/**
 * A figure whose value must reach `required`.
 * @type {(label: string, value: number, required: number) => Figure}
 */
export const requireAtLeast = (label, value, required) => ({
  ...requireAtMost(label, value, required),
  better: "higher",
});

/** @param {number[]} values */
export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

/**
 * The smallest value that at least `fraction` of the values do not exceed.
 * @param {number[]} values
 * @param {number} fraction
 */
export function percentile(values, fraction) {
  return values.toSorted((a, b) => a - b)[Math.ceil(fraction * values.length) - 1];
}

/** @param {number} value */
export function formatNumber(value) {
  return value.toLocaleString("en-US", { maximumFractionDigits: value >= 100 ? 0 : value >= 10 ? 1 : 2 });
}

/**
 * @param {number[]} values
 * @param {string} [unit]
 */
function formatRange(values, unit = "") {
  const [middle, low, high] = [median(values), Math.min(...values), Math.max(...values)].map(formatNumber);
  return low === high ? `${middle}${unit}` : `${middle}${unit} (${low} to ${high})`;
}

/**
 * Divides within each round, because a machine's speed drifts between rounds.
 * @param {number[][]} series For each target, its value in each round.
 * @param {"higher" | "lower"} better
 */
function getRatiosToBestPeer([tested, ...peers], better) {
  const [best] = peers.toSorted((a, b) => (median(a) - median(b)) * (better === "higher" ? -1 : 1));
  return tested.map((value, round) => value / best[round]);
}

/**
 * Each figure, with every target's value in each round.
 * @param {Results} results
 */
function groupByFigure(results) {
  const targets = [...results.values()];
  return targets[0][0].map((figure, index) => {
    const series = targets.map((rounds) => rounds.map((figures) => figures[index].value));
    const ratios = figure.better && series.length > 1 ? getRatiosToBestPeer(series, figure.better) : undefined;
    return { ...figure, series, ratios };
  });
}

/** @param {Results} results */
export function formatTable(results) {
  const names = [...results.keys()];
  const compared = names.length > 1;
  const baseline = names.length > 2 ? "best peer" : names[1];
  const header = ["Median (range)", ...names, ...(compared ? [`${names[0]} / ${baseline}`] : [])];
  const rows = groupByFigure(results).map(({ label, series, ratios }) => [
    label,
    ...series.map((values) => formatRange(values)),
    ...(compared ? [ratios ? formatRange(ratios, "x") : ""] : []),
  ]);
  return formatMarkdownTable(header, rows);
}

/**
 * For each figure with a threshold: its label, its measured range, and a verdict for `required` and for `goal`.
 * @param {Results} results
 */
export function getVerdicts(results) {
  return groupByFigure(results).flatMap(({ label, better, threshold, series, ratios }) => {
    const values = threshold?.on === "ratio" ? ratios : series[0];
    if (!threshold || !values) return [];
    const unit = threshold.on === "ratio" ? "x" : "";
    /** @param {number} [bound] */
    const formatVerdict = (bound) => {
      if (bound === undefined) return "";
      const met = better === "higher" ? median(values) >= bound : median(values) <= bound;
      return `${better === "higher" ? "≥" : "≤"} ${formatNumber(bound)}${unit}: ${met ? "met" : "MISSED"}`;
    };
    return [[label, formatRange(values, unit), formatVerdict(threshold.required), formatVerdict(threshold.goal)]];
  });
}

/**
 * Whether a row of `getVerdicts` misses its required bound.
 * @param {string[]} verdict
 */
export function isMiss([_label, _measured, required]) {
  return required.endsWith("MISSED");
}

/**
 * @param {string[]} header
 * @param {string[][]} rows
 */
export function formatMarkdownTable(header, rows) {
  const widths = header.map((_, column) => Math.max(...[header, ...rows].map((row) => row[column].length)));
  return [header, widths.map((width) => "-".repeat(width)), ...rows]
    .map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`)
    .join("\n");
}
