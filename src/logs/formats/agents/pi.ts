import { textOf } from "../../../api/reading.js";
import type { Stop } from "../../../api/wire.js";
import { type AnyJson, asText, isRecord, records } from "../../../base/json.js";
import { type LogFormat, type LogReader, timeOf } from "../../format.js";
import { countOf, epochOf, totalOf, usageOf } from "../numbers.js";
import { AgentSession, intervalOf, isScriptOf } from "./session.js";

/** pi's session files. Their entries form a tree. Every branch was really run, and is a conversation of its own. */

const STOPS = new Map<unknown, Stop>([
  ["length", "truncated"],
  ["error", "cut"],
]);

class PiReader implements LogReader {
  private leafId: unknown;

  constructor(private readonly session: AgentSession) {}

  take(entry: AnyJson, place: string): void {
    const { type, parentId, message } = entry;
    if (type === "session" || (parentId !== undefined && parentId !== this.leafId)) this.end();
    this.leafId = entry.id;
    const atMs = timeOf(entry.timestamp);
    if (type === "custom_message") this.session.userSaid(textOf(entry.content), atMs);
    if (!isRecord(message) || message.role === "system") return;
    if (message.role === "assistant") this.takeResponse(entry, atMs, place);
    else if (message.role === "toolResult") this.takeResult(message, epochOf(message.timestamp) ?? atMs);
    else this.session.userSaid(textOf(message.content), atMs);
  }

  end(): void {
    this.session.end();
  }

  private takeResponse({ id, message }: AnyJson, atMs: number | null, place: string): void {
    const { input, output, cacheRead, cacheWrite, cacheWrite1h } = message.usage ?? {};
    const usage = usageOf(totalOf(input, cacheRead, cacheWrite), output, cacheRead, cacheWrite);
    const content = records(message.content);
    // The request failed, or was aborted, before anything came back.
    if (!usage && !content.length) return;
    if (usage) usage.cacheWrite1hTokens = countOf(cacheWrite1h) ?? 0;
    const calls = content
      .filter(({ type }) => type === "toolCall")
      .map(({ id, name, arguments: input }) => ({
        id: asText(id),
        name: asText(name),
        input: input ?? {},
        isScript: isScriptOf("pi", name),
      }));
    const startMs = epochOf(message.timestamp);
    const endMs = startMs !== null && message.durationMs ? totalOf(startMs, message.durationMs) : atMs;
    // An entry's id is unique only within its session.
    const key = [id, startMs, atMs, calls[0]?.id].join();
    const stop = STOPS.get(message.stopReason);
    this.session.begin({ key, model: asText(message.model), startMs, endMs, usage, calls, stop }, place);
  }

  private takeResult(result: AnyJson, atMs: number | null): void {
    const { session } = this;
    const call = session.call(result.toolCallId);
    session.answer(call, textOf(result.content), result.isError === true, atMs);
    if (!call) return;
    call.isScript ||= records(result.nestedCalls?.calls).length > 0;
    // The results of a batch are all made once its last tool has ended.
    if (session.latest?.calls.length === 1 && atMs !== null && "durationMs" in result)
      call.ran = intervalOf(atMs - result.durationMs, atMs);
  }
}

export const pi: LogFormat = {
  name: "pi session",
  keys: ["thinkingLevel", "stopReason"],
  recognises: (entry) =>
    (entry.type === "session" && "cwd" in entry) ||
    ((entry.type === "message" || "parentId" in entry) && isRecord(entry.message)) ||
    ("parentId" in entry && entry.id && typeof entry.timestamp === "string" && /^[a-z_]+$/.test(entry.type ?? "")),
  reader: (reading) => new PiReader(new AgentSession(reading)),
};
