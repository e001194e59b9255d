// What a scenario needs from a job system.

/**
 * @typedef {object} Target
 * @property {string} name
 * @property {() => string} describe Its version, and every setting that is not the default.
 * @property {(options: TargetOptions) => Promise<Queue>} open A queue that accepts jobs, and delivers none until `release`.
 */

/**
 * @typedef {object} TargetOptions
 * @property {import("../lib/postgres.mjs").Database} database Empty.
 * @property {string} sinkUrl
 * @property {number} [installations] A system without tenants ignores it.
 * @property {Profile} [profile] What a peer is tuned for; throughput by default. onegate has one configuration for both.
 */

/** @typedef {"throughput" | "latency"} Profile */

/**
 * @typedef {object} Queue
 * @property {number} tenants The number of tenants to spread jobs over.
 * @property {number[]} pids The processes that deliver.
 * @property {string} liveTable Holds a row for each job that has not finished.
 * @property {string} unfinished The condition that selects those rows.
 * @property {(job: { body: object }) => Promise<unknown>} enqueue
 * @property {(seconds: number) => Promise<import("../lib/wrk.mjs").Burst>} enqueueSingleJobs One job a call, from 64 callers in a closed loop.
 * @property {(tenant: number, jobs: { body: object }[]) => Promise<unknown>} enqueueBatch
 * @property {() => Promise<unknown>} release
 * @property {() => Promise<number>} [countDone] For a system that keeps its finished jobs.
 * @property {() => Promise<unknown>} close
 */

export {};
