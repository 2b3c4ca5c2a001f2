import { anthropic } from "./anthropic/index.js";
import { vertex } from "./anthropic/platform.js";
import { bedrockInvoke, bedrockMantle } from "./bedrock/claude.js";
import { bedrock } from "./bedrock/index.js";
import { gemini, geminiOnVertex } from "./gemini/index.js";
import { geminiInteractions, interactionsOnVertex } from "./gemini-interactions/index.js";
import { openAiChat } from "./openai-chat/index.js";
import { openAiResponses } from "./openai-responses/index.js";
import type { Wire } from "./wire.js";

/** The APIs that the built-in loop can use, by the names that `--api` takes. */
export const WIRES = {
  anthropic,
  "openai-responses": openAiResponses,
  "openai-chat": openAiChat,
  gemini,
  "gemini-interactions": geminiInteractions,
  bedrock,
  "bedrock-invoke": bedrockInvoke,
  "bedrock-mantle": bedrockMantle,
  vertex,
};
export type Api = keyof typeof WIRES;
export const APIS = Object.keys(WIRES) as [Api, ...Api[]];

/** The others are the same APIs at Vertex AI's paths, which the SDK chooses by itself. */
export const ALL_WIRES: Wire[] = [...Object.values(WIRES), geminiOnVertex, interactionsOnVertex];

/** The API for an unknown model, because compatible servers support it. It needs no optional package. */
export const FALLBACK_API: Api = "openai-chat";

/** A platform's wire comes after that of the model's maker, and so is preferred for the platform's ids. */
export function defaultApi(model: string, baseUrl?: string, mayNeedPeer = true): Api {
  const fits = ({ client }: Wire): boolean => (mayNeedPeer || !client.peer) && client.isDefaultFor(model, baseUrl);
  return APIS.findLast((api) => fits(WIRES[api])) ?? FALLBACK_API;
}

export function pathOf(url: string): string {
  return url.replace(/\/?([?#].*)?$/s, "");
}

/** Returns the wire for a POST to this path, if that is a model request. Later wires have narrower paths. */
export function wireAt(path: string): Wire | undefined {
  return ALL_WIRES.findLast((wire) => wire.path.test(path));
}

/** abreast's own errors take this form on a path that has no wire. */
export const FALLBACK_MOCK = anthropic.mock;
