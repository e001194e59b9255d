import { ErrorCode, OneError } from "../errors.js";
import { checkQueueName } from "../new-job.js";
import type { Handlers, Jobs, RegisteredEnv } from "../types.js";

/** Wider than a queue's name: a `scheduledJobs` id may start with a digit and have 50 characters. */
const SCHEDULE_NAME = /^[a-z0-9-]{2,50}$/;

/** Handlers by the names that the manifest gives its schedules and queues. */
export function defineJobs<
  Env = RegisteredEnv,
  Queues extends Handlers<Env> = Handlers<Env>,
>(handlers: { schedules?: Handlers<Env>; queues?: Queues & Handlers<Env> }): Jobs<Env, Queues> {
  const { schedules = {}, queues = {} as Queues } = handlers;
  for (const name of Object.keys(queues)) checkQueueName(name);
  for (const name of Object.keys(schedules)) {
    if (SCHEDULE_NAME.test(name)) continue;
    const advice = "Use the name in the manifest: lower-case letters, digits and hyphens.";
    throw new OneError(400, ErrorCode.badName, `"${name}" is not a schedule name. ${advice}`);
  }
  return { schedules, queues };
}
