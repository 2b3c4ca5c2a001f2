import type { RecordedConversation, RecordedRequest } from "./conversation.js";
import type { ToolRuns } from "./tool-runs.js";

/** Only this many of the latest unfinished conversations are searched. */
const MAX_UNFINISHED = 32;

interface Unfinished {
  last: RecordedRequest;
  /** What the model answered when it was asked to sum the conversation up. */
  summary?: string;
}

/**
 * Follows a conversation whose whole history the agent has replaced with a summary. No id is left to go by, so the new
 * text must hold either the prompt and the last results, or the summary that the model wrote from them.
 */
export class Summaries {
  private readonly unfinished = new Map<RecordedConversation, Unfinished>();
  private readonly summarisers = new WeakMap<RecordedConversation, Unfinished>();

  constructor(private readonly runs: ToolRuns) {}

  /** Notes a response. `hasMoreToDo` says that its conversation has calls to run, or calls still to ask for. */
  addResponse(last: RecordedRequest, answer: string, hasMoreToDo: boolean): void {
    const { unfinished } = this;
    const summarised = this.summarisers.get(last.conversation);
    if (summarised) summarised.summary = answer;
    unfinished.delete(last.conversation);
    if (hasMoreToDo) unfinished.set(last.conversation, { last, summary: answer });
    if (unfinished.size > MAX_UNFINISHED) unfinished.delete(unfinished.keys().next().value as RecordedConversation);
  }

  /** Takes what would be a new conversation, and returns the request that it really continues, if any. */
  continuedBy(fresh: RecordedConversation): RecordedRequest | undefined {
    const { prompt, setting } = fresh;
    for (const [conversation, entry] of this.unfinished) {
      if (prompt === conversation.prompt) continue;
      const isSameAgent = setting === conversation.setting;
      const hasSummary = isSameAgent && entry.summary && prompt.includes(entry.summary);
      if (!hasSummary && !this.retells(prompt, entry.last)) continue;
      if (!isSameAgent) this.summarisers.set(fresh, entry);
      else if (this.unfinished.delete(conversation)) return entry.last;
    }
    return undefined;
  }

  private retells(text: string, { conversation, traced: { calls } }: RecordedRequest): boolean {
    return (
      calls.length > 0 &&
      text.includes(conversation.prompt) &&
      calls.every((call) => text.includes(call.id) || text.includes(this.runs.answerTo(call) ?? call.name))
    );
  }
}
