import { costOf } from "../api/cost.js";
import type { PriceList } from "../api/prices.js";
import type { ApiRequest, ToolDefinition } from "../api/wire.js";
import { roundMs } from "../base/clock.js";
import { MIB } from "../base/limits.js";
import { type ModelRequest, type Mutable, type ToolCall, type Trace, withTimes } from "./trace.js";

/**
 * A conversation's requests with the text that a trace does not keep. The recorder and every log reader make
 * transcripts. The traces of a log, its candidates for batching and the drafts of scenarios are functions of them.
 */
export interface Transcript {
  /** Where it starts, such as "session.jsonl:12". */
  place: string;
  /** The format of its log. */
  format?: string;
  /** The first definition of each tool that it offered. */
  tools: Map<string, ToolDefinition>;
  steps: TranscriptStep[];
  /** For a sub-agent: the call that started it, if that is known. */
  startedBy?: ToolCall;
  /** It was too long to hold, so it goes on in another transcript with the same place. */
  isCut?: boolean;
}

/** One request and its response. Its times are on the sender's clock. */
export interface TranscriptStep {
  request: Mutable<ModelRequest>;
  /** The index of the step whose response it continues. */
  parent: number | null;
  place: string;
  system: string;
  /** The names of the tools that it offers, as one text that can be compared. */
  toolNames: string;
  /** What the user has said since the response that it continues. */
  userText: string;
  /** The result of each of its calls, where that is known. */
  results: (string | undefined)[];
  /** The response's copies in resumed and forked sessions have the same key. */
  key?: string;
  /** When it was sent, in a log that has dates but no durations. */
  dateMs?: number | null;
  /** For a rejected request: its status or its type of error. Unlike the API's message, this quotes nothing. */
  status?: string;
  /** Only where the request and the response were seen whole. */
  messages?: StepMessages;
}

interface StepMessages {
  /** The text of each message and result that is new in the request. */
  sent: string[];
  /** Like `userText`, but without the earlier turns of a history that the conversation begins with. */
  prompt: string;
  wantsJson: boolean;
  isForced: boolean;
  /** The text of the response. It is unset if no response came that the loop could use. */
  answer?: string;
}

export type Setting = Pick<ApiRequest, "system" | "tools">;

/** Makes a transcript as its requests come. */
export class TranscriptBuilder {
  protected steps: TranscriptStep[] = [];
  protected tools = new Map<string, ToolDefinition>();
  private system = "";
  private toolNames = "";
  protected userText = "";

  /** The place is that of the first step, unless it is given. */
  constructor(public place?: string) {}

  /** Sets the system prompt and the tools of the requests that follow. */
  setSetting({ system, tools }: Setting): void {
    // Each request brings its own copy of the system prompt, and only one is kept.
    if (system !== this.system) this.system = system;
    const toolNames = tools
      .map(({ name }) => name)
      .sort()
      .join();
    if (toolNames !== this.toolNames) this.toolNames = toolNames;
    for (const tool of tools) if (!this.tools.has(tool.name)) this.tools.set(tool.name, tool);
  }

  /** Adds text from the user, which belongs to the next request. */
  addUserText(text: string): void {
    if (text.trim()) this.userText = this.userText && this.userText.length < MIB ? `${this.userText}\n\n${text}` : text;
  }

  /** The default `parent` is the latest request that was not rejected. */
  addStep(request: ModelRequest, place: string, parent?: ModelRequest | null): TranscriptStep {
    const { steps, system, toolNames, userText } = this;
    const isParent = (step: TranscriptStep): boolean =>
      parent ? step.request === parent : step.request.stop !== "rejected";
    const index = parent === null ? -1 : steps.findLastIndex(isParent);
    const step = { request, parent: index < 0 ? null : index, place, system, toolNames, userText, results: [] };
    steps.push(step);
    this.userText = "";
    return step;
  }

  /** Only the first result of a call counts. */
  addResult(call: ToolCall, text: string): void {
    const step = this.steps.findLast(({ request }) => request.calls.includes(call));
    if (step) step.results[step.request.calls.indexOf(call)] ??= text;
  }

  build(): Transcript {
    const { steps, tools } = this;
    return { place: this.place ?? steps[0]?.place ?? "", tools, steps };
  }
}

/** The trace of some steps of one conversation. Its times count from `zero`, or else from the first known start. */
export function traceOf(
  steps: readonly Pick<TranscriptStep, "request" | "parent" | "dateMs">[],
  prices: PriceList,
  zero = steps.find(({ request }) => request.startMs !== null)?.request.startMs ?? null,
): Trace {
  const fromZero = (ms: number): number | null => (zero === null ? null : roundMs(ms - zero));
  const requests = steps.map(({ request: seen, parent, dateMs }) => {
    const { usage, model = "", servedModel, startMs, endMs } = seen;
    const request = withTimes(seen, fromZero);
    request.conversation = 0;
    request.parent = parent;
    request.costUsd ??= costOf(usage, prices(model, servedModel), prices, startMs ?? endMs ?? dateMs);
    return request;
  });
  return { requests, failure: null, retries: 0, retryWaitMs: 0 };
}
