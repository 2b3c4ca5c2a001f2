import { type AnyJson, records } from "../../base/json.js";
import { declaredTools, resultGroups } from "../clients.js";
import type { ModelSettings, RequestSettings, WireClient } from "../wire.js";
import { connectGoogle, continued, toSend } from "./shared-client.js";

export const connect: WireClient["connect"] = (options) =>
  connectGoogle(options, (sdk, { model, contents, generationConfig, ...rest }, abortSignal) => {
    const httpOptions = { retryOptions: { attempts: 1 } };
    const config = { ...generationConfig, ...rest, abortSignal, httpOptions, automaticContinuation: false };
    return sdk.models.generateContentStream({ model, contents, config });
  });

function thinkingConfig({ thinking, effort }: ModelSettings): AnyJson {
  if (thinking?.type === "disabled" || effort === "none") return { thinkingBudget: 0 };
  if (effort) return { thinkingLevel: effort.toUpperCase() };
  // With a budget of -1, the model decides.
  return thinking && { thinkingBudget: thinking.budget_tokens ?? -1 };
}

export function buildRequest(settings: RequestSettings, history: readonly AnyJson[]): AnyJson {
  const { scenario, toolChoice, maxTokens } = settings;
  const { messages, token } = toSend(history);
  const functionCallingConfig =
    typeof toolChoice === "string"
      ? { mode: toolChoice.toUpperCase() }
      : { mode: "ANY", allowedFunctionNames: [toolChoice.tool] };
  return {
    model: scenario.model,
    systemInstruction: scenario.system ? { parts: [{ text: scenario.system }] } : undefined,
    tools: [{ functionDeclarations: declaredTools(scenario, "parametersJsonSchema") }],
    toolConfig: { functionCallingConfig },
    generationConfig: { maxOutputTokens: maxTokens, thinkingConfig: thinkingConfig(scenario) },
    contents: [{ role: "user", parts: [{ text: scenario.prompt }] }, ...messages],
    continuationToken: token,
  };
}

export const extend: WireClient["extend"] = (history, body, results, split) => {
  const { content, finishReason, continuationToken } = body.candidates[0];
  const calls = records(content.parts).flatMap((part) => part.functionCall ?? []);
  const parts = results.map(({ content: text, isError }, index) => {
    const { id, name } = calls[index];
    return { functionResponse: { id, name, response: isError ? { error: text } : { output: text } } };
  });
  const messages = resultGroups(parts, split).map((group) => ({ role: "user", parts: group }));
  return continued(history, [content, ...messages], finishReason === "CONTINUATION" && continuationToken);
};
