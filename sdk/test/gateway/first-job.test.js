// The steps of docs/getting-started.md.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { BINARY, resolveInRepository, sendJson, startDevGateway } from "../support/gateway.js";
import { createWorkspace } from "../support/processes.js";

test("from an empty directory to a first job", async (t) => {
  const { dir } = createWorkspace(t);
  const run = (command, ...args) => execFileSync(command, args, { cwd: dir, encoding: "utf8" });
  run(BINARY, "init", "--slug", "hello");
  const tarball = run(
    "npm",
    "pack",
    "--silent",
    "--ignore-scripts",
    resolveInRepository("sdk"),
  ).trim();
  run("npm", "install", "--offline", "--no-audit", `./${tarball}`);
  const gateway = await startDevGateway(t, join(dir, "onegate.json"));
  await gateway.startApp(process.execPath, join(dir, "app.mjs"));
  const onegate = (...args) =>
    execFileSync(BINARY, args, { cwd: gateway.dir, env: {}, encoding: "utf8" });

  assert.match(onegate("enqueue", "greet", '{"name": "Ada"}', "--wait"), /summary +Hello, Ada/);
  const { json } = await sendJson("POST", `${gateway.edge}/greet`);
  assert.equal((await gateway.waitUntilEnded(json.id)).summary, "Hello, visitor");
  onegate("clock", "advance", "2d");
  assert.match(onegate("jobs", "list", "--status", "done"), /daily-summary .* This run was due/);
});
