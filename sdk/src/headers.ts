/** A `Request`'s headers, or those of a node:http or Express request. */
export type RequestHeaders =
  { get(name: string): string | null } | Record<string, string | string[] | undefined>;

export function getHeader(headers: RequestHeaders, name: string): string | undefined {
  const value =
    typeof headers.get === "function"
      ? headers.get(name)
      : (headers as Record<string, unknown>)[name];
  return typeof value === "string" ? value : undefined;
}
