import type { ToolResult } from "../api/wire.js";
import type { ToolCall } from "../trace/trace.js";
import type { AskedCall, RecordedConversation, RecordedRequest } from "./conversation.js";
import { normalized } from "./results.js";

/** Only this many of the latest texts are searched, so that the work for a request does not grow with the traffic. */
const MAX_TEXTS = 512;
/** A shorter text could stand inside another by chance. */
const MIN_LENGTH = { equal: 4, inside: 12 };

function textsIn(value: unknown): string[] {
  if (typeof value === "string") return value.length < MIN_LENGTH.equal ? [] : [value.trim()];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(textsIn) : [];
}

const isPhrase = (text: string): boolean => text.length >= MIN_LENGTH.inside && /\s|[^\p{ASCII}]/u.test(text);

function keepLatest<Item>(list: Item[], item: Item): void {
  if (list.push(item) > 2 * MAX_TEXTS) list.splice(0, MAX_TEXTS);
}

/** Links a conversation to the call that started it. Time alone is never evidence: text must have passed between them. */
export class SubAgents {
  private readonly inputs: (AskedCall & { text: string; isPhrase: boolean })[] = [];
  private readonly answers: { last: RecordedRequest; startMs: number; text: string }[] = [];
  private readonly startsMs = new WeakMap<RecordedConversation, number>();
  private readonly parents = new WeakSet<ToolCall>();
  /** The settings of conversations that no call started. Another user may well say what a model has just looked up. */
  private readonly topSettings = new Set<string>();

  constructor(private readonly open: ReadonlySet<RecordedRequest>) {}

  addCall(asked: AskedCall): void {
    for (const text of textsIn(asked.call.input)) keepLatest(this.inputs, { ...asked, text, isPhrase: isPhrase(text) });
  }

  /** Finds the running call whose input holds a new conversation's prompt, or a phrase of it. */
  byPrompt(conversation: RecordedConversation, startMs: number): AskedCall | undefined {
    this.startsMs.set(conversation, startMs);
    if (this.topSettings.has(conversation.setting)) return undefined;
    const prompt = conversation.prompt.trim();
    const isPromptPhrase = isPhrase(prompt);
    const [best, ...others] = this.inputs
      .filter(({ recorded, call }) => this.open.has(recorded) && (call.readyMs ?? 0) <= startMs && call.endMs === null)
      .filter(
        ({ text, isPhrase }) =>
          text === prompt || (isPhrase && prompt.includes(text)) || (isPromptPhrase && text.includes(prompt)),
      )
      .sort(
        (a, b) => b.text.length - a.text.length || Number(this.parents.has(a.call)) - Number(this.parents.has(b.call)),
      );
    // If two tools were given the same text, only the answer can tell which of them started it.
    if (others.some(({ text, call }) => text === best?.text && call.name !== best.call.name)) return undefined;
    if (best) this.parents.add(best.call);
    else if (this.topSettings.add(conversation.setting).size > MAX_TEXTS) this.topSettings.clear();
    return best;
  }

  addAnswer(last: RecordedRequest, text: string): void {
    const startMs = this.startsMs.get(last.conversation);
    if (startMs !== undefined && !last.conversation.startedBy && this.open.size)
      keepLatest(this.answers, { last, startMs, text });
  }

  /** Finds the conversation that ran during a call, and whose answer is in the call's result. */
  byAnswer({ call, recorded }: AskedCall, { content }: ToolResult): RecordedRequest | undefined {
    if (this.parents.has(call) || content.length < MIN_LENGTH.inside) return undefined;
    const askedMs = call.readyMs ?? recorded.traced.endMs ?? Number.POSITIVE_INFINITY;
    const during = this.answers.filter(({ last, startMs }) => startMs >= askedMs && !last.conversation.startedBy);
    const result = during.length ? normalized(content) : "";
    const [found, rival] = during.filter(({ text }) => {
      const answer = normalized(text);
      return answer.length >= MIN_LENGTH.inside && result.includes(answer);
    });
    return rival ? undefined : found?.last;
  }
}
