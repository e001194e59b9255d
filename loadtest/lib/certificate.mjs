// A temporary self-signed certificate for 127.0.0.1.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { createTempDirectory } from "./children.mjs";

/** @typedef {{ certFile: string, keyFile: string }} Certificate */

const OPENSSL_ARGS = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=loadtest
  -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE`;

/** @returns {Certificate} */
export function createCertificate() {
  const directory = createTempDirectory("tls");
  const [certFile, keyFile] = [join(directory, "cert.pem"), join(directory, "key.pem")];
  execFileSync("openssl", [...OPENSSL_ARGS.split(/\s+/), "-out", certFile, "-keyout", keyFile], { stdio: "pipe" });
  return { certFile, keyFile };
}
