import { OneError } from "./errors.js";
import { toProblemResponse, toResponse } from "./response.js";
import { scopes } from "./scope.js";
import type { RegisteredEnv } from "./types.js";

/** The part of a worker's `ExecutionContext` that every runtime here has. */
export interface Execution {
  waitUntil(work: Promise<unknown>): void;
}

export interface OneApp<Env = RegisteredEnv> {
  fetch(request: Request, env: Env, execution: Execution): Response | Promise<Response>;
}

export interface WrappedApp<Env> {
  fetch(request: Request, env: Env, execution?: Execution): Promise<Response>;
}

/** For runtimes in which work continues after the response anyway. */
const backgroundExecution: Execution = {
  waitUntil: (work) => void work.catch(console.error),
};

/**
 * Makes the current request available to `enqueue`, `scheduler` and `readContext`, and converts a
 * thrown `OneError` to a response with its status.
 */
export function oneApp<Env = RegisteredEnv>(app: OneApp<Env>): WrappedApp<Env> {
  return {
    ...app,
    async fetch(request, env, execution = backgroundExecution) {
      try {
        const scope = { env, headers: request.headers };
        return await scopes.run(scope, () => app.fetch(request, env, execution));
      } catch (error) {
        if (!(error instanceof OneError)) throw error;
        if (error.status >= 500) console.error(error);
        return toResponse(toProblemResponse(error));
      }
    },
  };
}
