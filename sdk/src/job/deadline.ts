import type { Job } from "../types.js";

/** An attempt's deadline. The signal is created on first use, since most handlers never read it. */
export class Deadline {
  readonly #receivedAt = Date.now();
  #released = false;
  #controller: AbortController | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly job: Job) {}

  /** The gateway's time. `onegate dev` can move it ahead of the app's, never behind. */
  now(): number {
    return Date.now() + Math.max(0, Date.parse(this.job.startedAt) - this.#receivedAt || 0);
  }

  getSignal(): AbortSignal {
    if (this.#controller) return this.#controller.signal;
    const controller = new AbortController();
    this.#controller = controller;
    const abort = (): void =>
      controller.abort(new DOMException("The job's deadline has passed", "TimeoutError"));
    const remainingMs = Date.parse(this.job.deadline) - this.now();
    if (remainingMs <= 0) abort();
    else if (remainingMs > 0 && !this.#released) this.#timer = setTimeout(abort, remainingMs);
    return controller.signal;
  }

  /** Ends the attempt, so that no timer outlives it. */
  release(): void {
    this.#released = true;
    clearTimeout(this.#timer);
  }
}
