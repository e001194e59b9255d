// Each runtime starts a directory's app.ts behind a gateway from devGateway.
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { resolveInRepository } from "./gateway.js";

const ON_NODE = `
  import { createServer } from "node:http";
  import { nodeListener } from "onegate-sdk/node";
  import app from "./app.ts";
  const { ONEGATE_URL, PORT } = process.env;
  createServer(nodeListener(app, { ONEGATE_URL })).listen(Number(PORT), "127.0.0.1");`;
const ON_WORKERD = `export { default } from "./app.ts";`;

function bundle(contents, directory, dir) {
  const stdin = { contents, resolveDir: resolveInRepository(`sdk/test/gateway/${directory}`) };
  const outfile = join(dir, "app.mjs");
  buildSync({ stdin, outfile, bundle: true, format: "esm", external: ["node:*"] });
}

export const runtimes = {
  Node({ dir, startApp }, directory) {
    bundle(ON_NODE, directory, dir);
    return startApp(process.execPath, "app.mjs");
  },

  // This date keeps bindings out of process.env, so the SDK has to find them in the worker's env.
  workerd({ dir, appUrl, settings, startApp }, directory) {
    bundle(ON_WORKERD, directory, dir);
    const bindings = Object.keys(settings).map(
      (name) => `(name = "${name}", fromEnvironment = "${name}")`,
    );
    const config = `
      using Workerd = import "/workerd/workerd.capnp";
      const config :Workerd.Config = (
        services = [
          (name = "app", worker = (
            modules = [(name = "app.mjs", esModule = embed "app.mjs")],
            compatibilityDate = "2024-09-23",
            compatibilityFlags = ["nodejs_compat"],
            bindings = [${bindings}])),
          (name = "internet", network = (allow = ["local"]))],
        sockets = [(name = "http", address = "${new URL(appUrl).host}", http = (), service = "app")]);`;
    writeFileSync(join(dir, "config.capnp"), config);
    const binary = createRequire(import.meta.url)("workerd").default;
    return startApp(binary, "serve", "config.capnp");
  },
};
