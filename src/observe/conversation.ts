import type { Progress } from "../scenario/progress.js";
import type { TraceBuilder } from "../trace/builder.js";
import type { ModelRequest, ToolCall } from "../trace/trace.js";

/** What the recorder knows of a conversation while it goes on. */
export interface RecordedConversation {
  /** From 0, in the order of their first requests. */
  number: number;
  requests: number;
  /** How far it has got through the answer key, if there is one. */
  progress: Progress | null;
  /** The scenario's tools that it has not yet offered. */
  missingTools: readonly string[];
  /** By the id of a result: whether it stands for a failure, however the loop worded it. */
  failures: Map<string, boolean>;
  /** The async calls whose results are still to come, by id. */
  awaited?: Map<string, ToolCall>;
}

/** A request's place in a trace, without its messages. */
export interface RecordedRequest {
  conversation: RecordedConversation;
  builder: TraceBuilder;
  traced: ModelRequest;
}
