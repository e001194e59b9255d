import { Buffer } from "node:buffer";
import { format } from "node:util";
import { getErrorMessage } from "../errors.js";
import { serializeBody } from "../json.js";
import type { JobResult, Logger, LogLevel } from "../types.js";

// The history's limits. Truncating here too keeps the response under the gateway's read limit.
const MAX_LINES = 200;
const MAX_CHARACTERS = 1000;
const MAX_DATA_BYTES = 16 * 1024;

export interface LogLine {
  level: LogLevel;
  message: string;
}

/** Collects an attempt's logs and result for the job's history. Nothing in it can change the outcome. */
export class Report {
  readonly #lines: LogLine[] = [];
  #lineCount = 0;

  readonly logger: Logger = {
    debug: (...parts) => this.#log("debug", parts),
    info: (...parts) => this.#log("info", parts),
    warn: (...parts) => this.#log("warn", parts),
    error: (...parts) => this.#log("error", parts),
  };

  #log(level: LogLevel, parts: unknown[]): void {
    if (++this.#lineCount <= MAX_LINES)
      this.#lines.push({ level, message: truncateText(format(...parts)) });
  }

  getLogs(): LogLine[] {
    if (this.#lineCount <= MAX_LINES) return this.#lines;
    const kept = this.#lines.slice(0, MAX_LINES - 1);
    return [
      ...kept,
      { level: "warn", message: `${this.#lineCount - kept.length} more lines truncated` },
    ];
  }

  /** The summary and the JSON of the data in whatever a handler returned. */
  parseResult(returned: unknown): { summary: string | undefined; dataJson: string } {
    const { summary, data } = (returned ?? {}) as JobResult;
    return {
      summary: typeof summary === "string" ? truncateText(summary) : undefined,
      dataJson: this.#serializeData(data),
    };
  }

  #serializeData(data: unknown): string {
    try {
      const json = serializeBody(data);
      if (Buffer.byteLength(json) <= MAX_DATA_BYTES) return json;
      this.logger.warn(`The returned data was omitted: it is over ${MAX_DATA_BYTES} bytes.`);
    } catch (error) {
      this.logger.warn(`The returned data was omitted. ${getErrorMessage(error)}`);
    }
    return "null";
  }
}

/** At most 1,000 characters, and no half of a surrogate pair, which is not valid in UTF-8. */
export function truncateText(text: string): string {
  if (text.length <= MAX_CHARACTERS) return text.toWellFormed();
  const characters = Array.from(text.slice(0, 2 * MAX_CHARACTERS + 1));
  if (characters.length > MAX_CHARACTERS) characters.splice(MAX_CHARACTERS - 1, Infinity, "…");
  return characters.join("").toWellFormed();
}
