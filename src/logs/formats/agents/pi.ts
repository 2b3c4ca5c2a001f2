import { textOf } from "../../../api/reading.js";
import type { Usage } from "../../../api/usage.js";
import type { Stop } from "../../../api/wire.js";
import { type AnyJson, asText, isRecord, records } from "../../../base/json.js";
import { countOf, epochOf, type LogFormat, type LogReader, timeOf, totalOf, usageOf } from "../../format.js";
import { AgentSession, intervalOf, isScriptOf } from "./session.js";

/** pi's session files. Their entries form a tree. Every branch was really run, and is a conversation of its own. */

const STOPS = new Map<unknown, Stop>([
  ["length", "truncated"],
  ["error", "cut"],
]);

function readUsage(counts: AnyJson): Usage | null {
  const { input, output, cacheRead, cacheWrite, cacheWrite1h } = counts ?? {};
  const usage = usageOf(totalOf(input, cacheRead, cacheWrite), output, cacheRead, cacheWrite);
  if (usage) usage.cacheWrite1hTokens = countOf(cacheWrite1h) ?? 0;
  return usage;
}

class PiReader implements LogReader {
  private leafId: unknown;
  private model = "";

  constructor(
    private readonly session: AgentSession,
    /** The requests that pi makes beside a session's turns: for summaries, to warm the cache, and inside tools. */
    private readonly side: AgentSession,
  ) {}

  take(entry: AnyJson, place: string): void {
    const { type, parentId, message } = entry;
    if (type === "session") this.end();
    else if (parentId !== undefined && parentId !== this.leafId) this.session.close();
    this.leafId = entry.id;
    const atMs = timeOf(entry.timestamp);
    if (type === "custom_message") this.session.userSaid(textOf(entry.content), atMs);
    else if (type === "model_change") this.model = asText(entry.modelId);
    else if (type === "usage") this.takeSideUsage(entry, entry.usage, asText(entry.model), place);
    else if (type === "compaction" || type === "branch_summary")
      this.takeSideUsage(entry, entry.usage, this.model, place);
    // pi does not say which model a tool used.
    else if (message?.role === "toolResult") this.takeSideUsage(entry, message.usage, "", place);
    if (!isRecord(message) || message.role === "system") return;
    if (message.role === "assistant") this.takeResponse(entry, atMs, place);
    else if (message.role === "toolResult") this.takeResult(message, epochOf(message.timestamp) ?? atMs);
    else this.session.userSaid(textOf(message.content), atMs);
  }

  end(): void {
    this.session.close();
    this.side.close();
    this.model = "";
  }

  private takeSideUsage({ id, timestamp }: AnyJson, counts: AnyJson, model: string, place: string): void {
    const usage = readUsage(counts);
    if (usage) this.side.begin({ key: `${id} ${timestamp}`, model, endMs: timeOf(timestamp), usage }, place);
  }

  private takeResponse({ id, message }: AnyJson, atMs: number | null, place: string): void {
    const usage = readUsage(message.usage);
    const content = records(message.content);
    // The request failed, or was aborted, before anything came back.
    if (!usage && !content.length) return;
    this.model = asText(message.model);
    const calls = content.filter(({ type }) => type === "toolCall");
    const startMs = epochOf(message.timestamp);
    const endMs = startMs !== null && message.durationMs ? totalOf(startMs, message.durationMs) : atMs;
    // An entry's id is unique only within its session.
    const key = [id, startMs, atMs, calls[0]?.id].join();
    const stop = STOPS.get(message.stopReason);
    const { request } = this.session.begin({ key, model: this.model, startMs, endMs, usage, stop }, place);
    for (const { id, name, arguments: input } of calls) {
      const call = this.session.addCall(request, { id: asText(id), name: asText(name), input: input ?? {} });
      if (isScriptOf("pi", name)) this.session.hideBatching(call, "script");
    }
  }

  private takeResult(result: AnyJson, atMs: number | null): void {
    const { session } = this;
    const call = session.openCall(result.toolCallId);
    session.answer(call, textOf(result.content), result.isError === true, atMs);
    if (!call) return;
    if (records(result.nestedCalls?.calls).length) session.hideBatching(call, "script");
    // The results of a batch are all made once its last tool has ended.
    if (session.latest?.request.calls.length === 1 && atMs !== null && "durationMs" in result)
      session.ran(call, intervalOf(atMs - result.durationMs, atMs));
  }
}

export const pi: LogFormat = {
  name: "pi session",
  keys: ["thinkingLevel", "stopReason"],
  recognises: (entry) =>
    (entry.type === "session" && "cwd" in entry) ||
    ((entry.type === "message" || "parentId" in entry) && isRecord(entry.message)) ||
    ("parentId" in entry && entry.id && typeof entry.timestamp === "string" && /^[a-z_]+$/.test(entry.type ?? "")),
  reader: (reading) => new PiReader(new AgentSession(reading), new AgentSession(reading)),
};
