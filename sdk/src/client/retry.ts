import { ErrorCode, type OneError } from "../errors.js";
import { connect, type Target, toResponseError, toUnreachableError } from "./connection.js";

/** Long enough to outlast a gateway's restart, short enough for a user who is waiting. */
const RETRY_DELAYS_MS = [100, 400, 1500];
const MAX_RETRY_AFTER_MS = 2000;
const ATTEMPT_TIMEOUT_MS = 5000;

/** POSTs an idempotent call, retrying when the gateway is unavailable or busy. */
export async function postWithRetry<Reply>(
  path: string,
  body: string | null,
  target: Target,
): Promise<Reply> {
  const send = connect(ErrorCode.notEnqueued, target);
  const headers = { "content-type": "application/json" };
  for (let attempt = 0; ; attempt++) {
    let failure: OneError;
    let retryAfterMs = 0;
    try {
      const signal = AbortSignal.timeout(ATTEMPT_TIMEOUT_MS);
      const response = await send(path, { method: "POST", headers, body, signal });
      if (response.ok) return (await response.json()) as Reply;
      retryAfterMs = Number(response.headers.get("retry-after")) * 1000 || 0;
      failure = await toResponseError(response, ErrorCode.notEnqueued);
    } catch (cause) {
      failure = toUnreachableError(ErrorCode.notEnqueued, cause);
    }
    const delayMs = RETRY_DELAYS_MS[attempt];
    const isRetryable = failure.status >= 500 || failure.status === 408 || failure.status === 429;
    if (!isRetryable || delayMs === undefined || retryAfterMs > MAX_RETRY_AFTER_MS) throw failure;
    const jitteredMs = Math.max(delayMs, retryAfterMs) * (1 + Math.random() / 4);
    await new Promise((resolve) => setTimeout(resolve, jitteredMs));
  }
}
