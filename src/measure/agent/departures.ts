import { canonical } from "../../base/json.js";
import { getOrAdd } from "../../base/lists.js";
import { resultDigest, wordsPartOf } from "../../mock/result-fields.js";
import { normalized } from "../../observe/results.js";
import type { KeyCall } from "../../scenario/answer-key.js";
import type { RecordedResult, Scenario } from "../../scenario/schema.js";
import { scriptsOf } from "../../scenario/scripts.js";
import { breakIn, recordedResultOf } from "../results/recorded.js";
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
  /** The recorded result or, failing that, its shape. */
  recorded: string;
}

const labelOf = ({ script, call }: ListedCall): string => canonical([script, call.tool.name, call.sample]);

/** Finds the calls that depart from the recording in every run: they are broken, or get another call's result. */
export class Departures {
  /** For each call, the number of runs in which it has departed. It is 0 once it has had a run in which it did not. */
  private readonly runs = new Map<string, number>();
  /** The first results of each tool that are JSON. */
  private readonly byTool = new Map<string, RecordedResult[]>();
  private readonly byDigest = new Map<string | undefined, ListedCall>();
  /** The digests of each call's results so far, one for each run. */
  private readonly digests = new Map<string, string[]>();

  constructor(private readonly scenario: Scenario) {
    for (const { name: script, key } of scriptsOf(scenario)) {
      for (const call of key.calls) {
        const recorded = this.recordedResult(call);
        if (recorded === undefined) continue;
        this.byDigest.set(recorded.digest, { call, script });
        const examples = getOrAdd(this.byTool, call.tool.name, () => []);
        if (examples.length < MAX_EXAMPLES && typeof recorded.shape === "object") examples.push(recorded);
      }
    }
  }

  /** What a hand-written scenario returns is only for its simulated tools. */
  private recordedResult(call: KeyCall): RecordedResult | undefined {
    return this.scenario.recorded ? recordedResultOf(call) : undefined;
  }

  /** Whether a call has given the same in all its runs, and something else in the recording. */
  hasDrifted({ key, call, isError }: SentResult): boolean {
    const [recorded, seen = []] = [this.recordedResult(call)?.digest, this.digests.get(key)];
    if (!recorded || isError || seen.length < 2 || call.tool.ignore) return false;
    return [String, wordsPartOf].some((part) => {
      const parts = new Set(seen.map((digest) => part(digest)));
      return parts.size === 1 && !parts.has(part(recorded));
    });
  }

  has(key: string): boolean {
    return Boolean(this.runs.get(key));
  }

  add(results: SentResults): void {
    for (const [key, result] of results) {
      if (this.recordedResult(result.call)) getOrAdd(this.digests, key, () => []).push(resultDigest(result.text));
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
    const { call, text, isError } = at;
    const before = this.recordedResult(call);
    if (!before || (isError && call.expected.may_fail)) return undefined;
    const recorded =
      call.expected.returns === undefined ? `a result of the shape ${canonical(before.shape)}` : call.result;
    const digest = resultDigest(text);
    const owner = !isError && normalized(text).length >= MIN_SWAPPED_LENGTH ? this.byDigest.get(digest) : undefined;
    // If the data was not reset, a call may rightly see what the same call saw later in the recording. Results that
    // differ only in ids and numbers may trade places, as the numbers of a counter do.
    if (owner && labelOf(owner) !== labelOf(at) && before.digest && wordsPartOf(before.digest) !== wordsPartOf(digest))
      return {
        kind: "swapped-result",
        what: `gets what ${callName(owner, this.scenario)} returned then`,
        at,
        recorded,
      };
    const what = breakIn(at, before);
    // The recording may show that this tool gives such a result at times.
    if (what && !isError && this.byTool.get(call.tool.name)?.some((other) => !breakIn(at, other))) return undefined;
    return what ? { kind: "broken-tool", what, at, recorded } : undefined;
  }
}
