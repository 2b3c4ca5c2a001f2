import { readUnfinished } from "../../../api/shape.js";
import type { Part } from "../../../api/wire.js";
import { type AnyJson, isRecord } from "../../../base/json.js";
import { Recent } from "../../../base/recent.js";
import type { ModelRequest } from "../../../trace/trace.js";
import type { LogConversation } from "../../conversation.js";
import { type LogFileContext, type LogFormat, type LogReader, timeOf } from "../../format.js";
import { abridgeTranscriptLine } from "../abridge.js";

/**
 * Claude Code's session files, and its `stream-json` output. Each block of a response has a line of its own, which
 * repeats the response's id and usage, and a result may come between two of them.
 */

/** The model name on a message that Claude Code wrote itself, such as an error. */
const SYNTHETIC = "<synthetic>";
/** A line that comes this long after the rest of its response is a copy. */
const MAX_PAUSE_MS = 3_600_000;
/** Joined session files hold many sessions in a row. Keeping them all open would make their memory slow to collect. */
const OPEN_SESSIONS = 64;

class TranscriptReader implements LogReader {
  private readonly responses = new Recent<[LogConversation, ModelRequest]>(OPEN_SESSIONS);
  private sessionCount = 0;
  private latestSession: string | undefined;
  /** Old versions tell a subagent's lines apart only by the chain of their parents. */
  private readonly chains = new Recent<unknown>();

  constructor(private readonly reading: LogFileContext) {}

  take(line: AnyJson, place: string): void {
    const key = this.keyOf(line);
    const { message, type } = line;
    if (!isRecord(message) || message.model === SYNTHETIC) return;
    if (type === "assistant") this.takeResponse(line, key, place);
    else if (type === "user") {
      const { parts } = readUnfinished(message);
      this.takeInput(this.reading.conversations.get(key, place), parts, timeOf(line.timestamp));
    }
  }

  private keyOf(line: AnyJson): unknown {
    const agent = line.agentId ?? line.parent_tool_use_id;
    if (typeof agent === "string") return agent;
    if (!line.isSidechain)
      return typeof line.sessionId === "string" ? this.enter(line.sessionId) : String(line.session_id);
    const key = this.chains.get(line.parentUuid) ?? {};
    this.chains.set(line.uuid, key);
    return key;
  }

  private enter(session: string): string {
    // The string that was hashed before is quicker to look up than an equal one.
    if (session === this.latestSession) return this.latestSession;
    const { conversations } = this.reading;
    if (!conversations.has(session) && ++this.sessionCount % OPEN_SESSIONS === 0) conversations.closeIdle();
    this.latestSession = session;
    return session;
  }

  private takeResponse(line: AnyJson, key: unknown, place: string): void {
    const reply = readUnfinished(line.message);
    const atMs = timeOf(line.timestamp);
    let known = reply.id ? this.responses.get(reply.id) : undefined;
    const conversation = known?.[0] ?? this.reading.conversations.get(key, place);
    // Any number of other conversations' responses may come between two lines of the latest one.
    if (!known && conversation.latest && conversation.latestId === reply.id)
      known = [conversation, conversation.latest];
    this.reading.found();
    if (!known && reply.id && !this.reading.isNew(reply.id)) return;
    if (!known) {
      const readyMs = conversation.readyMs ?? Number.POSITIVE_INFINITY;
      conversation.readyMs = null;
      const previous = conversation.latest;
      const startMs =
        atMs !== null && readyMs <= atMs ? Math.min(atMs, Math.max(readyMs, previous?.endMs ?? readyMs)) : null;
      // Calls that share a response may have waited for each other, so the start is known only for a lone call.
      const lone = previous?.calls.length === 1 ? previous.calls[0] : undefined;
      if (lone && lone.endMs !== null && lone.readyMs !== null)
        conversation.tool(lone, { startMs: Math.min(lone.readyMs, lone.endMs) });
      known = [conversation, conversation.impliedRequest({ startMs, model: "" }, place)];
      if (reply.id) this.responses.set(reply.id, known);
      conversation.latestId = reply.id ?? "";
    }
    const [, request] = known;
    conversation.piece(request, reply, atMs);
    const endMs = request.endMs ?? atMs;
    if (atMs !== null && endMs !== null && atMs - endMs < MAX_PAUSE_MS)
      conversation.response(request, { endMs: Math.max(endMs, atMs) });
  }

  private takeInput(conversation: LogConversation, parts: Part[], atMs: number | null): void {
    for (const part of parts) {
      if (part.type === "text") conversation.userText(part.text);
      if (part.type !== "result") continue;
      const call = conversation.latest?.calls.find(({ id }) => id === part.id);
      if (!call) continue;
      conversation.tool(call, { endMs: atMs });
      conversation.result(call, part);
    }
    if (atMs !== null) conversation.readyMs = Math.max(atMs, conversation.readyMs ?? atMs);
  }
}

export const claudeCode: LogFormat = {
  name: "Claude Code transcript",
  keys: ["role", "sessionId"],
  recognises: (line) =>
    ((line.type === "assistant" || line.type === "user") && isRecord(line.message)) ||
    (line.isSidechain === true && !line.role),
  abridge: abridgeTranscriptLine,
  reader: (reading) => new TranscriptReader(reading),
};
