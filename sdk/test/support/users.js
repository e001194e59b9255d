import { randomUUID } from "node:crypto";
import { SignJWT } from "jose";

/** For a portal whose edge is to recognise the users of `signIn`. */
export const identity = { hs256Secret: randomUUID(), issuer: "tests", audience: "probe" };

export const signIn = (claims) =>
  new SignJWT({ iss: identity.issuer, aud: identity.audience, ...claims })
    .setProtectedHeader({ alg: "HS256" })
    .setExpirationTime("1y")
    .sign(Buffer.from(identity.hs256Secret));
