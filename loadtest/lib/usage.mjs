// Time, CPU and memory of a piece of work, from Linux's /proc.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";

const TICKS_PER_SECOND = 100;
const RESET_PEAK_RSS = "5";

/**
 * @template [T=unknown]
 * @typedef {object} Usage
 * @property {T} result The return value of `work`.
 * @property {number} seconds
 * @property {Record<string, number>} cpuSeconds For each group, `driver` (this process and wrk) and `other` (the rest of the machine).
 * @property {Record<string, number>} peakMebibytes For each group.
 */

/**
 * Measures `work`. A group is the processes given for it and all their descendants.
 * @template T
 * @param {Record<string, number[]>} groups
 * @param {() => Promise<T>} work
 * @returns {Promise<Usage<T>>}
 */
export async function measureUsage(groups, work) {
  for (const pid of Object.values(groups).flat().flatMap(listProcessTree)) {
    ignoreMissingProcess(() => writeFileSync(`/proc/${pid}/clear_refs`, RESET_PEAK_RSS));
  }
  const before = readCpuByGroup(groups);
  const start = performance.now();
  const result = await work();
  const seconds = (performance.now() - start) / 1000;
  return {
    result,
    seconds,
    cpuSeconds: mapValues(readCpuByGroup(groups), (after, name) => Math.max(0, after - before[name])),
    peakMebibytes: mapValues(groups, (roots) => readPeakMebibytes(roots.flatMap(listProcessTree))),
  };
}

/**
 * Returns each group's CPU time divided by `count`.
 * @param {Usage} usage
 * @param {number} count
 * @param {string} [unit] The unit of `count`.
 * @returns {import("./report.mjs").Figure[]}
 */
export function getCpuFigures({ cpuSeconds }, count, unit = "job") {
  return Object.entries(cpuSeconds).map(([group, seconds]) => ({
    label: `CPU µs a ${unit}: ${group}`,
    value: (seconds * 1e6) / count,
  }));
}

/**
 * @param {Record<string, number[]>} groups
 * @returns {Record<string, number>}
 */
function readCpuByGroup(groups) {
  const known = {
    ...mapValues(groups, (roots) => sum(roots.flatMap(listProcessTree).map(readProcessCpu))),
    driver: readProcessCpu(process.pid),
  };
  return { ...known, other: readMachineCpu() - sum(Object.values(known)) };
}

/**
 * Includes its children that have exited, such as Postgres's backends.
 * @param {number} pid
 */
function readProcessCpu(pid) {
  const stat = readProc(`${pid}/stat`);
  const fieldsAfterName = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return sum(fieldsAfterName.slice(11, 15).map(Number)) / TICKS_PER_SECOND;
}

/** Counts time stolen by the hypervisor as used, since it disturbs a run just as much. */
function readMachineCpu() {
  const [user, nice, system, _idle, _iowait, irq, softirq, steal] = readProc("stat")
    .split(/\s+/)
    .slice(1, 9)
    .map(Number);
  return (user + nice + system + irq + softirq + steal) / TICKS_PER_SECOND;
}

/**
 * The sum of each process's peak resident memory, with shared memory counted once.
 * @param {number[]} pids
 */
export function readPeakMebibytes(pids) {
  const statuses = pids.map((pid) => readProc(`${pid}/status`));
  /** @param {string} field */
  const readKilobytes = (field) => statuses.map((status) => Number(status.match(`${field}:\\s+(\\d+)`)?.[1] ?? 0));
  const shared = readKilobytes("RssShmem");
  return (sum(readKilobytes("VmHWM")) - sum(shared) + Math.max(0, ...shared)) / 1024;
}

/**
 * @param {number} pid
 * @returns {number[]}
 */
function listProcessTree(pid) {
  const threads = ignoreMissingProcess(() => readdirSync(`/proc/${pid}/task`)) ?? [];
  const children = threads.flatMap((thread) => readProc(`${pid}/task/${thread}/children`).split(" ").filter(Boolean));
  return [pid, ...children.map(Number).flatMap(listProcessTree)];
}

/** @param {string} path */
function readProc(path) {
  return ignoreMissingProcess(() => readFileSync(`/proc/${path}`, "utf8")) ?? "";
}

/**
 * A process may exit between being listed and being read.
 * @template T
 * @param {() => T} access
 */
function ignoreMissingProcess(access) {
  try {
    return access();
  } catch (error) {
    const { code } = /** @type {NodeJS.ErrnoException} */ (error);
    if (code === "ENOENT" || code === "ESRCH") return undefined;
    throw error;
  }
}

/** @param {number[]} values */
export function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/**
 * @template T
 * @param {Record<string, T>} record
 * @param {(value: T, name: string) => number} transform
 */
function mapValues(record, transform) {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, transform(value, name)]));
}
