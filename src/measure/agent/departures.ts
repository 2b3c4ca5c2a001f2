import { canonical, dataIn } from "../../base/json.js";
import { getOrAdd } from "../../base/lists.js";
import { normalized } from "../../observe/results.js";
import type { KeyCall } from "../../scenario/answer-key.js";
import type { Scenario } from "../../scenario/schema.js";
import { scriptsOf } from "../../scenario/scripts.js";
import { breakIn, differsInSubstance, workedInRecording } from "../results/recorded.js";
import { callName, type ListedCall, type SentResult, type SentResults } from "./call-results.js";

/** A value that is drawn at random can look broken or swapped in a few runs. An error needs only one more. */
const RUNS_TO_BE_SURE = { error: 2, value: 8 };
/** A shorter result could be another call's by chance. */
const MIN_SWAPPED_LENGTH = 8;
const MAX_EXAMPLES = 20;

export interface Departure {
  kind: "broken-tool" | "swapped-result";
  /** What the call does now, as words that can follow "it". */
  what: string;
  at: SentResult;
  recorded: string;
}

const labelOf = ({ script, call }: ListedCall): string => canonical([script, call.tool.name, call.sample]);

/** Finds the calls that depart from the recording in every run: they are broken, or get another call's result. */
export class Departures {
  /** For each call, the number of runs in which it has departed. It is 0 once it has had a run in which it did not. */
  private readonly runs = new Map<string, number>();
  /** The first results of each tool that are JSON. */
  private readonly byTool = new Map<string, string[]>();
  private readonly byResult = new Map<string, ListedCall>();

  constructor(private readonly scenario: Scenario) {
    for (const { name: script, key } of scriptsOf(scenario)) {
      for (const call of key.calls) {
        const recorded = this.recordedResult(call);
        if (recorded === undefined) continue;
        this.byResult.set(normalized(recorded), { call, script });
        const examples = getOrAdd(this.byTool, call.tool.name, () => []);
        if (examples.length < MAX_EXAMPLES && dataIn(recorded)) examples.push(recorded);
      }
    }
  }

  /** What a hand-written scenario returns is only for its simulated tools. */
  recordedResult({ expected, result }: KeyCall): string | undefined {
    return this.scenario.recorded && expected.returns !== undefined ? result : undefined;
  }

  has(key: string): boolean {
    return Boolean(this.runs.get(key));
  }

  add(results: SentResults): void {
    for (const [key, result] of results) {
      const runs = this.runs.get(key);
      if (runs !== 0) this.runs.set(key, this.departureOf(result) ? (runs ?? 0) + 1 : 0);
    }
  }

  /** The first departure in a run that lasts through enough alone runs. `runAlone` must add its run here. */
  async confirm(results: SentResults, runAlone: () => Promise<unknown>): Promise<Departure | undefined> {
    for (let left = RUNS_TO_BE_SURE.value; left > 0; left--) {
      const open = [...results.values()].filter(({ key, isOwn }) => isOwn && this.has(key));
      const sure = open.find(
        ({ key, isError }) => (this.runs.get(key) ?? 0) >= RUNS_TO_BE_SURE[isError ? "error" : "value"],
      );
      if (sure || !open.length) return sure && this.departureOf(sure);
      await runAlone();
    }
    return undefined;
  }

  private departureOf(at: SentResult): Departure | undefined {
    const recorded = this.recordedResult(at.call);
    if (recorded === undefined || at.text === recorded || (at.isError && at.call.expected.may_fail)) return undefined;
    const text = at.isError ? "" : normalized(at.text);
    const owner = text.length >= MIN_SWAPPED_LENGTH ? this.byResult.get(text) : undefined;
    // If the data was not reset, a call may rightly see what the same call saw later in the recording.
    if (owner && labelOf(owner) !== labelOf(at) && differsInSubstance(at, recorded))
      return {
        kind: "swapped-result",
        what: `gets what ${callName(owner, this.scenario)} returned then`,
        at,
        recorded,
      };
    const what = breakIn(at, recorded);
    // The recording may show that this tool gives such a result at times.
    const isUsual = (other: string): boolean => workedInRecording(other) && !breakIn(at, other);
    if (what && !at.isError && this.byTool.get(at.call.tool.name)?.some(isUsual)) return undefined;
    return what ? { kind: "broken-tool", what, at, recorded } : undefined;
  }
}
