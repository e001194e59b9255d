// node:crypto, not Web Crypto: readContext has to verify without awaiting.
import { Buffer } from "node:buffer";
import { createHmac, timingSafeEqual } from "node:crypto";
import { ErrorCode, OneError } from "./errors.js";
import { requireSetting } from "./settings.js";

const MIN_KEY_BYTES = 16;

/** Whether one of the space-separated `v1,<base64>` signatures covers the joined `message`. */
export function isSigned(
  env: unknown,
  signatures: string,
  ...message: (string | Uint8Array)[]
): boolean {
  const hmac = createHmac("sha256", getSigningKey(env));
  for (const part of message) hmac.update(part);
  const expected = Buffer.from(`v1,${hmac.digest("base64")}`);
  return signatures.split(" ").some((signature) => {
    const given = Buffer.from(signature);
    return given.length === expected.length && timingSafeEqual(given, expected);
  });
}

function getSigningKey(env: unknown): Buffer {
  const secret = requireSetting(env, "ONEGATE_SIGNING_SECRET");
  const key = Buffer.from(secret.slice("whsec_".length), "base64");
  // A placeholder such as "whsec_..." decodes to an empty key, with which anyone could sign.
  if (secret.startsWith("whsec_") && key.length >= MIN_KEY_BYTES) return key;
  throw new OneError(
    500,
    ErrorCode.badSetting,
    "ONEGATE_SIGNING_SECRET is not a signing secret. Use the whole whsec_ value that the first " +
      "deploy or the last rotation returned.",
  );
}
