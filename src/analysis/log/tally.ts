import type { PriceList } from "../../api/prices.js";
import type { Cloned } from "../../base/cloned.js";
import { LIMITS } from "../../base/limits.js";
import { getOrAdd } from "../../base/lists.js";
import { DEFAULT_VARIANT } from "../../scenario/setup.js";
import type { CallDescription } from "../../trace/builder.js";
import { failureOf, type ModelRequest, type Trace } from "../../trace/trace.js";
import { Arm } from "../arm.js";
import { directCalls } from "../score.js";
import { Calendar } from "./calendar.js";
import { CandidateFinder } from "./candidates.js";
import { Counter } from "./counter.js";
import type { EffectGuesser } from "./effects.js";
import { excerptOf } from "./excerpt.js";
import { addSaved, type Candidate, CONFIDENCES, type ConversationTraffic, type Found, type LogFacts } from "./facts.js";
import { HabitTally } from "./habits.js";
import type { ConversationListener, LoggedRequest } from "./listener.js";
import type { Period } from "./period.js";

export const UNKNOWN_MODEL = "unknown";
/** For each model, the first conversations are kept for drawing. A long one is kept only if it is the very first. */
const DRAWN = { conversations: 10, requests: 200, candidates: 10 };
/** A time outside these is on a recording's own clock, or is a converter's placeholder. */
const DATES = { fromMs: Date.UTC(2000, 0), untilMs: Date.UTC(2200, 0) };

interface LogTallyOptions {
  /** The name of the logs, as the rows show it. */
  name: string;
  prices: PriceList;
  guessEffect: EffectGuesser;
  /** Whether the inputs of calls and the API's errors are to be shown. */
  keepsText: boolean;
  period?: Period;
}

interface ModelTally {
  arm: Arm;
  counter: Counter;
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

/** What a tally has added up, as data that can be sent to another thread. */
export type TallyData = Cloned<ReturnType<LogTally["data"]>>;

/** All the conversations of some logs, as a few numbers each. */
export class LogTally {
  readonly all = new Counter();
  readonly models = new Map<string, ModelTally>();
  readonly batchSizes = new Map<number, number>();
  readonly conversations = new Best<ConversationTraffic>(
    LIMITS.listedConversations,
    (a, b) => b.toolResponses - a.toolResponses,
  );
  readonly candidates = new Best<Candidate>(LIMITS.listedCandidates, byLargestSaving);
  readonly drawnCandidates = new Best<Found>(DRAWN.candidates, (a, b) => byLargestSaving(a.candidate, b.candidate));
  readonly couldSave = Object.fromEntries(
    CONFIDENCES.map((key) => [key, { candidates: 0, roundTrips: 0, ms: null, inputTokens: null, costUsd: null }]),
  ) as LogFacts["couldSave"];
  /** The tools that are only guessed to be reads. */
  readonly guessedReads = new Set<string>();
  conversationCount = 0;
  hasLongConversations = false;

  readonly habits = new HabitTally();
  readonly calendar: Calendar;
  /** The round trips that could be saved, but whose time or cost is unknown. */
  readonly unmeasured = { ms: 0, costUsd: 0 };
  /** Whether the logs show any direct call with its result. Only those can be in a candidate. */
  hasResults = false;

  constructor(private readonly options: LogTallyOptions) {
    this.calendar = new Calendar(options.period ?? {});
  }

  listen(place: string, format = ""): ConversationListener {
    const { guessEffect, prices, keepsText } = this.options;
    // What is found waits for the first trace, by when the conversation's date says whether it counts.
    const found: Found[] = [];
    const finder = new CandidateFinder(guessEffect, prices, (each) => {
      if (!keepsText) each.candidate.inputs = undefined;
      found.push(each);
    });
    const counter = new Counter();
    const [models, guessedReads] = [new Set<string>(), new Set<string>()];
    let [beganMs, endedMs]: (number | null)[] = [null, null];
    let isCounted: boolean | undefined;
    let [source, roundTrips, hasResults] = [format, 0, false];
    const addFound = (): void => {
      for (const each of found.splice(0)) if (isCounted) roundTrips += this.addCandidate(each, source);
    };
    return {
      describeCall: (name, input) => this.describeCall(name, input, guessedReads),
      onRequest: (logged) => {
        const { request, results } = logged;
        endedMs = dateOf(logged) ?? endedMs;
        if (isCounted === undefined) beganMs ??= endedMs;
        source = request.codingAgent ?? source;
        hasResults ||= results.length > 0 && directCalls(request).length > 0;
        if (isCounted !== false) finder.add(logged);
      },
      onTrace: (trace, isCut) => {
        isCounted ??= this.calendar.admit(beganMs ?? null);
        addFound();
        if (!isCounted) return;
        this.hasLongConversations ||= isCut;
        models.add(this.addTrace(trace, counter));
      },
      onEnd: () => {
        if (!isCounted) return;
        finder.flush();
        addFound();
        this.conversationCount++;
        this.hasResults ||= hasResults;
        for (const name of guessedReads) this.guessedReads.add(name);
        const { sums, rounds, batchedCalls: calls } = counter;
        const { responses, toolResponses } = sums;
        const counts = {
          conversations: 1,
          responses,
          judged: hasResults || !toolResponses ? responses : 0,
          roundTrips,
          rounds,
          calls,
        };
        if (beganMs && endedMs) this.calendar.add(beganMs, endedMs, counts);
        // Most conversations of a large log are not listed, and making an entry for each would be slow.
        if (toolResponses <= (this.conversations.last?.toolResponses ?? -1)) return;
        this.conversations.add({ place, models: [...models], ...counter.traffic() });
      },
    };
  }

  data() {
    const { options, conversations, candidates, drawnCandidates, ...fields } = this as LogTally;
    return {
      ...fields,
      conversations: conversations.list(),
      candidates: candidates.list(),
      drawnCandidates: drawnCandidates.list(),
    };
  }

  excerpts(): Trace[] {
    const { prices, keepsText } = this.options;
    return this.drawnCandidates
      .list()
      .map(({ next, ...found }) =>
        excerptOf({ ...found, next: next && !keepsText ? withoutQuote(next) : next }, prices),
      );
  }

  /** Adds the tally of logs that come after its own. The result is that of reading them all in one pass. */
  merge(later: TallyData): void {
    this.all.merge(later.all);
    for (const [model, added] of later.models) {
      const { arm, counter } = this.entryFor(model);
      arm.append(added.arm);
      counter.merge(added.counter);
      dropLongDrawings(arm);
    }
    for (const [size, responses] of later.batchSizes) this.countBatches(size, responses);
    for (const conversation of later.conversations) this.conversations.add(conversation);
    for (const candidate of later.candidates) this.candidates.add(candidate);
    for (const found of later.drawnCandidates) this.drawnCandidates.add(found);
    for (const key of CONFIDENCES) {
      addSaved(this.couldSave[key], later.couldSave[key]);
      this.couldSave[key].candidates += later.couldSave[key].candidates;
    }
    this.habits.merge(later.habits);
    this.calendar.merge(later.calendar);
    for (const key of ["ms", "costUsd"] as const) this.unmeasured[key] += later.unmeasured[key];
    this.hasResults ||= later.hasResults;
    for (const name of later.guessedReads) this.guessedReads.add(name);
    this.conversationCount += later.conversationCount;
    this.hasLongConversations ||= later.hasLongConversations;
  }

  /** Guesses a call's effect, and drops its input unless that is to be shown. */
  private describeCall(name: string, input: unknown, guessedReads: Set<string>): CallDescription {
    const { effect, isKnown } = this.options.guessEffect(name, input);
    if (effect === "read" && !isKnown) guessedReads.add(name);
    // A finding must not depend on a guess that a tool writes.
    const usableEffect = isKnown || effect === "read" ? effect : null;
    return { input: this.options.keepsText ? input : null, expected: null, effect: usableEffect };
  }

  /** Returns the name of the trace's model. */
  private addTrace(trace: Trace, conversation: Counter): string {
    const { keepsText } = this.options;
    const model = trace.requests[0]?.model || UNKNOWN_MODEL;
    const entry = this.entryFor(model);
    const requests = keepsText ? trace.requests : trace.requests.map(withoutQuote);
    for (const request of requests) {
      this.all.add(request);
      entry.counter.add(request);
      conversation.add(request);
      const size = directCalls(request).length;
      if (size) this.countBatches(size, 1);
    }
    entry.arm.add(entry.arm.length, { ...trace, requests, failure: failureOf(requests.at(-1) as ModelRequest) });
    dropLongDrawings(entry.arm);
    return model;
  }

  private entryFor(model: string): ModelTally {
    const name = { scenario: this.options.name, model, variant: DEFAULT_VARIANT, strategy: "log" } as const;
    return getOrAdd(this.models, model, () => ({
      arm: new Arm(name, null, DRAWN.conversations),
      counter: new Counter(),
    }));
  }

  private countBatches(size: number, responses: number): void {
    this.batchSizes.set(size, (this.batchSizes.get(size) ?? 0) + responses);
  }

  /** Returns the round trips that it adds to the saving. */
  private addCandidate(found: Found, source: string): number {
    const { candidate } = found;
    const { readOnly, roundTrips } = candidate;
    addSaved(this.couldSave[readOnly], candidate);
    this.couldSave[readOnly].candidates++;
    this.candidates.add(candidate);
    this.drawnCandidates.add(found);
    if (readOnly === "unknown") return 0;
    this.habits.add(found, source);
    for (const key of ["ms", "costUsd"] as const) if (candidate[key] === null) this.unmeasured[key] += roundTrips;
    return roundTrips;
  }
}

function dateOf({ request, dateMs }: LoggedRequest): number | null {
  const ms = dateMs ?? request.startMs ?? request.endMs ?? request.calls[0]?.startMs ?? 0;
  return ms >= DATES.fromMs && ms < DATES.untilMs ? ms : null;
}

function dropLongDrawings({ kept }: Arm): void {
  for (const [trial, { requests }] of kept) if (trial > 0 && requests.length > DRAWN.requests) kept.delete(trial);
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
