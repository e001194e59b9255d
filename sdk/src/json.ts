import { ErrorCode, getErrorMessage, OneError } from "./errors.js";

/** A body that is sent as the given text: `new RawJson('{"id":3889108265204450030}')`. */
export class RawJson {
  readonly #text: string;

  constructor(text: string) {
    try {
      JSON.parse(text);
    } catch (cause) {
      throw toNotJsonError(getErrorMessage(cause), cause);
    }
    this.#text = text;
  }

  get text(): string {
    return this.#text;
  }

  toJSON(): never {
    throw new TypeError("a RawJson must be the whole body, not a part of one");
  }
}

export function serializeBody(body: unknown): string {
  if (body instanceof RawJson) return body.text;
  let text: string | undefined;
  try {
    text = JSON.stringify(body ?? null);
  } catch (cause) {
    throw toNotJsonError(getErrorMessage(cause), cause);
  }
  if (text === undefined) throw toNotJsonError(`it is a ${typeof body}`);
  return text;
}

function toNotJsonError(reason: string, cause?: unknown): OneError {
  const advice = "Pass plain data; for big integers, pass strings or a RawJson.";
  return new OneError(400, ErrorCode.notJson, `The body is not JSON: ${reason}. ${advice}`, {
    cause,
  });
}

/** A JSON object of `fields` and of `jsonFields`, whose values are JSON text already. */
export function serializeObject(fields: object, jsonFields: Record<string, string>): string {
  const members = Object.entries(jsonFields).map(([name, json]) => `"${name}":${json}`);
  return `{${[JSON.stringify(fields).slice(1, -1), ...members].filter(Boolean).join(",")}}`;
}

const STRING_OR_PUNCTUATION = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]/g;

/** The source text of one member of a valid JSON object. `JSON.parse` reveals only a primitive's. */
export function getMemberText(json: string, name: string): string | undefined {
  const key = JSON.stringify(name);
  let depth = 0;
  let previous = "";
  let start: number | undefined;
  for (const { 0: token, index } of json.matchAll(STRING_OR_PUNCTUATION)) {
    if (depth === 1) {
      if (token === ":" && previous === key) start = index + 1;
      if (start !== undefined && (token === "," || token === "}")) {
        return json.slice(start, index).trim();
      }
    }
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    previous = token;
  }
  return undefined;
}
