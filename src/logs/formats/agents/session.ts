import { codingAgentNamed } from "../../../api/coding-agents.js";
import type { Usage } from "../../../api/usage.js";
import type { Call, Stop, ToolResult } from "../../../api/wire.js";
import type { Interval } from "../../../trace/intervals.js";
import type { LogFileContext } from "../../format.js";

/** What the readers of coding agents' logs share. Such a log holds responses and results, but no requests. */

export interface AgentCall extends Call {
  /** When the call was complete, if that was before its response ended. */
  readyMs?: number | null;
  result?: ToolResult;
  /** When its result was logged. */
  answeredMs?: number | null;
  /** The tool's own times. `null` means that they cannot be inferred either. */
  ran?: Interval | null;
  /** It runs a script, which can call other tools. */
  isScript?: boolean;
}

export interface AgentResponse {
  /** Its copies in resumed and forked sessions have the same key. */
  key?: string;
  model: string;
  startMs?: number | null;
  endMs: number | null;
  usage?: Usage | null;
  /** For a log that gives no other usage. */
  outputTokens?: number;
  stop?: Stop;
  calls: AgentCall[];
  /** The log may have put the calls of several responses together. */
  isMerged?: boolean;
}

const LEFT_OUT = "They count in the totals, but not in tools per response, batch sizes or what could be saved.";
const SCRIPTS_NOTE = `Some calls are scripts that call other tools, and the log hides how those were batched. ${LEFT_OUT}`;
const MERGED_NOTE = `The log puts some calls of separate responses together, so it hides how they were batched. ${LEFT_OUT}`;

export const isScriptOf = (agent: unknown, tool: string): boolean => codingAgentNamed(agent)?.scripts?.tool === tool;

export function intervalOf(startMs: number | null = null, endMs: number | null = null): Interval | null {
  return startMs !== null && endMs !== null && startMs <= endMs ? { startMs, endMs } : null;
}

/** One conversation at a time. Its latest response stays open until the next begins, because later lines add to it. */
export class AgentSession {
  latest: AgentResponse | undefined;
  private before = { place: "", userText: "" };
  private userText = "";
  /** When the agent last had something to send, which is when its next request starts. */
  private readyMs: number | null = null;

  constructor(private readonly reading: LogFileContext) {}

  ready(atMs: number | null): void {
    if (atMs !== null) this.readyMs = Math.max(atMs, this.readyMs ?? atMs);
  }

  userSaid(text: string, atMs: number | null): void {
    // A message with only an image is still a turn of the user's.
    this.userText += `${this.userText && "\n\n"}${text.trim() || "(no text)"}`;
    this.ready(atMs);
  }

  begin(response: AgentResponse, place: string): AgentResponse {
    const previousEndMs = this.latest?.endMs ?? 0;
    this.flush();
    this.reading.found();
    response.startMs ??= this.readyMs === null ? null : Math.max(this.readyMs, previousEndMs);
    this.before = { place, userText: this.userText };
    [this.latest, this.userText, this.readyMs] = [response, "", null];
    return response;
  }

  call(id: unknown): AgentCall | undefined {
    // Some servers give every call the same id.
    return this.latest?.calls.find((call) => call.id === id && !call.result);
  }

  answer(call: AgentCall | undefined, content: string, isError: boolean, atMs: number | null): void {
    this.ready(atMs);
    if (call) [call.result, call.answeredMs] = [{ id: call.id, content, isError }, atMs];
  }

  /** Whatever comes after this belongs to a new conversation. */
  end(): void {
    this.flush();
    this.reading.conversations.close(this);
    [this.userText, this.readyMs] = ["", null];
  }

  private flush(): void {
    const { latest, reading } = this;
    if (!latest) return;
    this.latest = undefined;
    if (latest.key && !reading.isNew(latest.key)) return;
    const { model, endMs, usage, outputTokens, calls, isMerged, stop = calls.length ? "tool_use" : "end" } = latest;
    const { place, userText } = this.before;
    const conversation = reading.conversations.get(this, place);
    conversation.userText(userText);
    const request = conversation.impliedRequest(
      { startMs: intervalOf(latest.startMs, endMs)?.startMs ?? null, model },
      place,
    );
    conversation.response(request, { endMs, usage, outputTokens, stop });
    for (const call of calls) {
      if (call.isScript || isMerged) {
        call.indirect = true;
        reading.notes.add(isMerged ? MERGED_NOTE : SCRIPTS_NOTE);
      }
      const readyMs = call.readyMs ?? endMs;
      const traced = conversation.addCall(request, call, readyMs);
      // Calls that share a response may have waited for each other, so only a lone call's times can be inferred.
      const ran = call.ran === undefined && calls.length === 1 ? intervalOf(readyMs, call.answeredMs) : call.ran;
      if (ran) conversation.tool(traced, ran);
      if (call.result) conversation.result(traced, call.result);
    }
  }
}
