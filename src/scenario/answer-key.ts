import { isRecord, textOrJson } from "../base/json.js";
import { getOrAdd } from "../base/lists.js";
import { Recent } from "../base/recent.js";
import { chainDepths } from "./calls.js";
import { foldValue, matches, sampleInput, specificity } from "./inputs.js";
import type { ExpectedCall, Scenario, Tool } from "./schema.js";

export interface KeyCall {
  id: string;
  index: number;
  tool: Tool;
  expected: ExpectedCall;
  needs: KeyCall[];
  /** The input that the mock sends. */
  sample: unknown;
  /** The text that the tool returns. */
  result: string;
}

const MAX_CACHED_INPUTS = 10_000;

/** A scenario's expected calls, indexed so that a model's call is matched without trying every one. */
export class AnswerKey {
  private static readonly built = new WeakMap<Scenario, AnswerKey>();

  readonly tools: ReadonlyMap<string, Tool>;
  readonly calls: readonly KeyCall[];
  readonly byId: ReadonlyMap<string, KeyCall>;
  /** Each call comes after all the calls that it needs. */
  readonly inOrderOfNeed: readonly KeyCall[];
  readonly minRounds: number;
  private readonly samples: ReadonlySet<string>;
  private readonly buckets = new Map<string, KeyCall[]>();
  private readonly cached = new Recent<KeyCall[]>(MAX_CACHED_INPUTS);
  private latest = { name: "", input: undefined as unknown, label: "" };

  static of(scenario: Scenario): AnswerKey {
    return getOrAdd(AnswerKey.built, scenario, () => new AnswerKey(scenario));
  }

  private constructor(scenario: Scenario) {
    this.tools = new Map(scenario.tools.map((tool) => [tool.name, tool]));
    this.calls = scenario.calls.map((expected, index) => {
      const tool = this.tools.get(expected.tool) as Tool;
      // The default result names its call, so that it can be recognised if a loop sends it under another id.
      const fallback = `Result of ${expected.id}.`;
      const returns = [expected.returns, tool.returns, fallback].find((value) => value !== undefined);
      const sample = sampleInput(expected.input, tool.input_schema);
      return { id: expected.id, index, tool, expected, needs: [], sample, result: textOrJson(returns) };
    });
    this.byId = new Map(this.calls.map((call) => [call.id, call]));
    for (const call of this.calls) call.needs = call.expected.after.flatMap((id) => this.byId.get(id) ?? []);
    const depths = chainDepths(scenario.calls);
    this.inOrderOfNeed = [...depths.keys()].flatMap((id) => this.byId.get(id) ?? []);
    this.minRounds = Math.max(0, ...depths.values());
    this.samples = new Set(this.calls.map((call) => call.tool.name + JSON.stringify(call.sample)));
    this.fillBuckets();
  }

  /** Whether this is an input that the mock sends. */
  isSample(name: string, input: unknown): boolean {
    return this.samples.has(this.labelOf(name, input));
  }

  /** Returns the expected calls that match this one. The most specific come first, and ties are in file order. */
  candidates(name: string, input: unknown): readonly KeyCall[] {
    return getOrAdd(this.cached, this.labelOf(name, input), () =>
      [name, ...bucketNames(name, input)]
        .flatMap((bucket) => this.buckets.get(bucket) ?? [])
        .filter((call) => matches(call.expected.input, input))
        .sort((a, b) => specificity(b.expected.input) - specificity(a.expected.input) || a.index - b.index),
    );
  }

  /** The last label is cached, because each call is looked up twice in a row and JSON.stringify is the slow part. */
  private labelOf(name: string, input: unknown): string {
    if (input !== this.latest.input || name !== this.latest.name)
      this.latest = { name, input, label: name + JSON.stringify(input) };
    return this.latest.label;
  }

  /** Indexes each call by its rarest scalar field, or by its tool's name if it has no such field. */
  private fillBuckets(): void {
    const uses = new Map<string, number>();
    const options = this.calls.map((call) => bucketNames(call.tool.name, call.expected.input));
    for (const bucket of options.flat()) uses.set(bucket, (uses.get(bucket) ?? 0) + 1);
    const byRarity = (a: string, b: string): number => (uses.get(a) ?? 0) - (uses.get(b) ?? 0);
    for (const call of this.calls) {
      const rarest = options[call.index]?.sort(byRarity)[0] ?? call.tool.name;
      getOrAdd(this.buckets, rarest, () => []).push(call);
    }
  }
}

function bucketNames(tool: string, input: unknown): string[] {
  return Object.entries(isRecord(input) ? input : {})
    .filter(([, value]) => typeof value !== "object")
    .map(([field, value]) => JSON.stringify([tool, field, foldValue(value)]));
}
