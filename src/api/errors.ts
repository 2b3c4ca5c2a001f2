import { asText, type Loose } from "../base/json.js";

/**
 * Why trying a request again cannot help. `account`: the key or the credit is at fault. `policy`: the provider blocked
 * the content. `request`: something else is wrong with this request.
 */
export type PermanentError = "account" | "policy" | "request";

/** The codes and types are those of the SDKs' `ErrorType` and `ResponseError`, and of OpenAI's billing errors. */
const CAUSES: [PermanentError, RegExp][] = [
  ["account", /^(insufficient_quota|credit_balance_exhausted|billing_|authentication_|permission_|data_residency_)/],
  ["policy", /^invalid_prompt$|policy|^content_filter$/],
  ["request", /^invalid_|image|^context_length_exceeded$|^request_too_large$/],
];

/** Takes an API's error object, or a body that holds one. Gives `undefined` if the error may be temporary. */
export function permanentError(body: Loose): PermanentError | undefined {
  const error = body?.error ?? body;
  // Anthropic reports an empty account as an ordinary bad request.
  if (/credit balance is too low/i.test(asText(error?.message))) return "account";
  if (/^(server_error|rate_limit_exceeded)$/.test(asText(error?.code))) return undefined;
  return CAUSES.find(([, pattern]) => pattern.test(asText(error?.code)) || pattern.test(asText(error?.type)))?.[0];
}
