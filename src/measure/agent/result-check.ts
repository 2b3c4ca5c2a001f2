import { upperFirst } from "../../base/format.js";
import { groupBy } from "../../base/lists.js";
import type { Scenario } from "../../scenario/schema.js";
import { type Fault, type ModelRequest, type ResultNotes, type Trace, withFault } from "../../trace/trace.js";
import {
  bothValues,
  howOften,
  isCertain,
  ResultComparison,
  type ResultDifference,
  shownValue,
  showValues,
  type ValueOptions,
  whatDiffers,
} from "../results/comparison.js";
import { callName, isUnplannedError, type SentResult, type SentResults } from "./call-results.js";
import { Departures } from "./departures.js";

/** Checks the results of an agent's own tools: together against alone, and both against the recording. */

export type RunAgain = (kind: "alone" | "together") => Promise<SentResults>;

export interface ResultOptions extends ValueOptions {
  redact(text: string): string;
}

/** A fault, and the values that show it. */
type Sighting = Fault & { at: SentResult; values: string };

const toolNamesIn = (results: SentResult[]): string[] | undefined =>
  results.length ? [...new Set(results.map(({ call }) => call.tool.name))] : undefined;

/** A fault in the messages explains any odd result. But a loop that swaps results does not give two calls the same one. */
function isExplained({ requests }: Trace, own: SentResult[]): boolean {
  const faults = requests.flatMap((request) => request.faults ?? []);
  const hasCopies = (): boolean => new Set(own.map(({ text }) => text)).size < own.length;
  return faults.length > 0 && !(faults.every(({ kind }) => kind === "swapped-result") && hasCopies());
}

/** Follows the runs of one set-up, over all its trials. */
export class ResultCheck {
  /** Set when a call that worked at first has come to fail even alone, so that later runs would show nothing. */
  usedUp: { tool: string; reason: string } | undefined;
  private readonly comparison = new ResultComparison();
  private readonly departures: Departures;
  private readonly hasWorked = new Set<string>();
  private latestAlone: SentResults = new Map();

  constructor(
    private readonly scenario: Scenario,
    private readonly options: ResultOptions,
  ) {
    this.departures = new Departures(scenario);
  }

  get hasAloneRun(): boolean {
    return this.comparison.hasAloneRun;
  }

  /** Gives a trial's trace with what its results show. It makes further runs only if it has a difference to explain. */
  async check(trace: Trace, results: SentResults, runAgain: RunAgain): Promise<Trace> {
    const own = [...results.values()].filter(({ isOwn }) => isOwn);
    if (isExplained(trace, own)) return trace;
    this.note(results);
    if (!own.some((result) => result.isBatched || isUnplannedError(result) || this.departures.has(result.key)))
      return trace;
    const run: RunAgain = async (kind) => {
      // An agent may also crash in an alone run because that takes more steps than it allows.
      const all = [...(await runAgain(kind))];
      const seen = new Map(
        all.filter(([key, { isCrash }]) => kind === "together" || !isCrash || results.get(key)?.isError),
      );
      if (kind === "alone") this.latestAlone = seen;
      return this.note(seen);
    };
    const differences = await this.compare(results, run);
    if (this.usedUp) return { ...trace, results: { varied: [this.usedUp.tool] } };
    const certain = differences.find(isCertain);
    const sighting = certain ? this.overlapIn(certain, results) : await this.departureIn(results, run);
    if (sighting) return this.withSighting(trace, sighting);
    const failed = own.find(isUnplannedError);
    if (failed && !failed.isCrash) this.showError(failed);
    return { ...trace, results: this.notesOn(own, differences) };
  }

  private note(results: SentResults): SentResults {
    this.departures.add(results);
    for (const [key, { isError }] of results) if (!isError) this.hasWorked.add(key);
    return results;
  }

  /** A call that has failed both in this run and in the latest alone run. */
  private failsAnyhow(results: SentResults): SentResult | undefined {
    return [...results.values()].find(
      (result) => isUnplannedError(result) && this.latestAlone.get(result.key)?.isError,
    );
  }

  private async compare(results: SentResults, run: RunAgain): Promise<ResultDifference[]> {
    const { comparison } = this;
    let together = results;
    if (!comparison.hasAloneRun) {
      comparison.addAlone(await run("alone"));
      if (!comparison.differs(results) || this.failsAnyhow(results)) return [];
      // Most differences are ids and times, which a second alone run shows to vary.
      comparison.addAlone(await run("alone"));
      if (!comparison.differs(results)) return [];
      // The first run may have met a cold cache or fresh data, so only a run between alone runs is evidence.
      together = await run("together");
    }
    const differs = !this.failsAnyhow(together) && comparison.addTogether(together);
    const known = comparison.differences();
    const differences = differs && !known.some(isCertain) ? await comparison.explain(run) : known;
    const failed = this.failsAnyhow(together);
    if (failed && this.hasWorked.has(failed.key)) {
      this.showError(failed);
      const reason = `${this.titleOf(failed)} worked at first and then failed even alone, so the runs have probably used up its test data. Give --reset a command that restores the data before each run.`;
      this.usedUp = { tool: failed.call.tool.name, reason };
    }
    return differs ? differences : differences.filter((each) => !isCertain(each));
  }

  private overlapIn(difference: ResultDifference, results: SentResults): Sighting {
    const together = difference.together as SentResult;
    // The trial itself may have ended before that call.
    const { request } = results.get(difference.key) ?? ([...results.values()].at(-1) as SentResult);
    const when = together.isBatched ? "when it was batched with other calls" : "after earlier calls had been batched";
    const what = together.isCrash ? "got no result, because the agent crashed" : whatDiffers(difference);
    return {
      kind: "unsafe-overlap",
      at: { ...together, request },
      evidence: `${this.titleOf(together)} ${what} ${when}. ${howOften(difference)}`,
      values: bothValues(difference, this.options.redact),
    };
  }

  private async departureIn(results: SentResults, run: RunAgain): Promise<Sighting | undefined> {
    const found = await this.departures.confirm(results, () => run("alone"));
    if (!found) return undefined;
    const { kind, what, at, recorded } = found;
    const { redact } = this.options;
    return {
      kind,
      at,
      evidence: `${this.titleOf(at)} worked in the recording. Now it ${what}, even alone.`,
      values: `recorded: ${shownValue({ text: recorded, isError: false }, redact)}\nnow:      ${shownValue(at, redact)}`,
    };
  }

  private withSighting(trace: Trace, { at, kind, evidence, values }: Sighting): Trace {
    const quoted = showValues(this.titleOf(at), values, this.options);
    return withFault(trace, trace.requests[at.request] as ModelRequest, { kind, evidence: `${evidence} ${quoted}` });
  }

  private notesOn(own: SentResult[], undecided: ResultDifference[]): ResultNotes | undefined {
    const aloneRunsOf = ({ key }: SentResult): ReturnType<ResultComparison["aloneRunsOf"]> =>
      this.comparison.aloneRunsOf(key);
    // A fault of a batch can show in its own results, or in any later one.
    const varied = groupBy(own, ({ conversation }) => conversation).flatMap((all) => {
      const { request = Number.POSITIVE_INFINITY } = all.findLast(({ isBatched }) => isBatched) ?? {};
      const later = all.filter((result) => result.request >= request);
      return later.every((result) => aloneRunsOf(result)?.hasAgreement === false) ? later : [];
    });
    const drifted = own.filter((result) => this.departures.hasDrifted(result));
    const notes = {
      undecided: toolNamesIn(undecided.map(({ alone }) => alone as SentResult)),
      varied: toolNamesIn(varied),
      drifted: toolNamesIn(drifted),
    };
    return Object.values(notes).some(Boolean) ? notes : undefined;
  }

  private showError(failed: SentResult): void {
    this.options.notify(`${this.titleOf(failed)} failed: ${shownValue(failed, this.options.redact)}`);
  }

  private titleOf(result: SentResult): string {
    const { id, tool } = result.call;
    return upperFirst(callName(result, this.scenario)) + (id.includes(tool.name) ? "" : ` to ${tool.name}`);
  }
}
