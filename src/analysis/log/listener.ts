import type { ApiRequest } from "../../api/wire.js";
import type { CallDescription } from "../../trace/builder.js";
import type { ModelRequest, Trace } from "../../trace/trace.js";

/** One request of a logged conversation, with the text around it that a trace does not keep. */
export interface LoggedRequest {
  request: ModelRequest;
  /** What the user said since the request before it. */
  userText: string;
  /** The input of each of its calls. */
  inputs: unknown[];
  /** The result of each of its calls, where the log has one. */
  results: (string | undefined)[];
  /** Whether it offers other tools than the request before it did. */
  hasNewTools: boolean;
  /** The request after it, whose response may still be to come. */
  next: ModelRequest | undefined;
  /** When it was sent, in a log that has dates but no durations. */
  dateMs?: number | null;
  /** Its place in the log, such as "session.jsonl:12". */
  place: string;
}

export type Setting = Pick<ApiRequest, "system" | "tools">;

/** Follows one conversation as a log is read, so that no reader has to hold a whole log in memory. */
export interface ConversationListener {
  describeCall?(name: string, input: unknown): CallDescription;
  /** Gets the system prompt and the tools of each request, where the log has them. */
  onSetting?(setting: Setting): void;
  /** Gets every request once, in order. */
  onRequest(logged: LoggedRequest): void;
  /** Gets a trace for each series of requests to one model. `isCut` means that a long conversation was split. */
  onTrace?(trace: Trace, isCut: boolean): void;
  onEnd(): void;
}

/** Returns the listener for the conversation that starts at a place, in a log of the named format. */
export type ListenerFactory = (place: string, format?: string) => ConversationListener;
