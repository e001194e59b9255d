// A stub of the platform: it gives the worker a DB binding, and shows what was written to it.
import type { OneApp } from "onegate-sdk";
import worker, { type Env } from "./worker.js";

const rows: unknown[][] = [];
const DB: Env["DB"] = {
  prepare: () => ({ bind: (...values) => ({ run: async () => rows.push(values) }) }),
};

export default {
  fetch: (request, env, execution) =>
    new URL(request.url).pathname === "/rows"
      ? Response.json(rows)
      : worker.fetch(request, { ...env, DB }, execution),
} satisfies OneApp<object>;
