import type { Call, Reply, ToolResult } from "../api/wire.js";
import { LIMITS, MIB } from "../base/limits.js";
import { getOrAdd } from "../base/lists.js";
import { reportsFailure } from "../mock/traced-call.js";
import { type RequestEvent, TraceBuilder } from "../trace/builder.js";
import type { ModelRequest, ToolCall } from "../trace/trace.js";
import { TranscriptBuilder, type TranscriptStep } from "../trace/transcript.js";
import type { LogFileContext } from "./format.js";

/** A conversation is closed once the log has grown by about this much without adding to it. */
const IDLE_AFTER = { requests: 2_000, characters: 8 * MIB };
/** Conversations that hold more text than this, alone or together, are cut. */
const MAX_CHARACTERS = 32 * MIB;

function charactersIn(value: unknown): number {
  if (typeof value === "string") return value.length;
  let count = 0;
  if (typeof value === "object" && value !== null) for (const item of Object.values(value)) count += charactersIn(item);
  return count;
}

/** Makes the transcripts of a logged conversation, and hands each to its file. After `close`, it begins a new one. */
export class LogConversation extends TranscriptBuilder {
  /** Makes its requests, and takes the events of their responses and calls. */
  trace = new TraceBuilder();
  /** About how much text it holds. */
  characters = 0;
  mustBeCut = false;
  onStep?: (characters: number) => void;

  constructor(
    protected readonly file: LogFileContext,
    place?: string,
  ) {
    super(place);
  }

  get latest(): TranscriptStep | undefined {
    return this.steps.at(-1);
  }

  override addStep(request: ModelRequest, place: string, parent?: ModelRequest | null): TranscriptStep {
    const { latest, steps } = this;
    const isCut = this.mustBeCut || steps.length >= LIMITS.requestsInTrace || this.characters > MAX_CHARACTERS;
    if (isCut) this.handOver(true);
    const step = super.addStep(request, place, parent);
    // What the user last asked for still holds.
    if (isCut) step.userText ||= steps.findLast(({ userText }) => userText)?.userText ?? "";
    const characters = charactersIn([
      step.userText,
      step.system !== latest?.system && step.system,
      latest?.messages?.sent ?? latest?.results,
      latest?.messages?.answer,
      latest?.request.calls.map(({ input }) => input),
    ]);
    this.characters += characters;
    this.onStep?.(characters);
    return step;
  }

  /** Adds a request for a log that holds only responses. The response may follow in pieces. */
  addImpliedStep(event: RequestEvent, place: string): TranscriptStep {
    const request = this.trace.request(event);
    this.trace.response(request, { stop: "end" });
    return this.addStep(request, place);
  }

  /** Adds a response, or a piece of one. A piece may repeat the calls of an earlier piece. */
  addPiece(request: ModelRequest, piece: Omit<Reply, "id">, readyMs: number | null = null): void {
    const { parts, stop, detail, usage, model } = piece;
    const known = request.calls.length;
    for (const part of parts) {
      if (part.type !== "call") continue;
      const isRepeat = part.id !== "" && request.calls.some(({ id }, index) => index < known && id === part.id);
      if (!isRepeat) this.addCall(request, part, readyMs);
    }
    this.trace.response(request, { stop: stop === "end" ? undefined : stop, detail, usage, model });
  }

  addCall(request: ModelRequest, call: Call, readyMs: number | null): ToolCall {
    return this.trace.call(request, call, readyMs, (_, input) => ({ input, expected: null, effect: null }));
  }

  /** Adds the result that the model got, and takes the call's outcome from it, as the log has no other sign of that. */
  sendBack(call: ToolCall, result: ToolResult): void {
    const didFail = reportsFailure(result, null);
    this.trace.tool(call, didFail ? { sentBack: "error", outcome: "error" } : { sentBack: "result", outcome: "ok" });
    this.addResult(call, result.content);
  }

  close(): void {
    if (this.steps.length) this.handOver(false);
    [this.place, this.userText] = [undefined, ""];
  }

  private handOver(isCut: boolean): void {
    const transcript = { ...this.build(), isCut };
    this.place = transcript.place;
    this.tools = new Map(isCut ? this.tools : []);
    this.steps = [];
    this.trace = new TraceBuilder();
    this.characters = 0;
    this.mustBeCut = false;
    this.file.addTranscript(transcript);
  }
}

/** The conversations of a log in which several go on at once. Each reader chooses its own keys for them. */
export class OpenConversations<Conversation extends LogConversation> {
  private open = new Map<unknown, Conversation>();
  /** The conversations that have grown since idle ones were last closed, and by how much in all. */
  private active = new Set<Conversation>();
  private growth = { requests: 0, characters: 0 };

  constructor(private readonly create: (place: string) => Conversation) {}

  /** Call this for each entry instead of keeping the result, because idle conversations get closed. */
  get(key: unknown, place: string): Conversation {
    const conversation = getOrAdd(this.open, key, () => this.begin(place));
    this.active.add(conversation);
    const { requests, characters } = this.growth;
    if (requests > IDLE_AFTER.requests || characters > IDLE_AFTER.characters) {
      this.closeIdle();
      this.active.add(conversation);
    }
    return conversation;
  }

  has(key: unknown): boolean {
    return this.open.has(key);
  }

  closeAll(): void {
    this.active.clear();
    this.closeIdle();
  }

  closeIdle(): void {
    const { open, active } = this;
    // Deleting from one long-lived map would keep closed conversations alive until the next full collection.
    [this.open, this.active, this.growth] = [new Map(), new Set(), { requests: 0, characters: 0 }];
    let characters = 0;
    for (const conversation of active) characters += conversation.characters;
    for (const [key, conversation] of open) {
      if (!active.has(conversation)) conversation.close();
      else {
        conversation.mustBeCut ||= characters > MAX_CHARACTERS;
        this.open.set(key, conversation);
      }
    }
  }

  private begin(place: string): Conversation {
    const conversation = this.create(place);
    conversation.onStep = (characters) => {
      this.growth.requests++;
      this.growth.characters += characters;
    };
    return conversation;
  }
}
