import type { AnyJson } from "../../base/json.js";
import type { Usage } from "../usage.js";
import type { Rejection } from "../wire.js";

/** The parts of a mock response that Chat Completions and Responses have in common. */

export function renderUsage(usage: Usage, input: string, output: string): AnyJson {
  return {
    [input]: usage.inputTokens,
    [`${input}_details`]: { cached_tokens: usage.cacheReadTokens, cache_write_tokens: usage.cacheWriteTokens },
    [output]: usage.outputTokens,
    [`${output}_details`]: { reasoning_tokens: 0 },
    total_tokens: usage.inputTokens + usage.outputTokens,
  };
}

export function renderError({ status, message, param, code }: Rejection): AnyJson {
  const type = status >= 500 ? "server_error" : "invalid_request_error";
  return { error: { message, type, param: param ?? null, code: code ?? null } };
}

/** A fixed time, so that a mock run repeats byte for byte. */
export const MOCK_CREATED = 1_798_761_600;
