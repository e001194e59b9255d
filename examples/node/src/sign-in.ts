// A stub identity provider for local development: makes the portal trust a key, and prints
// a user's token that is signed with it.
import { createHmac } from "node:crypto";
import { SignJWT } from "jose";

const { ONEGATE_URL, ONEGATE_TOKEN = "" } = process.env;
const identity = {
  hs256Secret: createHmac("sha256", ONEGATE_TOKEN).update("sign-in").digest("hex"),
  issuer: "newsroom-sign-in",
  audience: "newsroom",
};

const response = await fetch(`${ONEGATE_URL}/api/v1/portals/default`, {
  method: "PUT",
  headers: { authorization: `Bearer ${ONEGATE_TOKEN}`, "content-type": "application/json" },
  body: JSON.stringify({ identity }),
});
if (!response.ok) throw new Error(`The gateway rejected the identity: ${await response.text()}`);

const token = new SignJWT({
  sub: process.argv[2] ?? "u1",
  iss: identity.issuer,
  aud: identity.audience,
})
  .setProtectedHeader({ alg: "HS256" })
  .setExpirationTime("1d");
console.log(await token.sign(Buffer.from(identity.hs256Secret)));
