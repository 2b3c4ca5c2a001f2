import { isReasoningModel } from "../api/models.js";
import type { ReadResponse } from "../api/response.js";
import { estimateUsage } from "../api/tokens.js";
import { plainUsage, type Usage } from "../api/usage.js";
import type { ApiRequest } from "../api/wire.js";

/** What the budget needs to know of a request before it is sent. */
export interface BilledRequest {
  model: string;
  /** The path of a request to another endpoint, such as images or embeddings. */
  endpoint?: string;
  inputTokens: number;
  maxOutputTokens: number;
  thinks: boolean;
}

/** What came back for a request that may have been billed. */
export interface BilledResponse {
  /** The model that the response names. */
  model?: string | null;
  usage?: Usage | null;
  /** A response that broke off does not report all of its output. */
  isComplete: boolean;
  /** An estimate of the output that arrived. */
  receivedTokens?: number;
}

/** Assumed for a request that sets no limit on its output. */
const DEFAULT_MAX_OUTPUT = 32_000;
/** This is below any model's average, so token counts that are estimated from bytes are on the high side. */
const BYTES_PER_TOKEN = 3;
const INPUT_MARGIN = 1.3;
const MIN_UNREPORTED_OUTPUT = 1_000;
/** The most output that may be billed but not received: hidden thinking, or text written after a connection broke. */
const UNSEEN_OUTPUT = { tokens: 8_192, tokensPerMs: 0.2 };

export function billedRequest(request: ApiRequest): BilledRequest {
  return {
    model: request.model,
    inputTokens: estimateUsage(request, 0).inputTokens,
    maxOutputTokens: request.maxTokens ?? DEFAULT_MAX_OUTPUT,
    thinks: request.thinks || isReasoningModel(request.model),
  };
}

export function billedOtherRequest(endpoint: string, model: string, bytes: number): BilledRequest {
  return { model, endpoint, inputTokens: bytes / BYTES_PER_TOKEN, maxOutputTokens: DEFAULT_MAX_OUTPUT, thinks: false };
}

export function billedResponse({ body, reply, events }: ReadResponse): BilledResponse {
  const { model, stop } = reply;
  // Every request has input, so a count of zero comes from a server that does not count tokens.
  const usage = reply.usage?.inputTokens ? reply.usage : null;
  if (usage && stop !== "cut") return { model, usage, isComplete: true };
  // Each event that carries text holds at least one token.
  const bytes = Buffer.byteLength(JSON.stringify(body) ?? "");
  const receivedTokens = Math.max(events, bytes / BYTES_PER_TOKEN, reply.usage?.outputTokens ?? 0);
  // A paused response with no usage continues in the background.
  return { model, usage, isComplete: stop !== "cut" && stop !== "pause", receivedTokens };
}

/** Estimates the most that a response is likely to have used, when it broke off or reported no usage. */
export function estimateUnreported(request: BilledRequest, response: BilledResponse, elapsedMs: number): Usage {
  const { usage, isComplete, receivedTokens = 0 } = response;
  const unseen = isComplete && !request.thinks ? 0 : UNSEEN_OUTPUT.tokens + UNSEEN_OUTPUT.tokensPerMs * elapsedMs;
  const estimate = Math.min(request.maxOutputTokens, Math.max(MIN_UNREPORTED_OUTPUT, receivedTokens + unseen));
  return {
    ...(usage ?? plainUsage(Math.round(request.inputTokens * INPUT_MARGIN), 0)),
    outputTokens: Math.max(Math.round(estimate), usage?.outputTokens ?? 0),
  };
}
