import { isForced, toolsOnOffer } from "../api/tools-on-offer.js";
import { lastUserText, textIn, textsSent } from "../api/turns.js";
import type { ApiRequest, Reply, ToolDefinition } from "../api/wire.js";
import { getOrAdd } from "../base/lists.js";
import type { RecordedConversation } from "../observe/conversation.js";
import type { Exchange } from "../observe/recorder.js";
import type { ModelRequest, ToolCall } from "../trace/trace.js";

/** One request, with the text around it that a trace does not keep. */
export interface TranscriptStep {
  request: ModelRequest;
  /** What the user has said since the response that it continues. */
  userText: string;
  /** The text of its response. */
  text: string;
  wantsJson: boolean;
  isForced: boolean;
  /** Whether it has another system prompt, or other tools, than the request that it continues. */
  hasNewSetting: boolean;
  /** The first usable request that continued it. */
  next?: TranscriptStep;
}

export interface TranscriptConversation {
  recorded: RecordedConversation;
  system: string;
  /** All that any of its requests offered. */
  tools: Set<string>;
  /** The texts that its requests have brought, each once: system prompts, messages and results. */
  texts: Set<string>;
  /** Its first request that got a usable response. */
  first?: TranscriptStep;
}

const USABLE_STOPS: ModelRequest["stop"][] = ["tool_use", "end", "truncated", "pause", "empty", "refusal"];

export function stepsIn({ first }: TranscriptConversation): TranscriptStep[] {
  const steps: TranscriptStep[] = [];
  for (let step = first; step; step = step.next) steps.push(step);
  return steps;
}

/** Keeps the text of recorded traffic, once for each message, so that a scenario can be written from it. */
export class Transcript {
  readonly conversations = new Map<RecordedConversation, TranscriptConversation>();
  /** The first definition of each tool. */
  readonly tools = new Map<string, ToolDefinition>();
  readonly results = new Map<ToolCall, string>();
  private readonly steps = new Map<ModelRequest, TranscriptStep & { setting: string; parent?: TranscriptStep }>();
  /** Equal texts share one string, since each request brings its own copy of the system prompt. */
  private readonly texts = new Map<string, string>();

  addRequest({ request, parent, added, results, recorded }: Exchange): void {
    const offered = toolsOnOffer(request).filter((tool) => !tool.isSearch);
    const system = this.shared(request.system);
    const conversation = getOrAdd(this.conversations, recorded.conversation, () => ({
      recorded: recorded.conversation,
      system,
      tools: new Set<string>(),
      texts: new Set<string>(),
    }));
    for (const tool of offered) {
      conversation.tools.add(tool.name);
      if (!this.tools.has(tool.name)) this.tools.set(tool.name, tool);
    }
    for (const [index, call] of parent?.owner.traced.calls.entries() ?? []) {
      if (results[index] && !this.results.has(call)) this.results.set(call, results[index].content);
    }
    const before = recorded.traced.parent === null ? undefined : parent && this.steps.get(parent.owner.traced);
    const news = before ? added.filter(({ role }) => role !== "assistant") : request.turns;
    for (const text of [system, ...textsSent(news)]) conversation.texts.add(text);
    const setting = this.shared(system + offered.map(({ name }) => name));
    // A retry takes the place of the first attempt, and is the same step.
    if (this.steps.has(recorded.traced)) return;
    this.steps.set(recorded.traced, {
      request: recorded.traced,
      userText: before ? textIn(added, "user") : lastUserText(request.turns),
      text: "",
      ...formOf(request),
      hasNewSetting: before !== undefined && before.setting !== setting,
      setting,
      parent: before,
    });
  }

  addReply({ recorded }: Exchange, { parts }: Reply): void {
    const [step, conversation] = [this.steps.get(recorded.traced), this.conversations.get(recorded.conversation)];
    const { stop, errorCause } = recorded.traced;
    // An app may stop reading a stream once it has what it needs.
    if (!step || !conversation || !(USABLE_STOPS.includes(stop) || (stop === "cut" && !errorCause && parts.length)))
      return;
    step.text = textIn([{ role: "assistant", parts }], "assistant");
    if (step.parent) step.parent.next ??= step;
    else conversation.first ??= step;
  }

  private shared(text: string): string {
    return getOrAdd(this.texts, text, () => text);
  }
}

function formOf({ answerSchema, toolChoice }: ApiRequest): Pick<TranscriptStep, "wantsJson" | "isForced"> {
  return { wantsJson: answerSchema !== undefined, isForced: isForced(toolChoice) };
}
