// A temporary Postgres on a loopback port. Every target gets the same server, and a new database for each run.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { chownSync, existsSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { createTempDirectory, findFreePorts, startChild } from "./children.mjs";
import { waitUntilReady } from "./work.mjs";

const SETTINGS = {
  fsync: "on",
  synchronous_commit: "on",
  shared_buffers: "512MB",
  max_wal_size: "4GB",
  max_connections: 300,
};
const TMPFS_MAGIC = 0x01021994;

/**
 * @typedef {object} Database
 * @property {string} url
 * @property {pg.Client} client For the load test's own queries.
 * @property {(fromClause: string) => Promise<number>} count Runs `select count(*) from ${fromClause}`.
 * @property {() => Promise<void>} drop
 */

/** @typedef {Awaited<ReturnType<typeof startPostgres>>} Postgres */

export async function startPostgres() {
  const bin = getBinDirectory();
  const account = getServerAccount();
  const directory = createTempDirectory("postgres");
  if (statfsSync(directory).type === TMPFS_MAGIC) {
    throw new Error(`${directory} is in memory, where fsync costs nothing; set TMPDIR to a directory on a disk`);
  }
  if (account) chownSync(directory, account.uid, account.gid);

  const [data, passwordFile] = [join(directory, "data"), join(directory, "password")];
  const password = randomBytes(16).toString("hex");
  writeFileSync(passwordFile, password);
  // SCRAM would add milliseconds of CPU to each pooled connection.
  const access = ["-U", "postgres", "--auth=md5", `--pwfile=${passwordFile}`];
  execFileSync(join(bin, "initdb"), ["-D", data, ...access, "--encoding=UTF8", "--no-locale"], {
    ...account,
    cwd: "/",
  });

  const [port] = await findFreePorts(1);
  const listening = { port, listen_addresses: "127.0.0.1", unix_socket_directories: "" };
  const flags = Object.entries({ ...SETTINGS, ...listening }).map(([name, value]) => `--${name}=${value}`);
  // After SIGKILL its shared memory would leak.
  const server = startChild("postgres", [join(bin, "postgres"), "-D", data, ...flags], {
    ...account,
    orphanSignal: "QUIT",
  });

  /** @param {string} database */
  const getUrl = (database) => `postgres://postgres:${password}@127.0.0.1:${port}/${database}?sslmode=disable`;
  await waitUntilReady("Postgres", async () => (await connect(getUrl("postgres"))).end());
  const admin = await connect(getUrl("postgres"));
  const [{ server_version: version }] = (await admin.query("show server_version")).rows;
  let databaseCount = 0;

  return {
    pid: server.pid,
    description: `PostgreSQL ${version}: ${Object.entries(SETTINGS)
      .map((setting) => setting.join("="))
      .join(", ")}`,
    /** @returns {Promise<Database>} */
    async createDatabase() {
      const name = `run_${++databaseCount}`;
      await admin.query(`create database ${name}`);
      // Flushes the previous run's dirty pages before this one is measured.
      await admin.query("checkpoint");
      const client = await connect(getUrl(name));
      const drop = async () => {
        await client.end();
        // A plain drop waits 5 s for closing connections. Terminating one is an uncaught error in a peer's pool.
        await admin.query(`drop database ${name}`).catch(() => admin.query(`drop database ${name} with (force)`));
      };
      /** @param {string} fromClause */
      const count = async (fromClause) => (await client.query(`select count(*)::int from ${fromClause}`)).rows[0].count;
      return { url: getUrl(name), client, count, drop };
    },
    async stop() {
      await admin.end();
      await server.stop("SIGINT");
    },
  };
}

/** @param {string} url */
export async function connect(url) {
  const client = new pg.Client(url);
  await client.connect();
  return client;
}

function getBinDirectory() {
  const directory = process.env.PG_BIN ?? execFileSync("pg_config", ["--bindir"], { encoding: "utf8" }).trim();
  if (!existsSync(join(directory, "initdb")))
    throw new Error(`no initdb in ${directory}; install PostgreSQL's server, or set PG_BIN`);
  return directory;
}

/** Postgres refuses to run as root. */
function getServerAccount() {
  if (process.getuid?.() !== 0) return undefined;
  const [uid, gid] = ["-u", "-g"].map((flag) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" })));
  return { uid, gid };
}
