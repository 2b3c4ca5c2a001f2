import type { IncomingHttpHeaders } from "node:http";
import type { AnyJson } from "../base/json.js";
import type { CodingAgent } from "./coding-agents.js";
import type { Habit } from "./habits.js";
import type { Usage } from "./usage.js";

/** Requests and responses as the rest of abreast sees them. Only code in `api/` knows a wire format. */

export type ToolChoice = "auto" | "any" | "none" | { tool: string };

/**
 * `cut`: the stream ended before the response did. `rejected`: the HTTP status was not 2xx. `empty`: the model ended
 * its turn with neither a call nor any text.
 */
export type Stop = "tool_use" | "end" | "empty" | "pause" | "truncated" | "refusal" | "error" | "cut" | "rejected";

export interface Call {
  id: string;
  name: string;
  /** The parsed arguments, or their raw text if that was not JSON. */
  input: unknown;
  indirect?: true;
  /** The id of the script, run by the provider, that made it. Such a call is also `indirect`. */
  script?: string;
  /** Its result may come in any later request. */
  isAsync?: true;
  /** It was sent with no id, which its API allows. Its `id` serves only to pair it with its result. */
  lacksId?: true;
}

export interface ToolResult {
  id: string;
  content: string;
  isError: boolean;
  /** It says only that the call is still running. */
  isRunning?: boolean;
}

/** `script`: the model writes a script that calls the tools. `async`: it may go on while calls run. */
export type CallStyle = "script" | "async";

/** The code of a script that the provider runs, or what that printed. */
export interface ScriptText {
  id: string;
  text: string;
  isOutput?: true;
}

/** `item` is the id by which a later request may refer to a part that the server holds. */
export type Part = { item?: string } & (
  | { type: "text"; text: string }
  | ({ type: "call" } & Call)
  | ({ type: "result" } & ToolResult)
  | { type: "thinking"; text: string; signature: string }
  | { type: "reference" }
  | { type: "tools"; changes: ToolChange[] }
  /** `isMedia`: an image or a file in a message. */
  | { type: "other"; hostedCallId?: string; isMedia?: true; script?: ScriptText }
);
export type PartOf<Type extends Part["type"]> = Extract<Part, { type: Type }>;

export interface Turn {
  role: "user" | "assistant" | "system";
  parts: Part[];
}

export interface ToolDefinition {
  name: string;
  description?: string;
  input_schema?: AnyJson;
  namespace?: string;
  /** It is called with free text, not with JSON arguments. */
  isCustom?: true;
  isAsync?: true;
  /** A script that the provider runs may call it. */
  isScriptable?: true;
  /** The model is not shown it until something refers to it. */
  isDeferred?: true;
  /** The client runs it to find other tools. Its calls are indirect. */
  isSearch?: true;
}

/** Refers to one tool. Without a name it means all tools in the namespace, and with neither field it means all. */
export interface ToolReference {
  name?: string;
  namespace?: string;
}

/** A change that the history makes to the available tools. */
export type ToolChange = { define: ToolDefinition } | { enable: ToolReference } | { disable: ToolReference };

export interface ApiRequest {
  api: string;
  model: string;
  stream: boolean;
  system: string;
  /** The client's tools, without those that the provider runs. The history may change them: see `toolsOnOffer`. */
  tools: ToolDefinition[];
  toolChoice: ToolChoice;
  /** Set if the model may choose only from these tools. */
  allowedTools?: ToolReference[];
  parallelOff: boolean;
  /** Describes a parallel-use flag that the request has in a place where this API does not accept it. */
  misplacedFlag: string | null;
  /** The JSON schema that the answer's text must fit. JSON mode without a schema asks for any object. */
  answerSchema?: AnyJson;
  maxTokens: number | null;
  thinks: boolean;
  cache: "5m" | "1h" | null;
  /** Where the cached prefix ends, if that is before the end: after the tools, the system prompt, or so many parts. */
  breakpoint?: "tools" | "system" | number;
  turns: Turn[];
  /** History that is on the server and not in `turns`. With `keepsSettings`, so are the tools and system prompt. */
  serverHistory: { after: string; keepsSettings?: true } | { conversation: string } | null;
  /** Whether the server keeps this exchange for a later request to continue. */
  isStored: boolean;
  /** The name of the tool that waits for results which come later, if the request has one. */
  waitTool: string | null;
  /** The gateway sets this if a coding agent sent the request. Only a recording may call its built-in tools. */
  sender?: { agent: CodingAgent; allowsBuiltIns: boolean };
  /** The mock sets this if it must send its calls in a script, to this tool of a coding agent. */
  scriptTool?: ToolDefinition;
  /** The gateway sets this to the id of the framework that the headers name. */
  framework?: string;
}

export interface Reply {
  id: string | null;
  model: string | null;
  parts: Part[];
  stop: Stop;
  detail?: string;
  /** The server would not have said so if it had truncated this response. See `withOutputLimit`. */
  hidesTruncation?: true;
  usage: Usage | null;
}

/** Builds, from a stream's events, the body that a request without streaming would have got. */
export interface Assembler {
  push(event: AnyJson): void;
  finish(): { body: AnyJson; isComplete: boolean };
}

export interface Rejection {
  status: number;
  message: string;
  /** The scenario key that caused the rejection, if abreast built the request. */
  setting?: keyof ModelSettings | "tool_choice";
  param?: string;
  code?: string;
}

export type ChosenCall = Omit<Call, "id"> & {
  tool?: ToolDefinition;
  /** Sent in place of the input's JSON, wherever the API sends arguments as text. */
  rawArguments?: string;
};

/** What the mock model has decided to say. */
export interface MockReply {
  /** Makes the ids of this response unique. */
  serial: string;
  model: string;
  /** The signature of a thinking block, if there is one. */
  thinking: string | null;
  /** These stand before the calls: the output of a script that has ended, and the code of a new one. */
  scripts?: ScriptText[];
  calls: ChosenCall[];
  text: string | null;
  /** Whether the last call, or the text, is cut short. */
  isTruncated: boolean;
  usage: Usage;
  /** It is ignored where `habitApplies` is false. */
  habit?: Habit;
}

export interface ConnectOptions {
  baseUrl?: string;
  /** Replaces the user's credentials, which are then never read. */
  dummyKey?: string;
  fetch?: typeof fetch;
  /** An existing SDK client. If it is given, the other options are ignored. */
  client?: AnyJson;
}

/** Sends one streaming request through the official SDK, with its own retries off. */
export type Send = (
  body: AnyJson,
  signal?: AbortSignal,
) => Promise<{ data: AsyncIterable<AnyJson>; response: Response }>;

/** The keys of a scenario that go into a request. */
export interface ModelSettings {
  model: string;
  prompt: string;
  system?: string;
  tools: ToolDefinition[];
  effort?: string;
  thinking?: { type: string; budget_tokens?: number };
  cache?: boolean | "5m" | "1h";
}

export interface RequestSettings {
  scenario: ModelSettings;
  toolChoice: ToolChoice;
  parallelOff: boolean;
  maxTokens: number;
  style?: CallStyle;
  /** The response that the request follows. */
  lastResponse?: AnyJson;
}

/** Parses an API's traffic. Logs and the proxy need nothing else. */
export interface Reader {
  readRequest(body: AnyJson, path?: string): ApiRequest;
  readReply(body: AnyJson): Reply;
  /** Splits the bytes of a stream into the JSON text of its events. */
  decodeStream(onEvent: (data: string) => void): { feed(bytes: Uint8Array | string): void; end(): void };
  /** `onCall` gets each call, in order, as soon as it is known to be complete. */
  assemble(onCall?: (call: Call) => void): Assembler;
  /** For an API whose streams report usage only on request. */
  optionalUsage?: {
    /** Returns a copy of the request that asks for usage, or `undefined` if it will get usage anyway. */
    ask(body: AnyJson): AnyJson;
    isUsageEvent(event: AnyJson): boolean;
    /** Whether an error says that the server does not know this option. */
    isRejected(errorText: string): boolean;
  };
}

/** Acts as the API's server for the mock model. */
export interface WireMock {
  /** Why the real API would reject the request. `request.turns` includes the history that the server holds. */
  rejection(body: AnyJson, request: ApiRequest, headers: IncomingHttpHeaders, habit?: Habit): Rejection | null;
  /** Why it would reject a request that continues an unknown response, or one that was already continued. */
  historyRejection?(id: string, problem: "unknown" | "continued"): Rejection | null;
  /** An endpoint that takes a request and only counts its input. */
  counter?: { endpoint: string; unwrap?(body: AnyJson): AnyJson; render(inputTokens: number): AnyJson };
  /** For an API whose scripts are not in JavaScript, or have ids unlike those of calls. */
  scripts?: { isPython: boolean; idPrefix: string };
  renderError(rejection: Rejection): AnyJson;
  errorHeaders?(rejection: Rejection): Record<string, string>;
  renderBody(reply: MockReply, request: AnyJson): AnyJson;
  /** Returns the stream in stages: the first token, and then one stage for each call or one for the answer. */
  renderStream(reply: MockReply, request: AnyJson, url?: string): string[];
  /** The content type of a stream, if the URL asks for another than server-sent events. */
  streamType?(url: string): string | undefined;
  /** For an API whose streams are not server-sent events. `encode` turns a stage into the API's own frames. */
  binaryStream?: { type: string; encode(stage: string): Buffer };
}

/** Calls the API for the built-in loop. */
export interface WireClient {
  /** Whether this API is the one to use for a model, when the user has not chosen. */
  isDefaultFor(model: string, baseUrl?: string): boolean;
  /** Whether no request can make this model call one tool at a time. `buildRequest` then ignores `parallelOff`. */
  lacksParallelSwitch?(model: string): boolean;
  /** Whether the model can call tools in this style. An API without this has neither style. */
  hasStyle?(style: CallStyle, model: string): boolean;
  /** Why this API cannot express the scenario's `thinking` setting. */
  thinkingProblem?(scenario: ModelSettings): string | undefined;
  /** The optional peer dependency that `connect` imports. Its types must not appear in anything that is exported. */
  peer?: string;
  /** The field of a request that holds `temperature`, if that is not at its top. */
  samplingKey?: string;
  /** The headers that the SDK adds, and that the API requires. */
  headers?: IncomingHttpHeaders;
  /** The body that the SDK sends for a request that `buildRequest` made, if the two differ. */
  bodySent?(request: AnyJson): AnyJson;
  connect(options: ConnectOptions): Promise<Send>;
  /** `history` holds the messages that follow the prompt. */
  buildRequest(settings: RequestSettings, history: readonly AnyJson[]): AnyJson;
  /** Returns the history plus the unchanged response and its results. The results are in call order, and late ones follow. */
  extend(history: readonly AnyJson[], body: AnyJson, results: readonly ToolResult[], split: boolean): AnyJson[];
}

/** One API. */
export interface Wire {
  provider: Provider;
  /** Matches the path of its model requests. */
  path: RegExp;
  /** No other service has such a path. Without this, msw handlers also want /v1 before it. */
  isPathDistinct?: true;
  reader: Reader;
  mock: WireMock;
  client: WireClient;
}

/** A request that an agent sent to abreast. */
export interface AgentRequest {
  method: string;
  /** With its query. */
  url: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

/** The server that an agent is sent to. */
export interface MockPlace {
  url: string;
  /** A JSON file or, without content, a free path. It is removed when the server closes. */
  temporaryPath(content?: unknown): string;
}

/** Describes which environment variables a provider's SDKs read, and how they build a URL. */
export interface Provider {
  name: string;
  /** The names of its credentials, and of settings that lead to them. Against the mock, an agent gets none of these. */
  withheld?: RegExp;
  /** What an agent gets against the mock, beside a dummy key, so that its SDK looks for credentials nowhere else. */
  mockVariables?(place: MockPlace): Record<string, string>;
  /** A provider that takes no keys has none. */
  keyVariable?: string;
  /** The variables with which its SDKs sign requests. Against the mock, they too hold the dummy key. */
  signingVariables?: string[];
  /** How to give it credentials, if there is more to that than a key. */
  signInAdvice?: string;
  /** The files in which its SDKs look for credentials. */
  credentialFiles?(): string[];
  /** The SDKs read the first variable. The others are those of frameworks, such as LangChain, LiteLLM and Mastra. */
  urlVariables: [sdk: string, ...others: string[]];
  /** The real API's address, if the app's variables give it in another way than by `urlVariables`. */
  impliedUrl?(variables: NodeJS.Dict<string>): string | undefined;
  /** It throws an `InputError` if the host depends on something that is not known. */
  defaultUrl: string | ((request: AgentRequest) => string);
  /** Matches the paths of its other endpoints, if they set it apart. */
  otherPaths?: RegExp;
  /** Returns the headers to change so that a request may go on to `url`, or throws an `InputError`. */
  authorize?(request: AgentRequest, url: URL): Promise<IncomingHttpHeaders>;
  /** What its SDKs expect a base URL to end with. */
  basePath: string;
  /** Returns the provider's URL for a path that a client sent to abreast. */
  urlFor(baseUrl: string, path: string): string;
}
