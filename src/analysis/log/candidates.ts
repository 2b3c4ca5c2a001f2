import { costOf, type PriceList } from "../../api/prices.js";
import { hasFailed, isTimed, type ModelRequest, type ToolCall } from "../../trace/trace.js";
import type { EffectGuess, EffectGuesser } from "./effects.js";
import type { Candidate, Confidence } from "./facts.js";
import type { LoggedRequest } from "./listener.js";
import { needsOf, type Passage, valuesOf } from "./origins.js";

/** More calls than this are not proposed as one batch. */
const MAX_RUN_CALLS = 32;
/** This many results from before a run are searched for its words, in addition to the user's last message. */
const EARLIER_RESULTS = 4;

/** These tools find the tool to call next, so the next call always depends on them. */
const FINDS_TOOLS = /^skill$|tool_?search|(search|list|load|find)_?(tools?|skills?|capabilit(y|ies))$/i;

interface LoneCall {
  logged: LoggedRequest;
  call: ToolCall;
  values: string;
  guess: EffectGuess;
}

/** Returns `null` if any amount is unknown. */
function sumOf(amounts: (number | null | undefined)[]): number | null {
  return amounts.reduce<number | null>((sum, amount) => (sum === null || amount == null ? null : sum + amount), 0);
}

export function waitOf({ request, nextStartMs }: LoggedRequest, call: ToolCall): number | null {
  if (isTimed(call)) return call.endMs - call.startMs;
  const endMs = call.endMs ?? nextStartMs;
  // Most loops start their tools when the response has ended.
  const startMs = (endMs ?? 0) < (request.endMs ?? 0) ? call.readyMs : request.endMs;
  return endMs === null || startMs === null || endMs < startMs ? null : endMs - startMs;
}

function inputCost({ usage, model }: ModelRequest, prices: PriceList): number | null {
  if (!usage) return null;
  // Cache writes are not saved, because the request after the batch would still have to make them.
  const cacheReadTokens = usage.cacheReadTokens + usage.cacheWriteTokens;
  const saved = { ...usage, outputTokens: 0, cacheReadTokens, cacheWriteTokens: 0, cacheWrite1hTokens: 0 };
  // A batch would not avoid a compaction or an advisor.
  if (saved.extra) saved.extra = undefined;
  return costOf(saved, prices(model ?? ""));
}

// serial   █ a █ b █ c █     A batch saves the requests for b and c,
// batched  █ abc █           and all but the longest wait for a tool.
function candidateOf(run: [LoneCall, ...LoneCall[]], prices: PriceList): Candidate {
  const saved = run.slice(1).map(({ logged }) => logged.request);
  const waits = run.map(({ logged, call }) => waitOf(logged, call) ?? 0);
  const requestMs = sumOf(saved.map((request) => (isTimed(request) ? request.endMs - request.startMs : null)));
  const guesses = run.map(({ guess }) => guess);
  let readOnly: Confidence = guesses.every(({ isKnown }) => isKnown) ? "known" : "likely";
  if (guesses.some(({ effect }) => !effect)) readOnly = "unknown";
  return {
    place: run[0].logged.place,
    tools: run.map(({ call }) => call.name),
    readOnly,
    roundTrips: saved.length,
    ms: requestMs === null ? null : Math.round(requestMs + (sumOf(waits) ?? 0) - Math.max(...waits)),
    inputTokens: sumOf(saved.map(({ usage }) => usage?.inputTokens)),
    costUsd: sumOf(saved.map((request) => inputCost(request, prices))),
    inputs: run.map(({ logged }) => logged.inputs[0]),
  };
}

/** Finds the places to batch in one conversation. */
export class CandidateFinder {
  /** Responses in a row that each made one call which may be a read. */
  private stretch: LoneCall[] = [];
  private userText = "";
  private earlier: string[] = [];

  constructor(
    private readonly guessEffect: EffectGuesser,
    private readonly prices: PriceList,
    private readonly onFound: (candidate: Candidate) => void,
  ) {}

  add(logged: LoggedRequest): void {
    const { request, results, userText } = logged;
    const [input] = logged.inputs;
    if (request.stop === "rejected") return;
    if (userText || logged.hasNewTools || this.stretch.length === MAX_RUN_CALLS) this.flush();
    if (userText) this.userText = userText;
    const [call] = request.calls;
    // A call with no result may be the agent's answer. A call after a failure depends on that failure.
    if (call && request.calls.length === 1 && !call.indirect && results[0] !== undefined && !hasFailed(call)) {
      const guess = this.guessEffect(call.name, input);
      if (guess.effect !== "write" && !FINDS_TOOLS.test(call.name)) {
        this.stretch.push({ logged, call, values: valuesOf(input), guess });
        return;
      }
    }
    this.flush();
    this.keepEarlier(results);
  }

  flush(): void {
    const { stretch } = this;
    if (!stretch.length) return;
    this.stretch = [];
    if (stretch.length > 1) this.findRuns(stretch);
    for (const { logged, values } of stretch) this.keepEarlier([`${values} ${logged.results[0]}`]);
  }

  private keepEarlier(results: LoggedRequest["results"]): void {
    for (const result of results) if (result && this.earlier.push(result) > EARLIER_RESULTS) this.earlier.shift();
  }

  private findRuns(stretch: LoneCall[]): void {
    const passages: Passage[] = [];
    for (const [call, { logged, values }] of stretch.entries()) {
      passages.push({ kind: "input", text: values, call });
      if (call + 1 < stretch.length) passages.push({ kind: "result", text: logged.results[0] ?? "", call });
    }
    let needs = needsOf(passages);
    // Earlier text can only remove a need, so it is searched only if a need was found.
    if ([...needs.values()].some((needed) => needed.length)) {
      const told = [this.userText, ...this.earlier].map((text): Passage => ({ kind: "told", text, call: -1 }));
      needs = needsOf([...told, ...passages]);
    }
    let start = 0;
    for (let end = 1; end <= stretch.length; end++) {
      const lone = stretch[end];
      const run = stretch.slice(start, end) as [LoneCall, ...LoneCall[]];
      // The same call again is a poll, which has to come later.
      const isRepeat = run.some(({ call, values }) => call.name === lone?.call.name && values === lone.values);
      if (lone && !isRepeat && !needs.get(end)?.some((call) => call >= start)) continue;
      if (run.length > 1) this.onFound(candidateOf(run, this.prices));
      start = end;
    }
  }
}
