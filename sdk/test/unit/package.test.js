import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

test("the packed package installs alone in an empty directory and runs a job", (t) => {
  const cwd = mkdtempSync(join(tmpdir(), "onegate-pack-"));
  t.after(() => rmSync(cwd, { recursive: true }));
  const run = (command, ...args) => execFileSync(command, args, { cwd, encoding: "utf8" }).trim();
  const sdk = fileURLToPath(new URL("../..", import.meta.url));
  // Without scripts: building again would rewrite dist under the other tests.
  const tarball = run("npm", "pack", "--silent", "--ignore-scripts", sdk);
  writeFileSync(join(cwd, "package.json"), "{}");
  run("npm", "install", "--offline", "--no-audit", `./${tarball}`);
  const program = `
    import { defineJobs } from "onegate-sdk";
    import { nodeListener } from "onegate-sdk/node";
    import { runJob } from "onegate-sdk/testing";
    const jobs = defineJobs({ queues: { greet: () => ({ summary: typeof nodeListener }) } });
    console.log((await runJob(jobs, { queue: "greet" })).summary);`;
  assert.equal(run(process.execPath, "--input-type=module", "--eval", program), "function");
});
