import { textOf } from "../../../api/reading.js";
import { readMessage } from "../../../api/shape.js";
import { textIn } from "../../../api/turns.js";
import { type Usage, withTier } from "../../../api/usage.js";
import type { Part } from "../../../api/wire.js";
import { type AnyJson, asText, isRecord, parseJson } from "../../../base/json.js";
import type { TranscriptStep } from "../../../trace/transcript.js";
import { epochOf, type LogFormat, type LogReader, timeOf, usageOf } from "../../format.js";
import { AgentSession, intervalOf, isScriptOf } from "./session.js";

/**
 * Codex's rollout files. They hold items of the Responses API, and no response ids, so a response is a run of the
 * model's items. The oldest form has bare items, with no times or usage.
 */

const LINE_TYPES = new Set(["session_meta", "turn_context", "response_item", "event_msg", "token_usage_record"]);
/** Version 7 UUIDs sort by time. */
const TIME_ORDERED_ID = /^[\da-f]{8}-[\da-f]{4}-7/;
/** A provider's ids are at least this long. A local server's may be a counter, which other responses repeat. */
const UNIQUE_ID_LENGTH = 24;
const OUTPUT_HEADER = /^(?:Command|Chunk ID|Wall time|Exit code|Script)\b.*?\nOutput:\n?/s;

const isOldHeader = (line: AnyJson): boolean => "instructions" in line && line.id && line.timestamp && !line.model;

/** Separates what a tool printed from the header or the JSON that Codex puts around it. */
function readOutput(text: string): [content: string, isError: boolean] {
  const wrapped = text.startsWith('{"output":') ? parseJson(text) : undefined;
  if (wrapped?.metadata) return [asText(wrapped.output), Boolean(wrapped.metadata.exit_code)];
  const header = OUTPUT_HEADER.exec(text)?.[0] ?? "";
  return [text.slice(header.length), /^(Script failed|(Process exited with code|Exit code:) -?[1-9])/m.test(header)];
}

class CodexReader implements LogReader {
  private header: AnyJson = {};
  private model = "";
  private tier: unknown;
  /** Whether the lines are a fork's copy of its parent's turns, once a turn has shown that. */
  private isInherited: boolean | undefined;
  /** Whether the model's next item belongs to the latest response. */
  private isOpen = false;
  /** Old versions wrote a response only once its tools had run, with each output after its call. */
  private isWrittenLate = false;
  /** Those versions wrote its usage before it. */
  private earlyUsage: { usage: Usage; atMs: number | null; place: string } | undefined;
  private hasStateLines = false;
  private hasUsageRecords = false;
  private totalTokens = "";

  constructor(private readonly session: AgentSession) {}

  take(line: AnyJson, place: string): void {
    const { type, payload } = line;
    const atMs = timeOf(line.timestamp);
    if (isOldHeader(line)) this.takeHeader(line);
    else if (line.record_type) [this.hasStateLines, this.isOpen] = [true, false];
    else if (!payload) this.takeItem(line, null, place);
    else if (type === "session_meta") this.takeHeader(payload);
    else if (type === "turn_context" || payload.type === "task_started") this.takeTurn(payload, atMs);
    else if (this.isInherited ?? line.ordinal < this.header.subagent_history_start_ordinal) return;
    else if (type === "response_item") this.takeItem(payload, atMs, place);
    else if (type === "token_usage_record") {
      this.hasUsageRecords = true;
      this.takeUsage(payload.usage, atMs, place);
    } else if (type === "compacted") this.addUnclaimedUsage();
    else this.takeEvent(payload, atMs, place);
  }

  end(): void {
    this.session.close();
  }

  private takeHeader(header: AnyJson): void {
    if (header.id === this.header.id) return;
    // A fork's own header is followed by copies of those of its ancestors.
    if (header.id === this.header.forked_from_id) {
      this.header.forked_from_id = header.forked_from_id ?? header.id;
      return;
    }
    this.end();
    this.header = header;
    this.model = asText(header.model);
    this.isOpen = this.hasStateLines = this.hasUsageRecords = false;
    this.isInherited = this.earlyUsage = this.tier = undefined;
    this.totalTokens = "";
  }

  private takeTurn({ turn_id: turn, model }: AnyJson, atMs: number | null): void {
    const { id, forked_from_id: parent, subagent_history_start_ordinal: ownStart } = this.header;
    if ((parent || ownStart) && TIME_ORDERED_ID.test(id) && TIME_ORDERED_ID.test(turn)) this.isInherited = turn < id;
    this.model = asText(model) || this.model;
    this.isOpen = this.isWrittenLate = false;
    this.session.ready(atMs);
  }

  private takeEvent(event: AnyJson, atMs: number | null, place: string): void {
    const { type, item, info } = event;
    if (type === "thread_settings_applied") this.tier = event.thread_settings?.service_tier;
    else if (type === "item_completed" && item?.type === "McpToolCall") {
      // A command's item has times too, but its start is logged up to 150 ms late.
      const call = this.session.openCall(item.id);
      if (call) this.session.ran(call, intervalOf(epochOf(event.started_at_ms), epochOf(event.completed_at_ms)));
    } else if (type === "token_count" && info && !this.hasUsageRecords) {
      // The same count is written again whenever the rate limits change.
      const total = JSON.stringify(info.total_token_usage ?? info.last_token_usage);
      if (total === this.totalTokens) return;
      this.totalTokens = total;
      this.takeUsage(info.last_token_usage, atMs, place);
    }
  }

  private takeUsage(counts: AnyJson, atMs: number | null, place: string): void {
    const { input_tokens, output_tokens, cached_input_tokens, cache_write_input_tokens } = counts ?? {};
    const usage = usageOf(input_tokens, output_tokens, cached_input_tokens, cache_write_input_tokens);
    if (!usage) return;
    withTier(usage, this.tier);
    const { latest } = this.session;
    // If a response that took early usage gets its own, the early count was left over from before a resume.
    if (latest && (!latest.request.usage || (this.isWrittenLate && this.isOpen))) this.settle(latest, usage);
    else this.earlyUsage = { usage, atMs, place };
    this.isOpen = this.isWrittenLate = false;
  }

  private settle(response: TranscriptStep, usage: Usage): void {
    response.request.usage = usage;
    response.key ??= this.totalTokens && `${this.header.forked_from_id ?? this.header.id} ${this.totalTokens}`;
  }

  /** The request for a compaction has usage, but leaves no item. */
  private addUnclaimedUsage(): void {
    if (this.earlyUsage) this.begin(this.earlyUsage.place);
    this.isOpen = this.isWrittenLate = false;
  }

  private begin(place: string): TranscriptStep {
    const early = this.earlyUsage;
    const response = this.session.begin({ model: this.model, endMs: early?.atMs ?? null }, place);
    if (early) this.settle(response, early.usage);
    [this.isOpen, this.isWrittenLate, this.earlyUsage] = [true, Boolean(early), undefined];
    return response;
  }

  private takeItem(item: AnyJson, atMs: number | null, place: string): void {
    const { session } = this;
    const message = readMessage(item);
    const [part] = message?.parts ?? [];
    if (message?.role === "assistant") this.takeModelItem(item, part, atMs, place);
    else if (part?.type === "result") {
      session.answer(session.openCall(part.id), ...readOutput(part.content || asText(item.output?.content)), atMs);
      this.isOpen &&= this.isWrittenLate || this.hasStateLines;
    } else if (message?.role === "user" || item.type === "agent_message") {
      session.userSaid(message ? textIn([message], "user") : textOf(item.content), atMs);
      // Codex warns the model in the user's name, even in the middle of a response.
      this.isOpen &&= session.latest?.request.calls.some((call) => !call.sentBack) ?? false;
    }
  }

  private takeModelItem(item: AnyJson, part: Part | undefined, atMs: number | null, place: string): void {
    const response = (this.isOpen && this.session.latest) || this.begin(place);
    const id = asText(item.call_id ?? item.id) || asText(item.encrypted_content).slice(0, 64);
    if (id.length >= UNIQUE_ID_LENGTH) response.key = id;
    const { request } = response;
    if (!this.isWrittenLate) request.endMs = atMs;
    if (part?.type !== "call") return;
    const waitsForScript = part.name === "wait" && isRecord(part.input) && "cell_id" in part.input;
    const call = this.session.addCall(request, part, request.endMs);
    if (waitsForScript || (item.type === "custom_tool_call" && isScriptOf("codex", part.name)))
      this.session.hideBatching(call, "script");
  }
}

export const codex: LogFormat = {
  name: "Codex session",
  keys: ["cli_version", "record_type", "call_id"],
  recognises: (line) =>
    ((LINE_TYPES.has(line.type) || line.type === "compacted") && isRecord(line.payload)) ||
    line.record_type === "state" ||
    isOldHeader(line),
  holdsMessages: true,
  reader: (reading) => new CodexReader(new AgentSession(reading)),
};
