import { type AnyJson, asText } from "../base/json.js";

/**
 * The cause of an API error. `temporary`: a rate limit, the server or the network. `account`: the key, the credit or
 * the URL. `policy`: the provider blocked the content. `request`: something else is wrong with this request.
 */
export type ErrorCause = "temporary" | "account" | "policy" | "request";

/** The codes and types come from the SDKs' `ErrorType` and `ResponseError`, from OpenAI's billing errors, and from Bedrock. */
const CAUSES: [ErrorCause, RegExp][] = [
  ["account", /^(insufficient_quota|credit_balance_exhausted|billing_|authentication_|permission_|data_residency_)/],
  ["policy", /^invalid_prompt$|policy|^content_filter$/],
  ["request", /^invalid_|image|^context_length_exceeded$|^request_too_large$|^validationException$/i],
];

function causeInBody(body: AnyJson): ErrorCause {
  const error = body?.error ?? body;
  // Anthropic reports an account with no credit as an ordinary bad request.
  if (/credit balance is too low/i.test(asText(error?.message))) return "account";
  // Gemini reports a wrong key, an unpaid project and an unserved country with the status 400.
  if (/^API key (not valid|expired)/.test(asText(error?.message)) || error?.status === "FAILED_PRECONDITION")
    return "account";
  if (error?.status === "INVALID_ARGUMENT") return "request";
  if (/^(server_error|rate_limit_exceeded)$/.test(asText(error?.code))) return "temporary";
  const names = [asText(error?.code), asText(error?.type)];
  return CAUSES.find(([, pattern]) => names.some((name) => pattern.test(name)))?.[0] ?? "temporary";
}

/** Takes an API's error object, or a body that holds one. An error inside a stream has no status. */
export function errorCause(body: AnyJson, status?: number): ErrorCause {
  const cause = causeInBody(body);
  if (status === undefined || cause === "account") return cause;
  // The SDKs retry on these statuses. Bedrock's 424 is a failure of the model.
  if ([408, 409, 424, 429].includes(status) || status >= 500) return "temporary";
  if (![400, 413, 422].includes(status)) return "account";
  return cause === "policy" ? cause : "request";
}

/** An API's error message is cut to this length. */
export const MAX_ERROR_LENGTH = 600;

export function rootCause(error: AnyJson): AnyJson {
  return error?.cause ? rootCause(error.cause) : error;
}

export function neverConnected(error: unknown): boolean {
  return ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"].includes(rootCause(error)?.code);
}

export function errorMessage(body: AnyJson): string {
  const error = body?.error ?? body;
  return asText(error?.message) || asText(error) || JSON.stringify(error) || "no details";
}
