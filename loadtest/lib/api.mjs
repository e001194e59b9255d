// A client of the gateway's public API.
import { Pool } from "undici";

/** @typedef {"GET" | "POST" | "PUT" | "PATCH" | "DELETE"} Method */
/** @typedef {{ token?: string, portal?: string, signal?: AbortSignal }} CallOptions */

export class Api {
  #pool;
  #token;

  /**
   * @param {string} origin
   * @param {string} token The default for calls without `options.token`.
   * @param {Buffer} [ca] The certificate to trust.
   */
  constructor(origin, token, ca) {
    this.#pool = new Pool(origin, { headersTimeout: 60_000, bodyTimeout: 60_000, connect: { ca } });
    this.#token = token;
  }

  /**
   * Calls a route under /api/v1 and returns its JSON. Throws unless the status is 2xx.
   * @param {Method} method
   * @param {string} route
   * @param {unknown} [body]
   * @param {CallOptions} [options]
   * @returns {Promise<any>}
   */
  async call(method, route, body, options) {
    const text = await readSuccessBody(`${method} ${route}`, await this.sendRequest(method, route, body, options));
    return text === "" ? undefined : JSON.parse(text);
  }

  /**
   * Returns the response of a route under /api/v1, with any status and an unread body.
   * @param {Method} method
   * @param {string} route
   * @param {unknown} [body] A Buffer is sent as it is, and any other value as JSON.
   * @param {CallOptions} [options]
   */
  sendRequest(method, route, body, { token = this.#token, portal, signal } = {}) {
    const headers = {
      authorization: `Bearer ${token}`,
      "content-type": "application/json",
      "x-one-portal-key": portal,
    };
    const payload = Buffer.isBuffer(body) ? body : JSON.stringify(body);
    return this.#pool.request({ method, path: `/api/v1${route}`, headers, body: payload, signal });
  }

  /**
   * Throws unless /readyz responds 200.
   * @param {AbortSignal} [signal]
   */
  async checkReady(signal) {
    await readSuccessBody("GET /readyz", await this.#pool.request({ method: "GET", path: "/readyz", signal }));
  }

  /** Aborts the calls in flight. */
  close() {
    return this.#pool.destroy();
  }
}

/**
 * @param {string} requestLine For the error message.
 * @param {import("undici").Dispatcher.ResponseData<unknown>} response
 */
export async function readSuccessBody(requestLine, { statusCode, body }) {
  const text = await body.text();
  if (statusCode >= 300) throw new Error(`${requestLine} responded ${statusCode}: ${text}`);
  return text;
}
