import { groupBy } from "../../base/lists.js";
import { hasFailed } from "../../trace/trace.js";
import type { TranscriptStep } from "../../trace/transcript.js";
import type { EffectGuess, EffectGuesser } from "./effects.js";
import type { Confidence, HabitKind } from "./facts.js";
import { lookupOf } from "./lookup.js";
import { needsOf, type Passage } from "./origins.js";
import { type Answered, prompted } from "./prompted.js";
import { isShellTool } from "./shell.js";

/** More responses than this are not proposed as one batch. */
const MAX_RUN = 32;
/** This many results from before a run are searched for its words, in addition to the user's last message. */
const EARLIER_RESULTS = 4;

/** These tools find the tool to call next, so the next call always depends on them. */
const FINDS_TOOLS = /^(activate_)?skill$|tool_?search|(search|list|load|find)_?(tools?|skills?|capabilit(y|ies))$/i;
/** These run a sub-agent or a script, which may write, or watch a process, so that their result depends on when they ask. */
const RUNS_OR_WATCHES =
  /^(task|(sub|spawn_)?agent|delegate|exec|codemode|monitor|(bash|task)_?output|(read|list)_(bash|powershell|agents?))$/i;
/** These only update the agent's to-do list or status line, so their results tell the model nothing. */
const TO_DO =
  /^(todo_?write|write_todos|update_(plan|todos?|topic)|manage_todo_list|report_intent|Task(Create|Update))$/i;
/** Claude Code's task tools are the exception: these need the number that `TaskCreate` returns. */
const NEEDS_TASK_NUMBER = /^Task(Update|Get|List)$/;
/** The user has asked, in English, for calls in turn, and may know of a dependency that the log does not show. */
const ASKS_FOR_TURNS =
  /\b(one (\w+ ){0,2}at a time|one after (the other|another)|wait for (the|its|each) (\w+ )?result|(not|never|don't) (\w+ ){0,3}in parallel)\b/i;

/** Responses that could have been one. Any two or more of them could have been, too. */
export interface Run {
  /** Their indexes in their conversation. */
  steps: number[];
  kind: HabitKind;
  /** The commonest of its tools. */
  tool: string;
  readOnly: Confidence;
}

interface LoneCall extends Answered {
  index: number;
  name: string;
  guess: EffectGuess;
}

/** A call with no result may be the agent's answer. A call after a failure depends on that failure. */
function wentWell({ request: { calls }, results }: TranscriptStep): boolean {
  return (
    calls.length > 0 && calls.every((call, index) => !call.indirect && results[index] !== undefined && !hasFailed(call))
  );
}

function confidenceOf(guesses: EffectGuess[]): Confidence {
  if (guesses.some(({ effect }) => !effect)) return "unknown";
  return guesses.every(({ isKnown }) => isKnown) ? "known" : "likely";
}

class RunFinder {
  readonly runs: Run[] = [];
  /** Responses in a row that each made one call which may be a read. */
  private stretch: LoneCall[] = [];
  /** Responses in a row that only updated a to-do list. */
  private toDos: { index: number; tools: string[] }[] = [];
  private userText = "";
  private toolNames = "";
  private earlier: string[] = [];

  constructor(private readonly guessEffect: EffectGuesser) {}

  add(step: TranscriptStep, index: number): void {
    const { request, results, userText, toolNames } = step;
    if (request.stop === "rejected") return;
    if (userText || toolNames !== this.toolNames || this.stretch.length + this.toDos.length === MAX_RUN) this.flush();
    this.toolNames = toolNames;
    if (userText) this.userText = userText;
    if (wentWell(step) && request.calls.every(({ name }) => TO_DO.test(name))) {
      // An update may report on the result before it, so it is only joined to what follows.
      this.endStretch();
      if (!this.canFollowToDos(step)) this.endToDos();
      this.toDos.push({ index, tools: request.calls.map(({ name }) => name) });
      return;
    }
    if (this.toDos.length) this.endToDos(this.canFollowToDos(step) ? index : undefined);
    const lone = this.loneRead(step, index);
    if (lone) this.stretch.push(lone);
    else {
      this.endStretch();
      for (const result of results) this.keepEarlier(result);
    }
  }

  flush(): void {
    this.endStretch();
    this.endToDos();
  }

  private loneRead(step: TranscriptStep, index: number): LoneCall | undefined {
    const { request, results } = step;
    const { name = "", input } = request.calls[0] ?? {};
    if (request.calls.length !== 1 || !wentWell(step) || FINDS_TOOLS.test(name)) return undefined;
    const guess = this.guessEffect(name, input);
    if (guess.effect === "write" || (!guess.isKnown && RUNS_OR_WATCHES.test(name))) return undefined;
    return Object.assign(lookupOf(name, input), { index, name, guess, result: results[0] ?? "" });
  }

  private canFollowToDos({ request: { calls } }: TranscriptStep): boolean {
    const isNumberNew = this.toDos.some(({ tools }) => tools.includes("TaskCreate"));
    return (
      calls.length > 0 && !calls.some(({ name, indirect }) => indirect || (isNumberNew && NEEDS_TASK_NUMBER.test(name)))
    );
  }

  private endToDos(next?: number): void {
    const { toDos } = this;
    if (!toDos.length) return;
    this.toDos = [];
    const tools = toDos.flatMap(({ tools }) => tools);
    const readOnly = tools.every((name) => this.guessEffect(name, null).isKnown) ? "known" : "likely";
    const steps = toDos.map(({ index }) => index);
    this.report(next === undefined ? steps : [...steps, next], "to-do", tools[0] ?? "", readOnly);
  }

  private endStretch(): void {
    const { stretch } = this;
    if (!stretch.length) return;
    this.stretch = [];
    if (stretch.length > 1 && !ASKS_FOR_TURNS.test(this.userText)) this.findRuns(stretch);
    for (const { text, result } of stretch.slice(-EARLIER_RESULTS)) this.keepEarlier(`${text} ${result}`);
  }

  private keepEarlier(text: string | undefined): void {
    if (text && this.earlier.push(text) > EARLIER_RESULTS) this.earlier.shift();
  }

  private needsIn(stretch: LoneCall[]): Map<number, Set<number>> {
    const passages: Passage[] = [];
    stretch.forEach(({ text, result }, call) => {
      passages.push({ kind: "input", text, call });
      if (call + 1 < stretch.length) passages.push({ kind: "result", text: result, call });
    });
    return needsOf(passages, [this.userText].concat(this.earlier));
  }

  private findRuns(stretch: LoneCall[]): void {
    const needs = this.needsIn(stretch);
    const known = this.earlier.slice();
    let start = 0;
    stretch.forEach((next, end) => {
      const run = stretch.slice(start, end);
      const needed = needs.get(end);
      const canJoin =
        // The same call again is a poll, which has to come later.
        !run.some(({ name, label }, at) => needed?.has(start + at) || (name === next.name && label === next.label)) &&
        !run.some((earlier) => prompted(earlier, next, this.userText, known));
      if (canJoin) return;
      this.reportReads(run);
      for (const { result } of run) known.push(result);
      start = end;
    });
    this.reportReads(stretch.slice(start));
  }

  private reportReads(run: LoneCall[]): void {
    if (run.length < 2) return;
    const commonest = groupBy(run, (lone) => lone.name).reduce((a, b) => (b.length > a.length ? b : a));
    const [{ name, isSearch }] = commonest;
    const kind = commonest.length < 2 ? "mixed" : isShellTool(name) ? "commands" : isSearch ? "searches" : "reads";
    this.report(
      run.map(({ index }) => index),
      kind,
      name,
      confidenceOf(run.map(({ guess }) => guess)),
    );
  }

  private report(steps: number[], kind: HabitKind, tool: string, readOnly: Confidence): void {
    if (steps.length > 1) this.runs.push({ steps, kind, tool, readOnly });
  }
}

/** Finds the places to batch in one conversation. No two save the same round trip, so their savings add up. */
export function runsIn(steps: readonly TranscriptStep[], guessEffect: EffectGuesser): Run[] {
  const finder = new RunFinder(guessEffect);
  for (const [index, step] of steps.entries()) finder.add(step, index);
  finder.flush();
  return finder.runs;
}
