// Requests as the gateway sends them, signed by the Standard Webhooks library.
import { createHmac, randomBytes, randomUUID } from "node:crypto";
import { Webhook } from "standardwebhooks";

export const generateSecret = () => `whsec_${randomBytes(32).toString("base64")}`;
export const SECRET = generateSecret();
export const env = { ONEGATE_SIGNING_SECRET: SECRET };

const tenant = { app: "crm", environment: "live", portal: randomUUID(), portalKey: "acme" };

export function signContextHeaders(claims = {}, secret = SECRET) {
  const all = {
    mode: "user",
    ...tenant,
    user: { sub: "u1" },
    permissions: [],
    acting: false,
    job: null,
    exp: Math.floor(Date.now() / 1000) + 900,
    ...claims,
  };
  const token = `${Buffer.from(JSON.stringify(all)).toString("base64url")}.bWFj`;
  const hmac = createHmac("sha256", Buffer.from(secret.slice(6), "base64"));
  const signature = hmac.update(`context.${token}`).digest("base64");
  return { "x-one-context": token, "x-one-context-signature": `v1,${signature}` };
}

/** The path and the `fetch` options of a job request. */
export function signJobRequest({
  secrets = [SECRET],
  at = new Date(),
  rawBody = "null",
  ...fields
} = {}) {
  const job = {
    id: randomUUID(),
    kind: "queue",
    name: "work",
    attempt: 1,
    trigger: "enqueue",
    triggeredBy: null,
    scheduledTime: at,
    startedAt: at,
    deadline: new Date(at.getTime() + 600_000),
    ...tenant,
    user: null,
    ...fields,
  };
  const { id, kind, name, user } = job;
  const body = `${JSON.stringify(job).slice(0, -1)},"body":${rawBody}}`;
  const headers = {
    "content-type": "application/json",
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(at / 1000)),
    "webhook-signature": secrets.map((secret) => new Webhook(secret).sign(id, at, body)).join(" "),
    ...signContextHeaders({ mode: "job", user, job: { id, kind, name } }),
  };
  return { id, path: `/__one/jobs/${kind}/${name}`, method: "POST", headers, body };
}

export const toRequest = ({ path, ...init }) => new Request(`http://app.test${path}`, init);
