import type { ConversationListener, ListenerFactory, LoggedRequest, Setting } from "../analysis/log/listener.js";
import type { PriceList } from "../api/prices.js";
import type { Call, Reply, ToolResult } from "../api/wire.js";
import { LIMITS, MIB } from "../base/limits.js";
import { getOrAdd } from "../base/lists.js";
import { reportsFailure } from "../tools/traced-call.js";
import { type RequestEvent, TraceBuilder } from "../trace/builder.js";
import type { ModelRequest, ToolCall } from "../trace/trace.js";

/** A conversation is closed once the log has grown by about this much without adding to it. */
const IDLE_AFTER = { requests: 2_000, characters: 8 * MIB };
/** When a long conversation is cut, its latest requests are kept, because the log may still add to them. */
const KEPT_REQUESTS = 64;
const DEAF: ConversationListener = { onRequest() {}, onEnd() {} };

/** Builds the traces of one conversation as a log is read, and gives a listener the text that traces do not keep. */
export class LogConversation extends TraceBuilder {
  isActive = true;
  /** For a transcript: the id of the latest response, and when there was last something to send after it. */
  latestId = "";
  readyMs: number | null = null;
  private pending: LoggedRequest | undefined;
  private text = "";
  private toolNames = "";
  private hasNewTools = false;

  constructor(
    private listener: ConversationListener,
    prices: PriceList,
    /** How much the log has grown since idle conversations were last closed. */
    private readonly growth: typeof IDLE_AFTER,
  ) {
    super(prices);
  }

  get latest(): ModelRequest | undefined {
    return this.pending?.request;
  }

  /** Sets the system prompt and the tools of the next request. */
  setting(setting: Setting): void {
    const toolNames = setting.tools
      .map(({ name }) => name)
      .sort()
      .join();
    this.hasNewTools ||= toolNames !== this.toolNames;
    this.toolNames = toolNames;
    this.listener.onSetting?.(setting);
  }

  /** Adds text from the user, which belongs to the next request. */
  userText(text: string): void {
    if (!text.trim()) return;
    this.text = this.text && this.text.length < MIB ? `${this.text}\n\n${text}` : text;
    this.grow("characters", text.length);
  }

  /** Adds a request for a log that holds only responses. The response may follow in pieces. */
  impliedRequest(event: RequestEvent, place: string): ModelRequest {
    const request = this.request(event);
    this.response(request, { stop: "end" });
    this.sent(request, place);
    return request;
  }

  /** Call this once everything sent with a request is known. It means that the request before it is complete. */
  sent(request: ModelRequest, place: string, dateMs?: number | null): void {
    this.flush(request);
    this.dateMs ??= dateMs;
    const { text: userText, hasNewTools } = this;
    this.pending = { request, userText, hasNewTools, inputs: [], results: [], next: undefined, place, dateMs };
    [this.text, this.hasNewTools] = ["", false];
    if (this.requests.length > LIMITS.requestsInTrace) this.emit(this.requests.length - KEPT_REQUESTS, true);
    this.grow("requests", 1);
  }

  /** Adds a response, or a piece of one. A piece may repeat the calls of an earlier piece. */
  piece(
    request: ModelRequest,
    { parts, stop, detail, usage, model }: Omit<Reply, "id">,
    readyMs: number | null = null,
  ): void {
    const known = request.calls.length;
    for (const part of parts) {
      if (part.type !== "call") continue;
      const isRepeat =
        known > 0 && part.id !== "" && request.calls.some(({ id }, index) => index < known && id === part.id);
      if (!isRepeat) this.addCall(request, part, readyMs);
    }
    this.response(request, { stop: stop === "end" ? undefined : stop, detail, usage, model });
  }

  addCall(request: ModelRequest, call: Call, readyMs: number | null): ToolCall {
    return this.call(request, call, readyMs, (name, input) => {
      if (request === this.pending?.request) this.pending.inputs.push(input);
      return this.listener.describeCall?.(name, input) ?? { input, expected: null, effect: null };
    });
  }

  /** Adds the result that the model got, and takes the call's outcome from it, as the log has no other sign of that. */
  result(call: ToolCall, result: ToolResult): void {
    this.tool(
      call,
      reportsFailure(result, null) ? { sentBack: "error", outcome: "error" } : { sentBack: "result", outcome: "ok" },
    );
    this.resultText(call, result.content);
  }

  resultText(call: ToolCall, text: string): void {
    const index = this.pending?.request.calls.indexOf(call) ?? -1;
    if (this.pending && index >= 0) this.pending.results[index] = text;
    this.grow("characters", text.length);
  }

  close(): void {
    this.flush();
    if (!this.requests.length) return;
    this.emit(this.requests.length, false);
    this.listener.onEnd();
    // A reader may remember this conversation for a long time, and the listener holds text.
    this.listener = DEAF;
  }

  /** Gives the first `count` requests to the listener, with a new trace wherever the model changes. */
  private emit(count: number, isCut: boolean): void {
    for (let left = count; left > 0; ) {
      const change = this.requests.findIndex(({ model }) => model !== this.requests[0]?.model);
      const trace = this.take(change < 0 ? left : Math.min(left, change));
      this.listener.onTrace?.(trace, isCut);
      left -= trace.requests.length;
    }
  }

  private flush(next?: ModelRequest): void {
    if (!this.pending) return;
    this.pending.next = next;
    this.listener.onRequest(this.pending);
    this.pending = undefined;
  }

  private grow(unit: keyof typeof IDLE_AFTER, amount: number): void {
    this.isActive = true;
    this.growth[unit] += amount;
  }
}

/** The conversations that a log may still continue. Each reader chooses its own keys for them. */
export class OpenConversations {
  private open = new Map<unknown, LogConversation>();
  private readonly growth = { requests: 0, characters: 0 };

  constructor(
    private readonly listenerFor: ListenerFactory,
    private readonly prices: PriceList,
  ) {}

  /** Call this for each entry instead of keeping the result, because idle conversations get closed. */
  get(key: unknown, place: string): LogConversation {
    const { growth } = this;
    if (growth.requests > IDLE_AFTER.requests || growth.characters > IDLE_AFTER.characters) this.closeIdle(key);
    return getOrAdd(this.open, key, () => new LogConversation(this.listenerFor(place), this.prices, growth));
  }

  has(key: unknown): boolean {
    return this.open.has(key);
  }

  close(key: unknown): void {
    this.open.get(key)?.close();
    this.open.delete(key);
  }

  closeAll(): void {
    for (const key of this.open.keys()) this.close(key);
  }

  /** Closes the conversations that have not grown since this was last done. */
  closeIdle(wanted?: unknown): void {
    const all = this.open;
    // Deleting from one long-lived map would keep closed conversations alive until the next full collection.
    this.open = new Map();
    for (const [key, conversation] of all) {
      if (conversation.isActive || key === wanted) this.open.set(key, conversation);
      else conversation.close();
      conversation.isActive = false;
    }
    Object.assign(this.growth, { requests: 0, characters: 0 });
  }
}
