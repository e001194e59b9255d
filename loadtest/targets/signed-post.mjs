// A peer's job handler: the Standard Webhooks request that onegate would send, less its envelope and identity.
import { createHmac, randomBytes } from "node:crypto";
import { Pool } from "undici";

const CONNECTIONS = 64;

/**
 * @param {string} sinkUrl
 * @returns {(id: string, payload: unknown) => Promise<void>}
 */
export function createSignedPoster(sinkUrl) {
  const pool = new Pool(sinkUrl, { connections: CONNECTIONS });
  const secret = randomBytes(32);
  return async (id, payload) => {
    const body = JSON.stringify(payload);
    const timestamp = Math.floor(Date.now() / 1000).toString();
    const mac = createHmac("sha256", secret).update(`${id}.${timestamp}.${body}`).digest("base64");
    const headers = {
      "content-type": "application/json",
      "webhook-id": id,
      "webhook-timestamp": timestamp,
      "webhook-signature": `v1,${mac}`,
    };
    const response = await pool.request({ method: "POST", path: "/__one/jobs/queue/deliver", headers, body });
    await response.body.dump();
    if (response.statusCode !== 200) throw new Error(`the sink responded ${response.statusCode}`);
  };
}
