import { LRUCache } from "lru-cache";
import { readUnfinished } from "../../../api/shape.js";
import type { Part } from "../../../api/wire.js";
import { type AnyJson, isRecord } from "../../../base/json.js";
import type { TranscriptStep } from "../../../trace/transcript.js";
import { OpenConversations } from "../../conversation.js";
import { type LogFileContext, type LogFormat, type LogReader, timeOf } from "../../format.js";
import { AgentSession } from "./session.js";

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

function takeInput(session: AgentSession, parts: Part[], atMs: number | null): void {
  session.ready(atMs);
  for (const part of parts) {
    if (part.type === "text") session.addUserText(part.text);
    const call = part.type === "result" && session.openCall(part.id);
    if (!call) continue;
    session.answer(call, part.content, part.isError, atMs);
    // Each result is logged as its tool ends, even in a batch.
    session.trace.tool(call, { endMs: atMs });
  }
}

/** A line names one of the latest lines as its parent. */
const MAX_CHAIN_LINES = 2_000;

class ClaudeCodeReader implements LogReader {
  private readonly sessions: OpenConversations<AgentSession>;
  /** Two programs can write to one session, so a response's lines need not come before the next response. */
  private readonly responses = new LRUCache<string, [AgentSession, TranscriptStep]>({ max: OPEN_SESSIONS });
  private sessionCount = 0;
  /** Old versions tell a subagent's lines apart only by the chain of their parents. */
  private readonly chains = new LRUCache<string, object>({ max: MAX_CHAIN_LINES });

  constructor(file: LogFileContext) {
    this.sessions = new OpenConversations((place) => new AgentSession(file, place));
  }

  take(line: AnyJson, place: string): void {
    const key = this.keyOf(line);
    const { message, type } = line;
    if (!isRecord(message) || message.model === SYNTHETIC) return;
    if (type === "assistant") this.takeResponse(line, key, place);
    else if (type === "user")
      takeInput(this.sessions.get(key, place), readUnfinished(message).parts, timeOf(line.timestamp));
  }

  end(): void {
    this.sessions.closeAll();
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
    if (!this.sessions.has(session) && ++this.sessionCount % OPEN_SESSIONS === 0) this.sessions.closeIdle();
    return session;
  }

  private takeResponse(line: AnyJson, key: unknown, place: string): void {
    const reply = readUnfinished(line.message);
    const atMs = timeOf(line.timestamp);
    const [session, { request }] = this.responseWith(reply.id, key, place);
    session.addPiece(request, reply, atMs);
    const endMs = request.endMs ?? atMs;
    if (atMs !== null && endMs !== null && atMs - endMs < MAX_PAUSE_MS) request.endMs = Math.max(endMs, atMs);
  }

  private responseWith(id: string | null, key: unknown, place: string): [AgentSession, TranscriptStep] {
    const known = id && this.responses.get(id);
    if (known) return known;
    const session = this.sessions.get(key, place);
    // Any number of other conversations' responses may come between two lines of the latest one.
    const step = id && session.latest?.key === id ? session.latest : session.begin({ key: id ?? undefined }, place);
    if (id) this.responses.set(id, [session, step]);
    return [session, step];
  }
}

export const claudeCode: LogFormat = {
  name: "Claude Code transcript",
  keys: ["role", "sessionId"],
  recognises: (line) =>
    ((line.type === "assistant" || line.type === "user") && isRecord(line.message)) ||
    (line.isSidechain === true && !line.role),
  reader: (reading) => new ClaudeCodeReader(reading),
};
