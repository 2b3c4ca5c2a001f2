import { listOf } from "../base/format.js";
import { getOrAdd, present } from "../base/lists.js";
import type { Scenario } from "../scenario/schema.js";
import { stepsOf } from "../trace/conversations.js";
import { crowdsIn } from "../trace/intervals.js";
import { concurrencyOf } from "../trace/strategies.js";
import { hasFaults, isServed, isTimed, type ResultNotes, type ToolCall, type Trace } from "../trace/trace.js";
import { judgeOwnBatch, type Unclear } from "./own-tools/batch.js";
import { MIN_DETECTABLE_MS } from "./trial/durations.js";

const SHOW_THEM =
  'let abreast see the calls. In JavaScript, add this line: tools = observeTools(tools), with observeTools from "abreast/tools". ' +
  "In Python, give each function its tool's name. Where there is no preload, have the agent call ABREAST_TOOLS_URL";

const QUESTIONS = {
  reads: (tools: string) => `whether the agent's own ${tools} overlap`,
  order: (tools: string) => `whether writes keep their turn among the agent's own ${tools}`,
  limit: (tools: string) => `whether the agent's own ${tools} keep to max_concurrency`,
};
type Question = keyof typeof QUESTIONS;

const REASONS: Record<Unclear, string> = {
  "too quick": `overlap would change their time too little to measure (it takes ${MIN_DETECTABLE_MS} ms or more). To check it, ${SHOW_THEM}.`,
  "too varied": `their times vary too much. To check it, ${SHOW_THEM}.`,
  streamed: `a loop that starts calls while the response streams could take the same time either way. To check it, set mock.per_call to 0, or ${SHOW_THEM}.`,
};

const NO_BATCH =
  "whether the app overlaps reads and keeps writes in turn, because no response asked it for several calls. " +
  'Record a task with calls that need nothing of each other, or remove an "after" or a "round" that is not needed between two tools.';

function resultGaps({ undecided, varied }: ResultNotes): string[] {
  const question = (tools: readonly string[]): string => `whether batching changes the results of ${listOf(tools)}`;
  return present([
    undecided &&
      `${question(undecided)}, because they differed in some batches, but too seldom to rule out chance. Look for state that the calls share, or add a field that may differ to the tool's "ignore".`,
    varied &&
      `${question(varied)}, because they differ from run to run even alone. Give --reset a command that restores the test data before each run, or add the fields that must differ to the tool's "ignore".`,
  ]);
}

type Gap = "untimed" | "guessed" | `${Question}: ${Unclear}`;

/** Collects what an agent's trials could not show. The result does not depend on the order of the trials. */
export class Unchecked {
  /** The instant writes that were started beside other calls. They will race once they wait for anything. */
  readonly instantWrites = new Set<string>();
  readonly unrecorded = { tools: new Set<string>(), prompts: new Set<string>() };
  hasOwnTools = false;
  hasServedTools = false;
  /** For each tool that a preload saw in a batch, whether its times have ever shown that it kept its turn or not. */
  private readonly isClear = new Map<string, boolean>();
  /** Why serial runs were left out of the serial row. */
  readonly leftOut = new Set<Trace["serialLeftOut"]>();
  private readonly tools = new Map<Gap, Set<string>>();
  /** The questions that some other batch has answered with a finding. */
  private readonly faulted = new Set<Question>();
  private isRecorded = false;
  private hasBatch = false;
  /** Each trial's notes cover the runs before it, so only the latest count. */
  results: ResultNotes & { trial: number } = { trial: -1 };

  add(trial: number, trace: Trace, scenario: Scenario | null): void {
    if (trial > this.results.trial) this.results = { ...trace.results, trial };
    for (const call of trace.requests.flatMap(({ calls }) => calls)) {
      this.hasServedTools ||= isServed(call);
      this.hasOwnTools ||= !isServed(call) && call.sentBack === "result";
    }
    for (const kind of ["tools", "prompts"] as const)
      for (const name of trace.unrecorded?.[kind] ?? []) this.unrecorded[kind].add(name);
    // Such a trial is bad already, and nothing is timed for it.
    if (trace.failure || hasFaults(trace)) return;
    const limit = concurrencyOf("agent", scenario?.max_concurrency);
    const unsure = new Set(scenario?.tools.filter((tool) => tool.unsure).map(({ name }) => name));
    const isGuessed = ({ name }: ToolCall): boolean => unsure.has(name);
    if (trace.serialLeftOut) this.leftOut.add(trace.serialLeftOut);
    this.isRecorded ||= Boolean(scenario?.recorded);
    for (const step of stepsOf(trace)) {
      const { calls } = step.request;
      // A call that carries the answer runs no tool.
      if (calls.filter((call) => !call.isFinal).length < 2) continue;
      this.hasBatch = true;
      this.note("guessed", calls.filter(isGuessed));
      this.noteSights(calls);
      const batch = judgeOwnBatch(step, limit);
      if (!batch) continue;
      this.note("untimed", batch.untimed);
      for (const question of Object.keys(QUESTIONS) as Question[]) {
        const part = batch[question];
        if (part && part.verdict in REASONS) this.note(`${question}: ${part.verdict as Unclear}`, part.calls);
        else if (part) this.faulted.add(question);
      }
    }
  }

  /**
   * Each entry begins with "whether". `canTime` says whether the run was able to make serial runs. A live gate judges the
   * model, and leaves what it did not see of the loop to a gate against the mock.
   */
  list(canTime: boolean, isLiveGate = false): string[] {
    if (isLiveGate) return this.timeGaps(canTime, ["guessed"]);
    if (this.isRecorded && !this.hasBatch) return [NO_BATCH];
    const vague = [...this.isClear].flatMap(([name, isClear]) => (isClear ? [] : name)).sort();
    return present([
      ...resultGaps(this.results),
      ...this.timeGaps(canTime),
      vague.length > 0 &&
        `whether ${listOf(vague)} ran beside other calls, because the first wait there is of a kind that the preload does not know. Order the calls with scheduleTools, or schedule_tools in Python, and let the tools take no lock.`,
    ]);
  }

  private noteSights(calls: readonly ToolCall[]): void {
    const seen = calls.filter(({ sight }) => sight).filter(isTimed);
    const crowded = new Set(crowdsIn(seen, (call) => call).flatMap(({ owners }) => [...owners]));
    for (const call of seen) {
      const { name, sight, effect } = call;
      this.isClear.set(name, this.isClear.get(name) || sight !== "vague" || crowded.has(call));
      if (sight === "instant" && effect === "write" && crowded.has(call)) this.instantWrites.add(name);
    }
  }

  private timeGaps(canTime: boolean, gaps = [...this.tools.keys()]): string[] {
    return gaps
      .filter((gap) => this.tools.has(gap))
      .sort()
      .map((gap) => {
        const tools = listOf([...(this.tools.get(gap) ?? [])].sort());
        if (gap === "guessed")
          return `whether ${tools} ran safely beside other calls, because the scenario only guesses what is a read and what is a write. For each, set "effect" and remove "unsure".`;
        if (gap === "untimed") {
          const why = canTime
            ? `no serial run timed them. Allow the agent a step for each call, or ${SHOW_THEM}.`
            : "only a serial run can time them. Use run or gate against the mock, and include the serial strategy.";
          return `whether the batches with the agent's own ${tools} overlap reads and keep writes in turn, because ${why}`;
        }
        const [question, reason] = gap.split(": ") as [Question, Unclear];
        const where = this.faulted.has(question) ? " in the batches that gave no finding" : "";
        return `${QUESTIONS[question](tools)}${where}, because ${REASONS[reason]}`;
      });
  }

  private note(gap: Gap, calls: readonly ToolCall[]): void {
    for (const { name } of calls) getOrAdd(this.tools, gap, () => new Set()).add(name);
  }
}
