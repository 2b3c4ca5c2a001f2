import { anthropic } from "./anthropic/index.js";
import type { Api } from "./models.js";
import { openAiChat } from "./openai-chat/index.js";
import { openAiResponses } from "./openai-responses/index.js";
import type { Wire } from "./wire.js";

export const WIRES: Readonly<Record<Api, Wire>> = {
  anthropic,
  "openai-responses": openAiResponses,
  "openai-chat": openAiChat,
};

/** The API that a POST to this URL or path speaks, if it is a model request. */
export function wireAt(url: string): Wire | undefined {
  const path = url.replace(/\/?([?#].*)?$/s, "");
  return Object.values(WIRES).find((wire) => path.endsWith(wire.endpoint));
}
