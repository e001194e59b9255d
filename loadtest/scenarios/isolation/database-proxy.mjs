// A TCP proxy in front of Postgres that can stop forwarding without closing a connection.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream/promises";

/** @typedef {Awaited<ReturnType<typeof startDatabaseProxy>>} DatabaseProxy */

/** @param {string} databaseUrl */
export async function startDatabaseProxy(databaseUrl) {
  const url = new URL(databaseUrl);
  const upstreamAddress = { host: url.hostname, port: Number(url.port), noDelay: true };
  let resumed = Promise.resolve();

  /** @param {AsyncIterable<Buffer>} chunks */
  async function* forwardChunks(chunks) {
    for await (const chunk of chunks) {
      await resumed;
      yield chunk;
    }
  }

  const server = createServer({ noDelay: true }, async (client) => {
    const upstream = connect(upstreamAddress);
    await Promise.allSettled([pipeline(client, forwardChunks, upstream), pipeline(upstream, forwardChunks, client)]);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  url.port = String(/** @type {import("node:net").AddressInfo} */ (server.address()).port);
  return {
    url: url.href,
    /** Stops forwarding, and returns the function that resumes it. */
    stall() {
      /** @type {PromiseWithResolvers<void>} */
      const { promise, resolve } = Promise.withResolvers();
      resumed = promise;
      return resolve;
    },
    [Symbol.dispose]: () => void server.close(),
  };
}
