import type { PriceList } from "../../api/prices.js";
import { LIMITS } from "../../base/limits.js";
import { getOrAdd } from "../../base/lists.js";
import { DEFAULT_VARIANT } from "../../scenario/setup.js";
import type { Step } from "../../trace/conversations.js";
import { failureOf, type ModelRequest, type Trace } from "../../trace/trace.js";
import { traceOf } from "../../trace/transcript.js";
import { Arm } from "../arm.js";
import { roundNoise } from "../statistics.js";
import { directCalls } from "../trial/score.js";
import { Calendar } from "./calendar.js";
import type { Run } from "./candidates.js";
import { excerptOf, savedByMerging } from "./estimate.js";
import {
  addKnown,
  addSaved,
  type Candidate,
  CONFIDENCES,
  type ConversationTraffic,
  type LogFacts,
  type Totals,
  type TrafficTotals,
} from "./facts.js";
import { HabitTally, worstOf } from "./habits.js";
import type { Period } from "./period.js";
import { type ConversationRows, onlyResponses, type ResponseRow, SeenKeys } from "./rows.js";

export const UNKNOWN_MODEL = "unknown";
/** For each model, the first conversations are kept for drawing. A long one is kept only if it is the very first. */
const DRAWN = { conversations: 10, requests: 200, candidates: 10 };
/** A time outside these is on a recording's own clock, or is a converter's placeholder. */
const DATES = { fromMs: Date.UTC(2000, 0), untilMs: Date.UTC(2200, 0) };

interface LogTallyOptions {
  /** The name of the logs, as the rows show it. */
  name: string;
  prices: PriceList;
  /** Whether the inputs of calls are to be shown. */
  keepsText: boolean;
  period?: Period;
}

interface ModelTally {
  arm: Arm;
  counter: Counter;
  /** Where each kind of finding was first seen. */
  places: Map<string, string | undefined>;
}

/** The sums of one conversation, which may come in several parts. */
interface ConversationTally {
  beganMs: number | null;
  endedMs: number | null;
  /** Whether it began in the period that was asked for. */
  isCounted: boolean;
  counter: Counter;
  models: Set<string>;
  roundTrips: number;
  hasResults: boolean;
}

/** Adds up the requests of a log, a model or a conversation. */
class Counter {
  /** These count the responses that reported no usage, and those that have usage but no price. */
  withoutUsage = 0;
  unpriced = 0;
  /** Those without usage whose output tokens are known all the same. */
  outputOnly = 0;
  /** Responses that had, or may have had, tool calls which the log does not list. */
  unlisted = 0;
  readonly sums: Totals = {
    responses: 0,
    toolResponses: 0,
    toolCalls: 0,
    inputTokens: null,
    outputTokens: null,
    errors: 0,
  };
  costUsd: number | null = null;
  rounds = 0;
  batchedCalls = 0;

  add(request: ModelRequest): void {
    const { sums } = this;
    const { stop, calls, usage, outputTokens, costUsd } = request;
    if (stop === "rejected") {
      sums.errors++;
      return;
    }
    sums.responses++;
    if (calls.length || request.hasUnlistedCalls) sums.toolResponses++;
    if (request.hasUnlistedCalls || request.mayHaveCalls) this.unlisted++;
    sums.toolCalls = addKnown(sums.toolCalls, calls.length);
    sums.inputTokens = addKnown(sums.inputTokens, usage?.inputTokens);
    sums.outputTokens = addKnown(sums.outputTokens, usage?.outputTokens ?? outputTokens);
    this.costUsd = addKnown(this.costUsd, costUsd);
    if (outputTokens !== undefined) this.outputOnly++;
    if (!usage) this.withoutUsage++;
    else if (costUsd === null) this.unpriced++;
    const size = directCalls(request).length;
    if (size) this.rounds++;
    this.batchedCalls += size;
  }

  totals(): Totals {
    const { toolCalls } = this.sums;
    return { ...this.sums, toolCalls: this.unlisted && !toolCalls ? null : toolCalls };
  }

  traffic(): TrafficTotals {
    return Object.assign(this.totals(), {
      toolsPerResponse: this.rounds ? roundNoise(this.batchedCalls / this.rounds) : null,
      costUsd: this.costUsd === null ? null : roundNoise(this.costUsd),
    });
  }
}

/** Keeps only the first `maxItems` items in the given order. */
class Best<Item> {
  private items: Item[] = [];

  constructor(
    private readonly maxItems: number,
    private readonly order: (a: Item, b: Item) => number,
  ) {}

  add(item: Item): void {
    if (this.items.push(item) > 2 * this.maxItems) this.items = this.list();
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
  readonly models = new Map<string, ModelTally>();
  readonly batchSizes = new Map<number, number>();
  readonly conversations = new Best<ConversationTraffic>(
    LIMITS.listedConversations,
    (a, b) => b.toolResponses - a.toolResponses,
  );
  readonly candidates = new Best<Candidate>(LIMITS.listedCandidates, byLargestSaving);
  private readonly drawnCandidates = new Best<{ candidate: Candidate; run: Step[] }>(DRAWN.candidates, (a, b) =>
    byLargestSaving(a.candidate, b.candidate),
  );
  /** A habit changes its example only for a longer one, so these are few. */
  private readonly examples = new Map<string, { candidate: Candidate; run: Step[] }>();
  readonly couldSave = Object.fromEntries(
    CONFIDENCES.map((key) => [key, { candidates: 0, roundTrips: 0, ms: null, inputTokens: null, costUsd: null }]),
  ) as LogFacts["couldSave"];
  /** The tools that are only guessed to be reads. */
  readonly guessedReads = new Set<string>();
  conversationCount = 0;
  hasLongConversations = false;
  /** The responses that had already been counted. */
  repeats = 0;
  readonly habits = new HabitTally();
  readonly calendar: Calendar;
  /** The round trips that could be saved, but whose time or cost is unknown. */
  readonly unmeasured = { ms: 0, costUsd: 0 };
  /** Whether the logs show any direct call with its result. Only those can be in a candidate. */
  hasResults = false;
  private readonly seenKeys = new SeenKeys();
  /** The conversations whose next part is still to come, by their places. */
  private readonly unfinished = new Map<string, ConversationTally>();

  constructor(private readonly options: LogTallyOptions) {
    this.calendar = new Calendar(options.period ?? {});
  }

  add(all: ConversationRows): void {
    const rows = onlyResponses(all, ({ key }) => !key || this.seenKeys.add(key));
    this.repeats += all.responses.length - rows.responses.length;
    const { place, responses, runs, isCut } = rows;
    const dates = responses.map(dateOf).filter((ms) => ms !== null);
    const conversation = this.unfinished.get(place) ?? (responses.length ? this.begin(dates[0] ?? null) : undefined);
    if (!conversation) return;
    if (isCut) this.unfinished.set(place, conversation);
    else this.unfinished.delete(place);
    if (!conversation.isCounted) return;

    this.hasLongConversations ||= isCut === true;
    conversation.endedMs = dates.at(-1) ?? conversation.endedMs;
    conversation.hasResults ||= responses.some(({ hasResults }) => hasResults);
    for (const name of rows.guessedReads) this.guessedReads.add(name);
    for (const steps of byModel(responses)) this.addTrace(steps, conversation);
    for (const run of runs) conversation.roundTrips += this.addCandidate(run, rows);
    if (!isCut) this.end(place, conversation);
  }

  /** The best candidates, and the examples of the advice. */
  excerpts(): { candidate: Candidate; trace: Trace }[] {
    const examples = worstOf(this.habits.list()).flatMap(({ example }) => this.examples.get(example) ?? []);
    const drawn = new Set([...this.drawnCandidates.list(), ...examples]);
    return [...drawn].map(({ candidate, run }) => ({ candidate, trace: excerptOf(run, this.options.prices) }));
  }

  private begin(beganMs: number | null): ConversationTally {
    const isCounted = this.calendar.admit(beganMs);
    return {
      beganMs,
      endedMs: null,
      isCounted,
      counter: new Counter(),
      models: new Set(),
      roundTrips: 0,
      hasResults: false,
    };
  }

  private end(place: string, { beganMs, endedMs, counter, models, roundTrips, hasResults }: ConversationTally): void {
    this.conversationCount++;
    this.hasResults ||= hasResults;
    const { sums, rounds, batchedCalls: calls } = counter;
    const { responses, toolResponses } = sums;
    const judged = hasResults || !toolResponses ? responses : 0;
    if (beganMs && endedMs)
      this.calendar.add(beganMs, endedMs, { conversations: 1, responses, judged, roundTrips, rounds, calls });
    this.conversations.add({ place, models: [...models], ...counter.traffic() });
  }

  private addTrace(steps: ResponseRow[], conversation: ConversationTally): void {
    const trace = traceOf(steps, this.options.prices);
    const { requests } = trace;
    const model = requests[0]?.model || UNKNOWN_MODEL;
    const { arm, counter, places } = getOrAdd(this.models, model, () => {
      const name = { scenario: this.options.name, model, variant: DEFAULT_VARIANT, strategy: "log" } as const;
      return { arm: new Arm(name, null, DRAWN.conversations), counter: new Counter(), places: new Map() };
    });
    conversation.models.add(model);
    for (const request of requests) {
      for (const each of [this.all, counter, conversation.counter]) each.add(request);
      const size = directCalls(request).length;
      if (size) this.batchSizes.set(size, (this.batchSizes.get(size) ?? 0) + 1);
    }
    const trial = arm.length;
    arm.add(trial, { ...trace, failure: failureOf(requests.at(-1) as ModelRequest) });
    for (const kind of arm.trialFindings.get(trial) ?? []) {
      const example = arm.findings.counts.get(kind);
      if (example?.trial !== trial) continue;
      const index = example.trace.requests.findIndex(({ calls }) =>
        calls.some((call) => example.first.calls?.includes(call)),
      );
      places.set(kind, steps[Math.max(0, index)]?.place);
    }
    if (trial > 0 && requests.length > DRAWN.requests) arm.kept.delete(trial);
  }

  /** Returns the round trips that it adds to the saving. */
  private addCandidate({ steps, kind, tool, readOnly }: Run, { responses, format = "" }: ConversationRows): number {
    const { prices, keepsText } = this.options;
    const rowAt = (index = 0): ResponseRow => responses[index] as ResponseRow;
    const run = steps.map((index) => ({ request: rowAt(index).request, next: responses[index + 1]?.request }));
    const { place, request: first } = rowAt(steps[0]);
    const calls = run.flatMap(({ request }) => request.calls);
    const candidate: Candidate = {
      place,
      tools: calls.map(({ name }) => name),
      readOnly,
      ...savedByMerging(run, kind !== "to-do", prices),
      inputs: keepsText ? calls.map(({ input }) => input) : undefined,
    };
    addSaved(this.couldSave[readOnly], candidate);
    this.couldSave[readOnly].candidates++;
    this.candidates.add(candidate);
    const drawn = { candidate, run };
    this.drawnCandidates.add(drawn);
    if (readOnly === "unknown") return 0;
    const habit = this.habits.add(
      first.parallelOff ? "parallel-off" : kind,
      tool,
      candidate,
      first.codingAgent ?? format,
    );
    if (habit.example === place) this.examples.set(place, drawn);
    for (const key of ["ms", "costUsd"] as const)
      if (candidate[key] === null) this.unmeasured[key] += candidate.roundTrips;
    return candidate.roundTrips;
  }
}

function dateOf({ request, dateMs }: ResponseRow): number | null {
  const ms = dateMs ?? request.startMs ?? request.endMs ?? request.calls[0]?.startMs ?? 0;
  return ms >= DATES.fromMs && ms < DATES.untilMs ? ms : null;
}

/** Splits a conversation wherever its model changes. */
function byModel(responses: ResponseRow[]): ResponseRow[][] {
  const series: ResponseRow[][] = [];
  let start = 0;
  for (const [index, row] of responses.entries()) {
    const { request, parent } = row;
    if (!index || request.model !== responses[start]?.request.model) {
      series.push([]);
      start = index;
    }
    series.at(-1)?.push(start ? { ...row, parent: parent === null || parent < start ? null : parent - start } : row);
  }
  return series;
}
