import { type AnyJson, isRecord, parseJson } from "../../base/json.js";

/** What the arguments with which a framework runs a tool say about the call. */

export interface Invocation {
  input: unknown;
  /** The same for all the calls of one conversation, and for no others. It is missing if the framework does not say. */
  conversation?: unknown;
  /** A connection that several conversations may share. */
  session?: unknown;
  /** The model's response that asked for the call. `round` tells responses apart if one object stands for several. */
  response?: { owner: object; round?: number; callId?: unknown };
  signal?: AbortSignal | null;
}

const asInput = (input: unknown): unknown => (typeof input === "string" ? (parseJson(input) ?? input) : input);

const conversations = new WeakMap<object, object>();

/**
 * For frameworks that name only the response. `mark` is an object that the history of each later response will hold.
 * So a response belongs to the conversation of any mark in its history, and otherwise begins one.
 */
function conversationOf(response: object, mark: unknown, history: AnyJson[]): object {
  const conversation = conversations.get(history.findLast((each) => conversations.has(each))) ?? response;
  if (isRecord(mark)) conversations.set(mark, conversation);
  return conversation;
}

const inputsIn = (messages: AnyJson[]): unknown[] =>
  messages.flatMap((message) => (Array.isArray(message?.content) ? message.content : [])).map((part) => part?.input);

/** The model writes the input, so a framework is never known by anything in that. */
export function readInvocation(args: AnyJson[]): Invocation {
  const [input, second] = args;
  const context = args.at(-1);
  // OpenAI's `runTools`, which passes its runner.
  if (second?.controller instanceof AbortController && Array.isArray(second.messages)) {
    const response = { owner: second, round: second.messages.length };
    return { input: asInput(input), conversation: second, response, signal: second.controller.signal };
  }
  // An MCP handler, in version 2 of the SDK or in version 1. One without an input schema gets only its context.
  if (typeof (context?.mcpReq?.notify ?? context?.sendNotification) === "function")
    return { input, session: context.sessionId, signal: (context.mcpReq ?? context).signal };
  // Strands. An agent holds one conversation.
  if (typeof context?.interrupt === "function" && context.toolUse && context.agent)
    return { input: context.toolUse.input, conversation: context.agent, signal: context.cancelSignal };
  if (args.length < 2 || !isRecord(context)) return { input };

  const signal = [context.abortSignal, context.signal].find((each) => each instanceof AbortSignal);
  // OpenAI's Agents SDK. `invoke` takes the run's context first, and `execute` second.
  if (args.length === 3 && context.toolCall?.callId) {
    const [conversation, sent] = typeof second === "string" ? [input, asInput(second)] : [second, input];
    return { input: sent, conversation, signal };
  }
  // Mastra.
  if (context.runId && context.agent?.toolCallId) return { input, conversation: context.runId, signal };
  // The Vercel AI SDK makes one list of messages for each step. Mastra, which adds `getMessages`, makes one for each call.
  const { messages, toolCallId: callId } = context;
  if (callId && Array.isArray(messages) && !context.getMessages) {
    const conversation = conversationOf(messages, input, inputsIn(messages));
    return { input, conversation, response: { owner: messages, round: messages.length, callId }, signal };
  }
  // LangChain's `invoke`. In a graph, the last message is the response.
  if (input?.type !== "tool_call" || !input.args) return { input, signal };
  const history = callId ? context.state?.messages : undefined;
  const owner = history?.at?.(-1);
  if (!isRecord(owner)) return { input: input.args, signal };
  return {
    input: input.args,
    conversation: conversationOf(owner, owner, history),
    response: { owner, callId },
    signal,
  };
}
