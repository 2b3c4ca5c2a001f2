import type { UncheckedJson } from "../base/json.js";
import type { Scenario } from "../scenario/schema.js";
import type { ToolChoice } from "../scenario/tool-choice.js";
import type { Stop } from "../trace/trace.js";
import type { Api } from "./models.js";
import type { Usage } from "./prices.js";

/** What the rest of abreast knows of requests and responses. Only the folders beside this file know a wire format. */

export interface Call {
  id: string;
  name: string;
  /** The arguments; their raw text if that was not JSON. */
  input: unknown;
  indirect?: true;
  /** Its result may come in any later request. */
  isAsync?: true;
}

export interface ToolResult {
  id: string;
  content: string;
  isError: boolean;
}

/** `item` is the id by which a later request may refer to a part that the server holds. */
export type Part = { item?: string } & (
  | { type: "text"; text: string }
  | ({ type: "call" } & Call)
  | ({ type: "result"; isRunning?: boolean } & ToolResult)
  | { type: "thinking"; text: string; signature: string }
  | { type: "reference" }
  | { type: "tools"; changes: ToolChange[] }
  | { type: "other"; hostedCallId?: string }
);
export type PartOf<Type extends Part["type"]> = Extract<Part, { type: Type }>;

export interface Turn {
  role: "user" | "assistant" | "system";
  parts: Part[];
}

export interface ToolDefinition {
  name: string;
  description?: string;
  input_schema?: UncheckedJson;
  namespace?: string;
  /** It is called with free text, not with JSON arguments. */
  isCustom?: true;
  isAsync?: true;
  /** The model is not shown it until something refers to it. */
  isDeferred?: true;
}

/** Names one tool. With no name it stands for all those in the namespace, and with neither for every tool. */
export interface ToolReference {
  name?: string;
  namespace?: string;
}

/** A change to the tools on offer, made in the course of the history. */
export type ToolChange = { define: ToolDefinition } | { enable: ToolReference } | { disable: ToolReference };

export interface ApiRequest {
  api: Api;
  model: string;
  stream: boolean;
  system: string;
  /** The client's tools; not those that the provider runs. The history may change them: see `toolsOnOffer`. */
  tools: ToolDefinition[];
  toolChoice: ToolChoice;
  /** Set if the choice is limited to these. */
  allowedTools?: ToolReference[];
  parallelOff: boolean;
  /** Describes a switch for parallel use that stands where this API does not take it. */
  misplacedFlag: string | null;
  maxTokens: number | null;
  thinks: boolean;
  cache: "5m" | "1h" | null;
  turns: Turn[];
  /** History that the server holds, and so is not in `turns`. */
  serverHistory: { after: string } | { conversation: string } | null;
  /** Whether the server keeps this exchange for a later request to continue. */
  isStored: boolean;
  /** The name of the tool that waits for results which come later, if the request has one. */
  waitTool: string | null;
}

export interface Reply {
  id: string | null;
  model: string | null;
  parts: Part[];
  stop: Stop;
  detail?: string;
  usage: Usage | null;
}

/** Puts a streamed response together, as the body that a plain request would have got. */
export interface Assembler {
  push(event: UncheckedJson): void;
  finish(): { body: UncheckedJson; isComplete: boolean };
}

export interface Rejection {
  status: number;
  message: string;
  /** The scenario key to blame, when the request was abreast's own. */
  setting?: keyof Scenario;
  param?: string;
  code?: string;
}

/** What the mock model has decided to say. */
export interface MockReply {
  /** Makes the ids of this response unique. */
  serial: string;
  model: string;
  /** The signature of a thinking block, if there is one. */
  thinking: string | null;
  calls: (Omit<Call, "id"> & { tool?: ToolDefinition })[];
  text: string | null;
  /** The last call, or the text, is cut short. */
  isTruncated: boolean;
  usage: Usage;
}

export interface ConnectOptions {
  baseUrl?: string;
  /** In place of the user's credentials, none of which is then read. */
  dummyKey?: string;
  fetch?: typeof fetch;
  /** A ready-made SDK client, in place of all the above. */
  client?: UncheckedJson;
}

/** Sends one streaming request through the official SDK, with its own retries off. */
export type Send = (
  body: UncheckedJson,
  signal?: AbortSignal,
) => Promise<{ data: AsyncIterable<UncheckedJson>; response: Response }>;

export interface RequestSettings {
  scenario: Scenario;
  toolChoice: ToolChoice;
  parallelOff: boolean;
  maxTokens: number;
}

export interface Wire {
  api: Api;
  /** How the endpoint's path ends. */
  endpoint: string;

  readRequest(body: UncheckedJson): ApiRequest;
  readReply(body: UncheckedJson): Reply;
  /** `onCall` hears of each call, in order, as soon as it is known to be complete. */
  assemble(onCall?: (call: Call) => void): Assembler;
  /** For an API whose streams report usage only on request. */
  optionalUsage?: {
    /** The request with usage asked for, or `undefined` if it will get usage anyway. */
    ask(body: UncheckedJson): UncheckedJson;
    isUsageEvent(event: UncheckedJson): boolean;
    /** Whether an error says that the server does not know this option. */
    isRejected(errorText: string): boolean;
  };

  connect(options: ConnectOptions): Promise<Send>;
  /** `history` is all that follows the prompt. */
  buildRequest(settings: RequestSettings, history: readonly UncheckedJson[]): UncheckedJson;
  /** The history with a response, as received, and its results, which are in call order. */
  extend(
    history: readonly UncheckedJson[],
    body: UncheckedJson,
    results: readonly ToolResult[],
    split: boolean,
  ): UncheckedJson[];

  /** Why the real API would refuse the request. `request.turns` has any held history joined in. */
  rejection(
    body: UncheckedJson,
    request: ApiRequest,
    header: (name: string) => string | null | undefined,
  ): Rejection | null;
  /** Why it would refuse to continue held history that is unknown, or that was continued before. */
  historyRejection(id: string, problem: "unknown" | "continued"): Rejection | null;
  /** An endpoint that takes a request and only counts its input, if the API has one. */
  counter?: { endpoint: string; render(inputTokens: number): UncheckedJson };
  renderError(rejection: Rejection): UncheckedJson;
  renderBody(reply: MockReply, request: UncheckedJson): UncheckedJson;
  /** Server-sent events in stages: the first token, then one for each call, or one for the answer. */
  renderStream(reply: MockReply, request: UncheckedJson): string[];
}
