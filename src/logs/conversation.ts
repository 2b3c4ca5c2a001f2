import type { Listener, ListenerFactory, LoggedRequest, Setting } from "../analysis/log/listener.js";
import type { ToolResult } from "../api/wire.js";
import { LIMITS, MIB } from "../base/limits.js";
import { reportsFailure } from "../tools/traced-call.js";
import { emptyTrace, type ModelRequest, type ToolCall } from "../trace/trace.js";

/** A conversation is taken to be over once the log has gone on without it for about this much. */
const IDLE_AFTER = { requests: 2_000, characters: 8 * MIB };
/** When a long conversation is cut, its latest requests stay, as more of them may yet be logged. */
const KEPT_REQUESTS = 64;

/** One conversation of a log, while it is being read. */
export class LogConversation {
  isActive = true;
  private readonly requests: ModelRequest[] = [];
  private pending: LoggedRequest | undefined;
  private userText = "";
  private toolNames = "";
  private hasNewTools = false;

  constructor(
    private readonly listener: Listener,
    private readonly onGrowth: (requests: number, characters: number) => void,
  ) {}

  get latest(): ModelRequest | undefined {
    return this.pending?.request;
  }

  setting(setting: Setting): void {
    const toolNames = setting.tools
      .map(({ name }) => name)
      .sort()
      .join();
    this.hasNewTools ||= toolNames !== this.toolNames;
    this.toolNames = toolNames;
    this.listener.onSetting?.(setting);
  }

  /** What the user said, which the next request carries. */
  addUserText(text: string): void {
    if (!text.trim()) return;
    this.userText = this.userText && this.userText.length < MIB ? `${this.userText}\n\n${text}` : text;
    this.grow(0, text.length);
  }

  /** The text of a result for one of the latest request's calls. */
  keepResult(call: ToolCall, text: string): void {
    const index = this.pending?.request.calls.indexOf(call) ?? -1;
    if (this.pending && index >= 0) this.pending.results[index] = text;
    this.grow(0, text.length);
  }

  /** The same, for a reader that has not noted on the call how it ended. */
  answer(call: ToolCall, result: ToolResult): void {
    const hasFailed = reportsFailure(result, null);
    call.sentBack = hasFailed ? "error" : "result";
    call.outcome = hasFailed ? "error" : "ok";
    this.keepResult(call, result.content);
  }

  add(request: ModelRequest, place: string): void {
    this.settle(request.startMs);
    this.pending = {
      request,
      userText: this.userText,
      hasNewTools: this.hasNewTools,
      results: [],
      nextStartMs: null,
      place,
    };
    this.userText = "";
    this.hasNewTools = false;
    if (this.requests.push(request) > LIMITS.requestsInTrace) {
      const requests = this.requests.splice(0, this.requests.length - KEPT_REQUESTS);
      this.listener.onTrace?.({ ...emptyTrace(), requests }, false);
    }
    this.grow(1, 0);
  }

  close(): void {
    this.settle(null);
    if (this.requests.length) this.listener.onTrace?.({ ...emptyTrace(), requests: this.requests.splice(0) }, true);
  }

  private settle(nextStartMs: number | null): void {
    if (!this.pending) return;
    this.pending.nextStartMs = nextStartMs;
    this.listener.onRequest(this.pending);
    this.pending = undefined;
  }

  private grow(requests: number, characters: number): void {
    this.isActive = true;
    this.onGrowth(requests, characters);
  }
}

/** The conversations that a log may yet continue, each under whatever key its reader tells them apart by. */
export class OpenConversations {
  private readonly open = new Map<unknown, LogConversation>();
  private requests = 0;
  private characters = 0;

  constructor(private readonly listenerFor: ListenerFactory) {}

  /** Take it afresh for each entry: one that has been idle is closed. */
  get(key: unknown, place: string): LogConversation {
    if (this.requests > IDLE_AFTER.requests || this.characters > IDLE_AFTER.characters) this.closeIdle(key);
    let conversation = this.open.get(key);
    if (!conversation) {
      conversation = new LogConversation(this.listenerFor(place), (requests, characters) => {
        this.requests += requests;
        this.characters += characters;
      });
      this.open.set(key, conversation);
    }
    return conversation;
  }

  close(key: unknown): void {
    this.open.get(key)?.close();
    this.open.delete(key);
  }

  closeAll(): void {
    for (const key of this.open.keys()) this.close(key);
  }

  private closeIdle(wanted: unknown): void {
    for (const [key, conversation] of this.open) {
      if (!conversation.isActive && key !== wanted) this.close(key);
      conversation.isActive = false;
    }
    this.requests = 0;
    this.characters = 0;
  }
}
