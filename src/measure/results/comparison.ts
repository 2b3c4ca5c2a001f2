import { clip } from "../../base/format.js";
import { digest } from "../../base/json.js";
import { getOrAdd } from "../../base/lists.js";
import { bagOf, type Fields, resultFields, unnumbered, valuesText } from "../../mock/result-fields.js";

/**
 * Compares the results that calls give alone with those that they give together, for an app and for an MCP server. A
 * word of a result counts only while every alone run has it. Its absence from together runs is a difference once
 * chance would hardly have spared all the alone runs.
 */

export interface ComparedResult {
  text: string;
  isError: boolean;
  /** The fields to leave out. */
  ignore?: readonly string[];
}

/** The results of one run, in the order of the calls. A call has the same key in every run. */
export type RunResults = ReadonlyMap<string, ComparedResult>;

export interface ResultDifference {
  key: string;
  /** It is `""` for plain text, and unset if the call failed in only one kind of run. */
  field?: string;
  alone: ComparedResult;
  together: ComparedResult;
  /** The word that only the alone runs have, if there is one. */
  word?: string;
  /** How many together runs had the difference, and how many runs of each kind there were. */
  seen: number;
  runs: { alone: number; together: number };
  /** How many calls have had a difference that two alone runs left open and a later one explained. */
  falseLeads: number;
}

/** A difference is certain when a sound call would show it less often than this. */
const MAX_CHANCE = 0.005;
/** Further runs may make real writes, so there is an end to them. */
export const MAX_EXPLAINING_RUNS = 40;
/** When a field has lost this many words, more add nothing. */
const MAX_LOST_WORDS = 50;
const SHOWN = { length: 200, before: 60 };

type Suspect = Pick<ResultDifference, "field" | "word" | "together" | "seen">;
/** Something in which a together run is not as the alone runs were. `gained` are the field's other words. */
type Deviation = Pick<Suspect, "field" | "word"> & { gained?: string[] };

/** What all alone runs have in a field. */
interface Agreed {
  /** A digest of the field in the usual result. A field that has it again need not be taken apart. */
  usual: string;
  /** The words that they all have, if some run had others. They are one text, which takes far less memory than a set. */
  words?: string;
}

const digestOf = (values: unknown[] | undefined): string => digest(JSON.stringify(values ?? null));
const deviationId = ({ field, word }: Deviation): string => JSON.stringify([field, word]);

/** One call, over all runs. */
class CallHistory {
  readonly runs = { alone: 1, together: 0 };
  readonly suspects = new Map<string, Suspect>();
  wasFalseLead = false;
  /** Whether the alone runs differ in any field. */
  private varies = false;
  private failsAtTimes = false;
  private agreed: Map<string, Agreed> | undefined;

  /** `usual` is its first result alone, or the first that is no error. */
  constructor(public usual: ComparedResult) {}

  /** Whether the alone runs agree on any value. */
  get hasAgreement(): boolean {
    return !this.varies || [...this.fields().values()].some(({ words }) => words !== "");
  }

  /** The field `""` stands for the whole result. */
  variesIn(field: string): boolean {
    return this.varies && (!field || this.fields().get(field)?.words !== undefined);
  }

  addAlone(result: ComparedResult): void {
    this.runs.alone++;
    this.failsAtTimes ||= result.isError !== this.usual.isError;
    if (this.usual.isError && !result.isError) this.usual = result;
    for (const { field, words, bag } of this.changesIn(result)) {
      const kept = words.filter((word) => bag.has(word));
      const agreed = this.fields().get(field);
      if (agreed && kept.length === words.length && kept.length === bag.size) continue;
      this.fields().set(field, { usual: agreed?.usual ?? digestOf(undefined), words: kept.join(" ") });
      this.varies = true;
    }
    for (const [id, suspect] of this.suspects) {
      if (this.stillCounts(suspect)) continue;
      this.suspects.delete(id);
      this.wasFalseLead ||= this.runs.alone > 2;
    }
  }

  deviationsIn(result: ComparedResult): Deviation[] {
    if (result.isError !== this.usual.isError) return this.failsAtTimes ? [] : [{}];
    return this.changesIn(result).flatMap(({ field, words, bag }): Deviation[] => {
      const agreed = this.fields().get(field);
      const lost = words.filter((word) => !bag.delete(word)).slice(0, MAX_LOST_WORDS);
      const gained = [...bag].slice(0, MAX_LOST_WORDS);
      if (lost.length) return lost.map((word) => ({ field, word, gained }));
      return !agreed || (agreed.words === undefined && bag.size) ? [{ field }] : [];
    });
  }

  /** Most results are the same text in every run, and are never taken apart. */
  private fields(): Map<string, Agreed> {
    this.agreed ??= new Map(
      Array.from(resultFields(this.usual.text, this.usual.ignore), ([field, values]) => [
        field,
        { usual: digestOf(values) },
      ]),
    );
    return this.agreed;
  }

  /** The fields in which a result is not the usual one, with the words that the alone runs agree on and its own. */
  private changesIn({ text, isError, ignore }: ComparedResult): { field: string; words: string[]; bag: Set<string> }[] {
    if (isError || text === this.usual.text) return [];
    const [agreed, now] = [this.fields(), resultFields(text, ignore)];
    let usualFields: Fields | undefined;
    return [...new Set([...agreed.keys(), ...now.keys()])].flatMap((field) => {
      const { usual, words } = agreed.get(field) ?? { words: "" };
      if (usual === digestOf(now.get(field))) return [];
      const bag = bagOf(now.get(field));
      if (words !== undefined) return { field, words: words ? words.split(" ") : [], bag };
      usualFields ??= resultFields(this.usual.text, ignore);
      return { field, words: [...bagOf(usualFields.get(field))], bag };
    });
  }

  private stillCounts({ field, word }: Suspect): boolean {
    if (field === undefined) return !this.failsAtTimes;
    const { words } = this.fields().get(field) ?? {};
    return words === undefined || (word !== undefined && ` ${words} `.includes(` ${word} `));
  }
}

const numberIn = (word = ""): number => Number(/\d+(?=\D*$)/.exec(word.slice(-40))?.[0]);

/**
 * A counter that starts again in each run gives the same numbers alone, and gives them to other calls together. So
 * this finds the words that only changed places among the calls, and that lie as close together as a counter's do.
 */
function counterValues(deviations: Deviation[], calls: number): Set<Deviation> {
  const byField = new Map<string | undefined, { lost: Deviation[]; gained: Set<string> }>();
  for (const deviation of deviations) {
    const { lost, gained } = getOrAdd(byField, deviation.field, () => ({ lost: [], gained: new Set<string>() }));
    if (numberIn(deviation.word) >= 0) lost.push(deviation);
    for (const word of deviation.gained ?? []) gained.add(word);
  }
  const moved = [...byField.values()].flatMap(({ lost, gained }) => {
    const sorted = lost.filter(({ word = "" }) => gained.has(word)).sort((a, b) => numberIn(a.word) - numberIn(b.word));
    const isNear = (a: Deviation, b?: Deviation): boolean => Math.abs(numberIn(a.word) - numberIn(b?.word)) < calls;
    return sorted.filter((each, index) => isNear(each, sorted[index - 1]) || isNear(each, sorted[index + 1]));
  });
  return new Set(moved);
}

/** The chance that all the runs with a difference are together runs, if batching has nothing to do with it. */
function chanceOf({ seen, runs: { alone, together } }: ResultDifference): number {
  let chance = 1;
  for (let index = 0; index < seen; index++) chance *= (together - index) / (alone + together - index);
  return chance;
}

/** Each call that varies at random is another chance of a false finding, so those calls share the rate. */
export const isCertain = (difference: ResultDifference): boolean =>
  chanceOf(difference) <= MAX_CHANCE / (1 + difference.falseLeads);

/** Makes one further run. `keys` are the calls that have a difference to explain. */
export type FurtherRun = (kind: "alone" | "together", keys: string[]) => Promise<RunResults>;

export class ResultComparison {
  private readonly calls = new Map<string, CallHistory>();
  private furtherRuns = 0;

  get hasAloneRun(): boolean {
    return this.calls.size > 0;
  }

  /** How the alone runs of a call compare with each other. */
  aloneRunsOf(key: string): Pick<CallHistory, "variesIn" | "hasAgreement"> | undefined {
    return this.calls.get(key);
  }

  addAlone(results: RunResults): void {
    for (const [key, result] of results) {
      const call = this.calls.get(key);
      if (call) call.addAlone(result);
      else this.calls.set(key, new CallHistory(result));
    }
  }

  /** Whether a together run has a difference. It does not count as evidence. */
  differs(results: RunResults): boolean {
    return this.deviationsIn(results).some(({ deviations }) => deviations.length);
  }

  /** Adds a together run that came after an alone run. Gives whether it has a difference. */
  addTogether(results: RunResults): boolean {
    const all = this.deviationsIn(results);
    for (const { call, together, deviations } of all) {
      call.runs.together++;
      for (const { field, word } of deviations)
        getOrAdd(call.suspects, deviationId({ field, word }), () => ({ field, word, together, seen: 0 })).seen++;
    }
    return all.some(({ deviations }) => deviations.length);
  }

  /** The differences that no alone run has explained: one for each call, in their order. */
  differences(): ResultDifference[] {
    const falseLeads = [...this.calls.values()].filter(({ wasFalseLead }) => wasFalseLead).length;
    return [...this.calls].flatMap(([key, { suspects, usual, runs }]) => {
      const [most] = [...suspects.values()].sort((a, b) => b.seen - a.seen);
      return most ? [{ ...most, key, alone: usual, runs: { ...runs }, falseLeads }] : [];
    });
  }

  /** Makes further runs, until the alone runs have explained every difference, one is certain, or the runs are used up. */
  async explain(run: FurtherRun): Promise<ResultDifference[]> {
    let hasAloneRunAfter = false;
    for (; this.furtherRuns < MAX_EXPLAINING_RUNS; this.furtherRuns++) {
      const differences = this.differences();
      const [likeliest] = differences.toSorted((a, b) => chanceOf(a) - chanceOf(b));
      if (!likeliest || (hasAloneRunAfter && isCertain(likeliest))) break;
      const keys = differences.map(({ key }) => key);
      // Three alone runs come to two together. Some then follow each other, so a value that alternates shows alone too.
      const { alone, together } = likeliest.runs;
      const needsTogether: boolean = hasAloneRunAfter && !isCertain(likeliest) && 3 * (together + 1) <= 2 * alone;
      hasAloneRunAfter = !needsTogether;
      if (needsTogether) this.addTogether(await run("together", keys));
      else this.addAlone(await run("alone", keys));
    }
    return this.differences();
  }

  private deviationsIn(
    results: RunResults,
  ): { call: CallHistory; together: ComparedResult; deviations: Deviation[] }[] {
    const all = [...results].flatMap(([key, together]) => {
      const call = this.calls.get(key);
      return call ? [{ call, together, deviations: call.deviationsIn(together) }] : [];
    });
    const counted = counterValues(
      all.flatMap(({ deviations }) => deviations),
      results.size,
    );
    return all.map((each) => ({ ...each, deviations: each.deviations.filter((one) => !counted.has(one)) }));
  }
}

/** Such as `gave another "cents"`. It holds no value, so it may be saved. */
export function whatDiffers({ field, together }: ResultDifference): string {
  if (field === undefined) return together.isError ? "failed" : "did not fail as it does alone";
  return field ? `gave another value of "${clip(field, 80)}"` : "gave another result";
}

export const howOften = ({ seen, runs }: ResultDifference): string =>
  `That happened in ${seen} of ${runs.together} runs together, and in none of ${runs.alone} alone.`;

/** A result, or one of its fields, from a little before `at`. It is redacted first, as half a key would not be recognised. */
export function shownValue(result: ComparedResult, redact: (text: string) => string, field?: string, at = 0): string {
  const values = field && resultFields(result.text, result.ignore).get(field);
  if (field && !values) return `absent from ${shownValue(result, redact)}`;
  const text = redact(values ? valuesText(values) : result.text);
  const from = text.length > SHOWN.length ? Math.max(0, Math.min(at, text.length) - SHOWN.before) : 0;
  return `${from ? "…" : ""}${
    clip(
      text
        .slice(from, from + 2 * SHOWN.length)
        .replace(/\s+/g, " ")
        .trim(),
      SHOWN.length,
    ) || "(empty)"
  }`;
}

/** Both values, on a line each. They are the user's data, so they are for the terminal unless the user asks. */
export function bothValues(
  { field, word = "", alone, together }: ResultDifference,
  redact: (text: string) => string,
): string {
  const at = valuesText(resultFields(alone.text, alone.ignore).get(field ?? "") ?? []).indexOf(unnumbered(word));
  return `alone:    ${shownValue(alone, redact, field, at)}\ntogether: ${shownValue(together, redact, field, at)}`;
}

export interface ValueOptions {
  /** Shows text on the terminal only. */
  notify(text: string): void;
  /** Whether findings may quote results. */
  keepsText?: boolean;
}

/** Shows the values behind a finding, and gives the sentence on them that the finding itself may have. */
export function showValues(title: string, values: string, { notify, keepsText }: ValueOptions): string {
  if (keepsText) return `(${values.replace("\n", "; ").replace(/ +/g, " ")})`;
  notify(`${title} gave:\n${values}`);
  return "Both values were shown on the terminal, and --text saves them.";
}
