import { BLANK_REQUEST, historyOf, type Message, readMessage, wireOfRequest } from "../../api/shape.js";
import { toolsOnOffer } from "../../api/tools-on-offer.js";
import { partsOf, textIn } from "../../api/turns.js";
import type { Reply, Turn } from "../../api/wire.js";
import { type AnyJson, asText } from "../../base/json.js";
import { audit } from "../../observe/audit.js";
import type { Fault, ModelRequest, ToolCall } from "../../trace/trace.js";
import { LogConversation } from "../conversation.js";
import { attemptEach, type LogFileContext, type LogFormat, Unreadable } from "../format.js";

/** Reads a message history, as a list or with one message per line. Each turn of the model counts as a response. */

class MessageList {
  /** The model's latest turns, and all that has followed them. */
  private turns: Turn[] = [];
  private earlier: Turn[] = [];
  private calls: ToolCall[] = [];
  private latest: { message: Message; request?: ModelRequest } | undefined;
  private waitsForLateResults = false;
  private readonly hostedCallIds = new Set<string>();

  constructor(
    private readonly conversation: LogConversation,
    private readonly model = "",
  ) {}

  add(message: Message, place: string): void {
    const { conversation } = this;
    conversation.place ??= place;
    const { role, parts, reply } = message;
    const last = this.latest;
    // Read on its own, the output of a call that the provider ran looks like a result from the client.
    const [first] = parts;
    if (first?.type === "other" && first.hostedCallId) this.hostedCallIds.add(first.hostedCallId);
    if (first?.type === "result" && this.hostedCallIds.has(first.id)) return;
    if (role === "system") {
      conversation.setSetting({ system: textIn([message], role), tools: [] });
      return;
    }
    const sharesId = Boolean(reply?.id) && reply?.id === last?.message.reply?.id;
    const isSameTurn = last?.message.role === role && (sharesId || (message.isPiece && last.message.isPiece));
    let request = isSameTurn ? last?.request : undefined;
    if (role === "user") conversation.addUserText(textIn([message], role));
    else if (!request) {
      // A list that holds only responses does not show which results were sent back between them.
      const faults = last?.message.role !== role || reply?.id ? this.pairResults() : [];
      request = conversation.addImpliedStep(
        { startMs: null, model: reply?.model ?? this.model, faults },
        place,
      ).request;
    }
    if (request) {
      const known = request.calls.length;
      const stop = partsOf(parts, "call").length ? "tool_use" : "end";
      conversation.addPiece(request, reply ?? { parts, stop, usage: null, model: null });
      this.calls = this.calls.concat(request.calls.slice(known));
    }
    const turn = isSameTurn ? this.turns.at(-1) : undefined;
    if (turn) for (const part of parts) turn.parts.push(part);
    else this.turns.push({ role, parts: [...parts] });
    this.latest = { message, request };
  }

  end(): void {
    this.pairResults();
    this.conversation.close();
  }

  /** Pairs the latest calls with their results. The faults count only if another response shows that this was sent. */
  private pairResults(): Fault[] {
    const { turns, calls } = this;
    const parts = turns.flatMap((turn) => (turn.role === "assistant" ? turn.parts : []));
    const sent = turns.flatMap((turn) => partsOf(turn.parts, "result"));
    this.waitsForLateResults ||=
      sent.some((result) => result.isRunning) || partsOf(parts, "call").some((call) => call.isAsync);
    const reply: Reply = { id: null, model: null, parts, stop: calls.length ? "tool_use" : "end", usage: null };
    const request = { ...BLANK_REQUEST, turns: [...this.earlier, ...turns] };
    const { faults, results } = audit(reply, request, turns, false);
    for (const [index, call] of calls.entries()) {
      const result = results[index];
      if (result) this.conversation.sendBack(call, result);
    }
    const isWhole = turns.at(-1)?.role === "user" && !this.waitsForLateResults;
    [this.earlier, this.turns, this.calls] = [turns, [], []];
    return isWhole ? faults : [];
  }
}

export function readHistory(reading: LogFileContext, body: AnyJson, entries: unknown[], at: string): void {
  const conversation = new LogConversation(reading);
  const list = new MessageList(conversation, asText(body.model));
  const request = wireOfRequest(body)?.reader.readRequest(body);
  if (request) {
    conversation.place = at;
    conversation.setSetting({ system: request.system, tools: toolsOnOffer(request) });
  }
  attemptEach(reading, entries, `${at} message`, (entry, place) => {
    const message = readMessage(entry);
    if (!message) throw new Unreadable("not a message");
    list.add(message, place);
  });
  list.end();
}

export const messages: LogFormat = {
  name: "list of messages",
  keys: ["role", "choices", "output"],
  recognises: (value) =>
    Boolean(readMessage(value) ?? (Array.isArray(value) ? value : historyOf(value))?.some(readMessage)),
  reader(reading) {
    const loose = new MessageList(new LogConversation(reading));
    return {
      take(value, place) {
        const message = readMessage(value);
        if (message) loose.add(message, place);
        else readHistory(reading, value, historyOf(value) ?? value, place);
      },
      end: () => loose.end(),
    };
  },
};
