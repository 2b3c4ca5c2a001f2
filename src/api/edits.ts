import { InputError } from "../base/errors.js";
import { type AnyJson, isRecord } from "../base/json.js";
import { present } from "../base/lists.js";
import { defaultApi, FALLBACK_API, WIRES } from "./index.js";
import { isForced, toolsOnOffer } from "./tools-on-offer.js";
import type { ApiRequest } from "./wire.js";

/** Puts another model or system prompt into an app's own request. */

export interface RequestEdits {
  model?: string;
  /** The parts of the system prompt. `null` stands for the app's own. */
  system?: (string | null)[];
}

/** A request that has only the tool for a structured answer is a side request, such as a guardrail. */
export function isEditable(request: ApiRequest): boolean {
  const count = toolsOnOffer(request).length;
  return count > 1 || (count === 1 && !isForced(request.toolChoice));
}

/** A platform or a router names a model after its maker. A name of no known maker may be any server's. */
function makerOf(model: string): string | undefined {
  const api = defaultApi(model, undefined, false);
  return api === FALLBACK_API ? undefined : WIRES[api].provider.name;
}

/** Throws if the app's client, which asks for `own`, cannot reach `model`. */
export function checkSameProvider(own: string, model: string): void {
  const [ours, theirs] = [makerOf(own), makerOf(model)];
  if (ours && theirs && ours !== theirs)
    throw new InputError(
      `--model ${model} is a model of ${theirs}, but the app asks ${ours} for ${own}. abreast does not translate between APIs. Name a model of ${ours}, or change the app's client.`,
    );
}

const isSystem = (item: AnyJson): boolean => ["system", "developer"].includes(item?.role) && item.content;

/** The app's own blocks stay as they are, with their marks for the cache. */
function withSystem(body: AnyJson, { api, serverHistory }: ApiRequest, system: (string | null)[]): AnyJson {
  const blocks = (own: AnyJson, make: (text: string) => AnyJson): AnyJson[] => {
    const kept = typeof own === "string" ? present([own]).map(make) : present([own].flat());
    return system.flatMap((part) => (part === null ? kept : make(part)));
  };
  const text = (own: unknown): string => blocks(own, String).join("\n\n");
  const withLeading = (items: AnyJson[]): [leading: AnyJson[], rest: AnyJson[]] => {
    const count = items.findIndex((item) => !isSystem(item));
    return [items.slice(0, count), items.slice(count)];
  };
  if (api === "openai-chat") {
    const [leading, rest] = withLeading(body.messages);
    // Some servers take only one system message.
    const own = leading.flatMap(({ content }) => [content].flat().map((part) => part.text ?? part)).join("\n\n");
    return { ...body, messages: [{ role: leading[0]?.role ?? "system", content: text(own) }, ...rest] };
  }
  if (api === "openai-responses") {
    const input = Array.isArray(body.input) && !system.includes(null) ? withLeading(body.input)[1] : body.input;
    return { ...body, input, instructions: text(body.instructions) };
  }
  if (api === "gemini-interactions") return { ...body, system_instruction: text(body.system_instruction) };
  if (api === "gemini") {
    const { systemInstruction, system_instruction, ...rest } = body;
    if (rest.cachedContent ?? rest.cached_content)
      throw new InputError("--system cannot change a prompt that the app keeps in a cache. Turn that cache off.");
    const own = systemInstruction ?? system_instruction;
    return { ...rest, systemInstruction: { parts: blocks(isRecord(own) ? own.parts : own, (text) => ({ text })) } };
  }
  // The first request of such a thread was edited, and the server has kept that.
  if (serverHistory && "keepsSettings" in serverHistory && serverHistory.keepsSettings) return body;
  return { ...body, system: blocks(body.system, (text) => (api === "bedrock" ? { text } : { type: "text", text })) };
}

/** Some APIs have the model in the URL. Throws an `InputError` if the change cannot be made. */
export function edited(
  body: AnyJson,
  url: string,
  request: ApiRequest,
  { model, system }: RequestEdits,
): { body: AnyJson; url: string } {
  const prompted = system ? withSystem(body, request, system) : body;
  if (!model) return { body: prompted, url };
  checkSameProvider(request.model, model);
  const inUrl = /(?<=\/(?:models?|deployments)\/)[^/?]+?(?=\/|:[a-zA-Z]+(?:\?|$))/;
  return {
    body: "model" in body ? { ...prompted, model } : prompted,
    url: url.replace(inUrl, () => encodeURIComponent(model).replaceAll("%40", "@")),
  };
}
