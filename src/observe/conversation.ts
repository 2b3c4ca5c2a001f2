import type { Position } from "../mock/position.js";
import type { TraceBuilder } from "../trace/builder.js";
import type { ConversationInfo, ModelRequest, ToolCall } from "../trace/trace.js";

/** What the recorder knows of a conversation while it goes on. */
export interface RecordedConversation {
  /** From 0, in the order of their first requests. */
  number: number;
  requests: number;
  info: ConversationInfo;
  /** The call that started it, if its prompt shows that. */
  startedBy?: AskedCall;
  /** A digest of the system prompt and tools of its first request. */
  setting: string;
  /** The user's text that it began with, or that its compacted history begins with. */
  prompt: string;
  /** The async calls whose results are still to come, by id. */
  awaited?: Map<string, ToolCall>;
}

/** A request's place in a trace, without its messages. */
export interface RecordedRequest {
  conversation: RecordedConversation;
  builder: TraceBuilder;
  traced: ModelRequest;
  /** Where it stands in its script, if it has one. Its response's calls, and their results, are added to this. */
  position?: Position;
  /** The position without that response, for another attempt at the request. */
  positionBefore?: Position;
  /** Whether a later request has continued its response. */
  isContinued?: boolean;
}

export interface AskedCall {
  call: ToolCall;
  recorded: RecordedRequest;
}
