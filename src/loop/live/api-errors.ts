import { NoCredentials } from "../../api/clients.js";
import { errorCause, MAX_ERROR_LENGTH, neverConnected, rootCause } from "../../api/errors.js";
import { type Api, WIRES } from "../../api/index.js";
import { ResponseTooLarge } from "../../api/response.js";
import { messageOf } from "../../base/errors.js";
import { clip } from "../../base/format.js";
import type { AnyJson } from "../../base/json.js";
import type { Secrets } from "../../base/secrets.js";
import type { Exchanged } from "../exchange.js";

export interface ApiError {
  message: string;
  /**
   * What the error affects. `attempt`: a retry may succeed. `trial`: the provider blocked this conversation.
   * `request`: every request like this one will be rejected. `setup`: every request of this set-up will be rejected.
   */
  scope: "attempt" | "trial" | "request" | "setup";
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

const SCOPES = { temporary: "attempt", policy: "trial", request: "request", account: "setup" } as const;

/** Classifies an error that an SDK threw. Messages are redacted before they are clipped, which could split a key. */
export function apiErrorOf(error: AnyJson, api: Api, secrets: Secrets): ApiError {
  const message = clip(secrets.redact(messageOf(error)), MAX_ERROR_LENGTH);
  const { keyVariable, signInAdvice } = WIRES[api].provider;
  const { status, headers, error: body } = error ?? {};
  // The platforms' SDKs report missing credentials as a failure to connect, which only their own words set apart.
  if (error instanceof NoCredentials || (status === undefined && /credentials|authentication method/i.test(message))) {
    const missingKey = signInAdvice
      ? `there are no credentials. ${signInAdvice}`
      : `there is no API key. Set ${keyVariable}; a server that needs none takes any value.`;
    return { message: missingKey, scope: "setup", mayBeBilled: false };
  }
  // The error for a request that was sent has a status field, which is undefined if no response came.
  if (!(error instanceof Error && "status" in error)) return { message, scope: "setup", mayBeBilled: false };
  if (status === undefined) {
    const cause = rootCause(error);
    const withCause = secrets.redact(`${message} ${cause === error ? "" : messageOf(cause)}`.trim());
    return { message: withCause, scope: "attempt", mayBeBilled: !neverConnected(cause) };
  }
  const cause = errorCause(body, status);
  const shouldRetry = headers?.get?.("x-should-retry");
  if (shouldRetry ? shouldRetry === "true" : cause === "temporary")
    return { message, scope: "attempt", mayBeBilled: false, retryAfterMs: retryAfterMs(headers) };
  const advice =
    status === 401
      ? ` ${signInAdvice ?? `Check ${keyVariable}.`}`
      : status === 404
        ? " Check the model's name, --api and --base-url."
        : "";
  return { message: message + advice, scope: cause === "temporary" ? "setup" : SCOPES[cause], mayBeBilled: false };
}

/** Classifies the error that cut a response short. It returns nothing if the reply should be recorded as it is. */
export function streamErrorOf(
  { received: { reply, body }, streamError }: Exchanged,
  secrets: Secrets,
): ApiError | undefined {
  const { stop, detail = "" } = reply;
  if (stop !== "cut" || rootCause(streamError) instanceof ResponseTooLarge) return undefined;
  const cause = errorCause(body?.error);
  if (cause === "request") return undefined;
  const message = clip(secrets.redact(detail), MAX_ERROR_LENGTH);
  return { message, scope: SCOPES[cause], mayBeBilled: cause !== "account" };
}
