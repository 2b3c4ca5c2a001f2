import { SdkHttpError } from "@modelcontextprotocol/client";
import { codeOf, InputError } from "../base/errors.js";
import type { ServerFailureKind } from "./server-process.js";

const indented = (text: string): string => text.replace(/^/gm, "  ");

/** A server cannot be used any more. Its own `output` may hold anything, so that is for the terminal only. */
export class ServerFailure extends InputError {
  constructor(
    readonly kind: ServerFailureKind,
    readonly summary: string,
    readonly output = "",
  ) {
    super(output ? `${summary} It said:\n${indented(output)}` : summary);
  }

  /** For a command whose report already has the summary. */
  get notice(): string {
    return `The MCP server said:\n${indented(this.output)}`;
  }
}

function causesOf(error: unknown): unknown[] {
  const causes: unknown[] = [];
  for (let each = error; each && !causes.includes(each); each = (each as Error).cause) causes.push(each);
  return causes;
}

export function httpStatusOf(error: unknown): number | undefined {
  return error instanceof SdkHttpError ? error.status : undefined;
}

/** Describes an error after which no request to a URL can work, if it is one. */
export function lostAccess(error: unknown): string | undefined {
  const status = httpStatusOf(error);
  if (status === 401 || status === 403) {
    const how = '--header "Authorization: Bearer TOKEN", or in a scenario under "headers"';
    return `wants a login (HTTP ${status}). abreast cannot sign in, so give it a valid token with ${how}.`;
  }
  const causes = causesOf(error);
  if (!causes.some((each) => each instanceof TypeError && /^(fetch failed|terminated)$/.test(each.message)))
    return undefined;
  const last = causes.at(-1);
  return `cannot be reached (${codeOf(last) ?? (last as Error).message}). Check that it is running at that URL.`;
}
