import { deriveFollowUpId } from "./job/effects.js";
import { createLocalJob, type Route } from "./job/receive.js";
import type { LogLine } from "./job/report.js";
import { runAttempt } from "./job/run.js";
import type { RawJson } from "./json.js";
import { serializeBody } from "./json.js";
import type { Scope } from "./scope.js";
import type { BodyOf, Handlers, Job, JobKeys, Jobs } from "./types.js";

type Service = (request: Request) => Response | Promise<Response>;

type Target<Queues> =
  | { schedule: string; body?: unknown }
  | {
      [Name in keyof Queues]: { queue: Name; body?: BodyOf<Queues[Name]> | RawJson };
    }[keyof Queues];

export type TestJob<Env, Queues> = Target<Queues> &
  Partial<Omit<Job, "kind" | "name" | "body" | "rawBody">> & {
    env?: Env;
    /** Handlers for `BackendClient` calls, by the service's name. */
    services?: Record<string, Service>;
  };

export interface EnqueuedJob extends JobKeys {
  id: string;
  queue: string;
  body: unknown;
  delaySeconds?: number;
  /** Epoch milliseconds. */
  runAt?: number;
}

interface Changes {
  enqueued: EnqueuedJob[];
  cancelled: string[];
}

/** `enqueued` and `cancelled` list direct calls, then those of `ctx.scheduler` if the job is done. */
export interface TestResult extends Changes {
  /** What the gateway would do: finish the job, fail it permanently, or retry it. */
  outcome: "done" | "failed" | "retry";
  status: number;
  summary: string | undefined;
  data: unknown;
  logs: LogLine[];
  /** What the handler threw. */
  error: unknown;
}

/** Runs one handler as a job request would, with no gateway, secret or network. */
export async function runJob<Env, Queues extends Handlers<Env>>(
  jobs: Jobs<Env, Queues>,
  test: TestJob<NoInfer<Env>, NoInfer<Queues>>,
): Promise<TestResult> {
  const { env = {}, services = {}, body, queue, schedule, ...fields } = test as AnyTestJob;
  const route: Route =
    queue === undefined
      ? { kind: "schedule", name: String(schedule) }
      : { kind: "queue", name: queue };
  const rawBody = serializeBody(body);
  const job = { ...createLocalJob(route, {}), ...fields, body: JSON.parse(rawBody), rawBody };
  const changes: Changes = { enqueued: [], cancelled: [] };
  const scope = { env: env as Env, headers: {}, fakeGateway: createFakeGateway(changes, services) };

  const { response, error } = await runAttempt(jobs, job, scope);
  const { status } = response;
  const { summary, data, logs, enqueue = [], cancel = [] } = JSON.parse(response.body);
  const followUps = (enqueue as EnqueuedJob[]).map((item, index) => ({
    ...item,
    id: deriveFollowUpId(job.id, index),
  }));
  return {
    outcome: status === 200 ? "done" : status === 500 ? "retry" : "failed",
    status,
    summary,
    data,
    logs,
    error,
    enqueued: [...changes.enqueued, ...followUps],
    cancelled: [...changes.cancelled, ...cancel],
  };
}

type AnyTestJob = TestJob<unknown, Handlers<unknown>> & { queue?: string; schedule?: string };

function createFakeGateway(
  changes: Changes,
  services: Record<string, Service>,
): Scope["fakeGateway"] {
  const add = (job: Omit<EnqueuedJob, "id">): string => {
    const id = crypto.randomUUID();
    changes.enqueued.push({ ...job, id });
    return id;
  };
  return async (path, init) => {
    const [, resource, name = "", , ...rest] = path.split("/");
    if (resource === "services") {
      const request = new Request(`http://service/${rest.join("/")}`, init);
      const detail = `The test has no service "${name}". Add it to runJob's services.`;
      return services[name]?.(request) ?? Response.json({ detail }, { status: 403 });
    }
    const sent = JSON.parse(String(init.body));
    if (resource === "queues") {
      return Response.json({ id: add({ queue: name, ...sent }), duplicate: false });
    }
    if (name === "batch") return Response.json({ ids: sent.jobs.map(add) });
    changes.cancelled.push(name);
    return Response.json({ cancelled: true });
  };
}
