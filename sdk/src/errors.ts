/** The SDK's own error codes. The gateway's start with `ONE-OUT-E-`. */
export const ErrorCode = {
  badName: "ONE-SDK-E-070",
  notJson: "ONE-SDK-E-071",
  tooLarge: "ONE-SDK-E-072",
  badDelay: "ONE-SDK-E-073",
  notEnqueued: "ONE-SDK-E-074",
  noHandler: "ONE-SDK-E-075",
  malformedJob: "ONE-SDK-E-076",
  badSetting: "ONE-SDK-E-077",
  unverified: "ONE-SDK-E-078",
  bodyConsumed: "ONE-SDK-E-079",
  noUser: "ONE-SDK-E-080",
  badArgument: "ONE-SDK-E-081",
  serviceFailed: "ONE-SDK-E-082",
  handlerFailed: "ONE-SDK-E-083",
} as const;

/** Thrown from a handler with a 4xx status, it fails the job permanently. Any other error is retried. */
export class OneError extends Error {
  override name = "OneError";

  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** A 4xx that may succeed on a retry, so it never fails a job permanently. */
export class TransientError extends OneError {}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
