import { codingAgentNamed } from "../../../api/coding-agents.js";
import type { Call } from "../../../api/wire.js";
import type { Interval } from "../../../trace/intervals.js";
import type { ModelRequest, Mutable, ToolCall } from "../../../trace/trace.js";
import type { TranscriptStep } from "../../../trace/transcript.js";
import { LogConversation } from "../../conversation.js";

/** What the readers of coding agents' logs share. Such a log holds responses and results, but no requests. */

type ResponseStart = Pick<TranscriptStep, "key"> &
  Partial<Pick<ModelRequest, "model" | "startMs" | "endMs" | "usage" | "stop">>;

const LEFT_OUT = "They count in the totals, but not in tools per response, batch sizes or what could be saved.";
/** The reasons why a call may say nothing about batching. */
const HIDDEN_BATCHING = {
  script: `Some calls are scripts that call other tools, and the log hides how those were batched. ${LEFT_OUT}`,
  merged: `The log puts some calls of separate responses together, so it hides how they were batched. ${LEFT_OUT}`,
};

export const isScriptOf = (agent: unknown, tool: string): boolean => codingAgentNamed(agent)?.scripts?.tool === tool;

export function intervalOf(startMs: number | null = null, endMs: number | null = null): Interval | null {
  return startMs !== null && endMs !== null && startMs <= endMs ? { startMs, endMs } : null;
}

/** A coding agent's conversation. It works out the times that the log implies, once a response is complete. */
export class AgentSession extends LogConversation {
  /** When the agent last had something to send, which is when its next request starts. */
  private readyMs: number | null = null;
  /** When the latest result was logged. */
  private answeredMs: number | null = null;
  /** The calls of the latest response whose times the log has given, or has shown to be unknowable. */
  private timed: ToolCall[] = [];

  ready(atMs: number | null): void {
    if (atMs !== null) this.readyMs = Math.max(atMs, this.readyMs ?? atMs);
  }

  userSaid(text: string, atMs: number | null): void {
    // A message with only an image is still a turn of the user's.
    this.addUserText(text.trim() || "(no text)");
    this.ready(atMs);
  }

  /** Begins a response. Later lines may add to it. */
  begin({ key, model = "", startMs, endMs, usage, stop }: ResponseStart, place: string): TranscriptStep {
    const { readyMs, latest } = this;
    this.settleLatest();
    startMs ??= readyMs === null ? null : Math.max(readyMs, latest?.request.endMs ?? 0);
    const step = this.addImpliedStep({ startMs, model }, place);
    this.trace.response(step.request, { endMs, usage, stop });
    step.key = key;
    this.readyMs = null;
    return step;
  }

  override addCall(request: ModelRequest, call: Call, readyMs: number | null = null): ToolCall {
    if (request.stop === "end") this.trace.response(request, { stop: "tool_use" });
    return super.addCall(request, call, readyMs);
  }

  hideBatching(call: Mutable<ToolCall>, why: keyof typeof HIDDEN_BATCHING): void {
    call.indirect = true;
    this.file.notes.add(HIDDEN_BATCHING[why]);
  }

  /** The latest response's call with this id that has no result yet. Some servers give every call the same id. */
  openCall(id: unknown): ToolCall | undefined {
    return this.latest?.request.calls.find((call) => call.id === id && !call.sentBack);
  }

  /** Gives a tool's own times. `null` means that they cannot be inferred either. Only the first word on a call counts. */
  ran(call: ToolCall, times: Interval | null): void {
    if (this.timed.includes(call)) return;
    this.timed.push(call);
    if (times) this.trace.tool(call, times);
  }

  answer(call: ToolCall | undefined, content: string, isError: boolean, atMs: number | null): void {
    this.ready(atMs);
    if (!call) return;
    this.answeredMs = atMs;
    this.sendBack(call, { id: call.id, content, isError });
  }

  /** Whatever comes after this belongs to a new conversation. */
  override close(): void {
    this.settleLatest();
    super.close();
    this.readyMs = null;
  }

  private settleLatest(): void {
    const request = this.latest?.request;
    if (!request) return;
    request.startMs = intervalOf(request.startMs, request.endMs)?.startMs ?? null;
    for (const call of request.calls as Mutable<ToolCall>[]) call.readyMs ??= request.endMs;
    // Calls that share a response may have waited for each other, so only a lone call's times can be inferred.
    const [lone, other] = request.calls;
    if (lone && !other) this.ran(lone, intervalOf(lone.readyMs, this.answeredMs));
    [this.timed, this.answeredMs] = [[], null];
  }
}
