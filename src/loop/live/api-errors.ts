import { errorCause, MAX_ERROR_LENGTH, neverConnected, rootCause } from "../../api/errors.js";
import { type Api, WIRES } from "../../api/index.js";
import { messageOf } from "../../base/errors.js";
import { clip } from "../../base/format.js";
import type { AnyJson } from "../../base/json.js";

export const MAX_RETRIES = 5;
const FIRST_BACKOFF_MS = 250;
/** A server that asks for a longer wait will not let this run finish. */
export const MAX_WAIT_MS = 60_000;

export interface ApiError {
  message: string;
  /**
   * `retry`: it may pass. `trial`: the provider blocked this conversation. `request`: such requests will always be
   * refused. `setup`: all of this set-up's will.
   */
  reach: "retry" | "trial" | "request" | "setup";
  /** Whether the server may have worked on the request. */
  mayBeBilled: boolean;
  retryAfterMs?: number;
}

function retryAfterMs(headers: Headers | undefined): number | undefined {
  const [ms, text] = [headers?.get("retry-after-ms"), headers?.get("retry-after")];
  const asked = ms
    ? Number(ms)
    : text && (Number.isNaN(Number(text)) ? Date.parse(text) - Date.now() : Number(text) * 1000);
  return typeof asked === "number" && Number.isFinite(asked) ? Math.max(0, asked) : undefined;
}

export function backoffMs(retry: number): number {
  return FIRST_BACKOFF_MS * 2 ** retry * (1 - Math.random() / 4);
}

/** Sorts out what an SDK threw. `redact` comes before any clipping, which could leave half a key. */
export function apiErrorOf(error: AnyJson, api: Api, redact: (text: string) => string): ApiError {
  const message = clip(redact(messageOf(error)), MAX_ERROR_LENGTH);
  const keyName = WIRES[api].provider.keyVariable;
  // Both SDKs' errors for a request that was sent have a status field, which is undefined if no response came.
  if (!(error instanceof Error && "status" in error)) {
    const isMissingKey = /credentials|authentication method/i.test(message);
    const why = isMissingKey
      ? `there is no API key. Set ${keyName}; a server that needs none takes any value.`
      : message;
    return { message: why, reach: "setup", mayBeBilled: false };
  }
  const { status, headers } = error as AnyJson;
  if (status === undefined) {
    const cause = rootCause(error);
    const mayBeBilled = !neverConnected(cause);
    return {
      message: redact(`${message} ${cause === error ? "" : messageOf(cause)}`.trim()),
      reach: "retry",
      mayBeBilled,
    };
  }
  const cause = errorCause((error as AnyJson).error, status);
  const shouldRetry = headers?.get?.("x-should-retry");
  if (shouldRetry ? shouldRetry === "true" : cause === "temporary") {
    return { message, reach: "retry", mayBeBilled: false, retryAfterMs: retryAfterMs(headers) };
  }
  const advice =
    status === 401 ? ` Check ${keyName}.` : status === 404 ? " Check the model's name, --api and --base-url." : "";
  const reach = cause === "policy" ? "trial" : cause === "request" ? "request" : "setup";
  return { message: message + advice, reach, mayBeBilled: false };
}
