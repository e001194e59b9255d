import { ErrorCode, OneError } from "./errors.js";

type Setting =
  "ONEGATE_URL" | "ONEGATE_APP_TOKEN" | "ONEGATE_SIGNING_SECRET" | "ONEGATE_ALLOW_UNSIGNED";

/** From the app's `env` (a worker's bindings), else from the process's environment. */
export function getSetting(env: unknown, name: Setting): string | undefined {
  const bound = (env as Partial<Record<Setting, unknown>> | null | undefined)?.[name];
  return String(bound ?? globalThis.process?.env[name] ?? "").trim() || undefined;
}

export function requireSetting(env: unknown, name: Setting): string {
  const value = getSetting(env, name);
  if (value !== undefined) return value;
  throw new OneError(
    500,
    ErrorCode.badSetting,
    `${name} is not set. Put it in the app's environment; \`onegate dev\` keeps it in ` +
      ".onegate/dev.env. A worker's bindings are seen only inside oneApp().",
  );
}
