import type { PriceList } from "../../api/prices.js";
import { LIMITS } from "../../base/limits.js";
import { getOrAdd } from "../../base/lists.js";
import { DEFAULT_VARIANT } from "../../scenario/matrix.js";
import type { CallDescription } from "../../trace/builder.js";
import { failureOf, type ModelRequest, type Trace } from "../../trace/trace.js";
import { Arm } from "../arm.js";
import { directCalls } from "../score.js";
import { CandidateFinder } from "./candidates.js";
import { Counter } from "./counter.js";
import type { EffectGuesser } from "./effects.js";
import { addKnown, type Candidate, CONFIDENCES, type ConversationTraffic, type LogFacts } from "./facts.js";
import type { ConversationListener } from "./listener.js";

const UNKNOWN_MODEL = "unknown";
/** For each model, the first conversations are kept for drawing. A long one is kept only if it is the very first. */
const DRAWN = { conversations: 10, requests: 200 };

interface LogTallyOptions {
  /** The name of the logs, as the rows show it. */
  name: string;
  prices: PriceList;
  guessEffect: EffectGuesser;
  /** Whether the inputs of calls and the API's errors are to be shown. */
  keepsText: boolean;
}

/** Keeps only the first `maxItems` items in the given order. */
class Best<Item> {
  /** The worst item that is still listed, once the list has been full. */
  last: Item | undefined;
  private items: Item[] = [];

  constructor(
    private readonly maxItems: number,
    private readonly order: (a: Item, b: Item) => number,
  ) {}

  add(item: Item): void {
    if (this.items.push(item) <= 2 * this.maxItems) return;
    this.items = this.list();
    this.last = this.items.at(-1);
  }

  list(): Item[] {
    return this.items.sort(this.order).slice(0, this.maxItems);
  }
}

function byLargestSaving(a: Candidate, b: Candidate): number {
  return (
    Number(a.readOnly === "unknown") - Number(b.readOnly === "unknown") ||
    b.roundTrips - a.roundTrips ||
    (b.ms ?? 0) - (a.ms ?? 0) ||
    (b.inputTokens ?? 0) - (a.inputTokens ?? 0)
  );
}

/** All the conversations of some logs, as a few numbers each. */
export class LogTally {
  readonly all = new Counter();
  readonly models = new Map<string, { arm: Arm; counter: Counter }>();
  readonly batchSizes = new Map<number, number>();
  readonly conversations = new Best<ConversationTraffic>(
    LIMITS.listedConversations,
    (a, b) => b.toolResponses - a.toolResponses,
  );
  readonly candidates = new Best<Candidate>(LIMITS.listedCandidates, byLargestSaving);
  readonly couldSave = Object.fromEntries(
    CONFIDENCES.map((key) => [key, { candidates: 0, roundTrips: 0, ms: null, inputTokens: null, costUsd: null }]),
  ) as LogFacts["couldSave"];
  /** The tools that are only guessed to be reads. */
  readonly guessedReads = new Set<string>();
  conversationCount = 0;
  hasLongConversations = false;

  constructor(private readonly options: LogTallyOptions) {}

  listen(place: string): ConversationListener {
    const { guessEffect, prices } = this.options;
    const finder = new CandidateFinder(guessEffect, prices, (candidate) => this.addCandidate(candidate));
    const counter = new Counter();
    const models = new Set<string>();
    return {
      describeCall: this.describeCall,
      onRequest: (logged) => finder.add(logged),
      onTrace: (trace, isCut) => {
        this.hasLongConversations ||= isCut;
        models.add(this.addTrace(trace, counter));
      },
      onEnd: () => {
        finder.flush();
        this.conversationCount++;
        // Most conversations of a large log are not listed, and making an entry for each would be slow.
        if (counter.totals().toolResponses <= (this.conversations.last?.toolResponses ?? -1)) return;
        this.conversations.add({ place, models: [...models], ...counter.traffic() });
      },
    };
  }

  /** Guesses a call's effect, and drops its input unless that is to be shown. */
  private readonly describeCall = (name: string, input: unknown): CallDescription => {
    const { effect, isKnown } = this.options.guessEffect(name, input);
    if (effect === "read" && !isKnown) this.guessedReads.add(name);
    // A finding must not depend on a guess that a tool writes.
    const usableEffect = isKnown || effect === "read" ? effect : null;
    return { input: this.options.keepsText ? input : null, expected: null, effect: usableEffect };
  };

  /** Returns the name of the trace's model. */
  private addTrace(trace: Trace, conversation: Counter): string {
    const { name, keepsText } = this.options;
    const model = trace.requests[0]?.model || UNKNOWN_MODEL;
    const entry = getOrAdd(this.models, model, () => ({
      arm: new Arm({ scenario: name, model, variant: DEFAULT_VARIANT, strategy: "log" }, null, DRAWN.conversations),
      counter: new Counter(),
    }));
    const requests = keepsText ? trace.requests : trace.requests.map(withoutQuote);
    for (const request of requests) {
      this.all.add(request);
      entry.counter.add(request);
      conversation.add(request);
      const size = directCalls(request).length;
      if (size) this.batchSizes.set(size, (this.batchSizes.get(size) ?? 0) + 1);
    }
    const trial = entry.arm.length;
    entry.arm.add(trial, { ...trace, requests, failure: failureOf(requests.at(-1) as ModelRequest) });
    if (trial > 0 && trace.requests.length > DRAWN.requests) entry.arm.kept.delete(trial);
    return model;
  }

  private addCandidate(candidate: Candidate): void {
    const sum = this.couldSave[candidate.readOnly];
    sum.candidates++;
    sum.roundTrips += candidate.roundTrips;
    for (const key of ["ms", "inputTokens", "costUsd"] as const) sum[key] = addKnown(sum[key], candidate[key]);
    if (!this.options.keepsText) candidate.inputs = undefined;
    this.candidates.add(candidate);
  }
}

/** An API's error can quote the request. Only the text before the colon is safe, because a log reader wrote it. */
function withoutQuote(request: ModelRequest): ModelRequest {
  const { stop, detail } = request;
  if (!detail || (stop !== "rejected" && stop !== "cut")) return request;
  return {
    ...request,
    detail: stop === "cut" ? undefined : `${detail.split(":")[0]}. Add --text to see the API's message.`,
  };
}
