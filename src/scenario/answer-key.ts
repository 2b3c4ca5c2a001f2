import { LRUCache } from "lru-cache";
import { clip } from "../base/format.js";
import { isRecord, textOrJson } from "../base/json.js";
import { getOrAdd, groupBy } from "../base/lists.js";
import { foldValue, matches, sampleInput, specificity } from "./inputs.js";
import type { ExpectedCall, ListedConversation, ParsedCall, Scenario, Tool, UserTurn } from "./schema.js";

/** The calls that a scenario expects, with what it leaves unsaid filled in: their ids, and the calls that each waits for. */

export function turnsOf(conversation: ListedConversation): UserTurn[] {
  return conversation.turns ?? [conversation];
}

/** Gives each conversation its name, and the settings of the one that it is `like`. */
export function completeConversations(
  listed: readonly ListedConversation[] = [],
): (ListedConversation & { name: string })[] {
  const earlier = new Map<string | undefined, ListedConversation>();
  return listed.map((conversation, index) => {
    const { model, system, tools } = earlier.get(conversation.like) ?? {};
    const complete = { model, system, tools, ...conversation, name: conversation.name ?? `conversations[${index}]` };
    earlier.set(complete.name, complete);
    return complete;
  });
}

/** A call with no id takes its tool's name. Further calls to that tool add #2, #3 and so on. */
export function callIdMaker(taken: readonly string[] = []): (tool: string) => string {
  const uses = new Map(taken.map((id) => [id, 1]));
  return (tool) => {
    const use = (uses.get(tool) ?? 0) + 1;
    uses.set(tool, use);
    return use === 1 ? tool : `${tool}#${use}`;
  };
}

function named(calls: readonly ParsedCall[]): ExpectedCall[] {
  const idOf = callIdMaker(calls.flatMap(({ id }) => id || []));
  return calls.map((call) => ({ ...call, id: call.id || idOf(call.tool) }));
}

function waitFor(calls: ExpectedCall[], earlier: readonly ExpectedCall[]): void {
  const ids = earlier.map(({ id }) => id);
  for (const call of calls) call.after = call.after.length ? [...new Set([...call.after, ...ids])] : ids;
}

/** Takes the calls of each user turn, and returns them with their ids and with `after` complete. */
export function completeCalls(turns: readonly (readonly ParsedCall[])[]): ExpectedCall[][] {
  const all = named(turns.flat());
  let lastOfEarlierTurns: ExpectedCall[] = [];
  return turns.map(({ length }) => {
    const calls = all.splice(0, length);
    const inRounds = calls.filter(({ round }) => round).sort((a, b) => Number(a.round) - Number(b.round));
    const rounds = groupBy(inRounds, ({ round }) => round);
    for (const [index, round] of rounds.entries()) waitFor(round, rounds[index - 1] ?? []);
    if (turns.length === 1 || !length) return calls;
    const needed = new Set(calls.flatMap(({ after }) => after));
    const ids = new Set(calls.map(({ id }) => id));
    const first = calls.filter(({ after }) => !after.some((id) => ids.has(id)));
    waitFor(first, lastOfEarlierTurns);
    lastOfEarlierTurns = calls.filter(({ id }) => !needed.has(id));
    return calls;
  });
}

/** Returns the length of the longest chain that ends at each call. Calls in or after a cycle are omitted. */
export function chainDepths(calls: readonly ExpectedCall[]): Map<string, number> {
  const dependents = new Map<string, ExpectedCall[]>(calls.map((call) => [call.id, []]));
  for (const call of calls) for (const id of call.after) dependents.get(id)?.push(call);
  const waiting = new Map(calls.map((call) => [call, call.after.length]));
  const depths = new Map(calls.filter((call) => !call.after.length).map((call) => [call.id, 1]));
  // Iterating over a Map also visits the entries added meanwhile, so the depths come in increasing order.
  for (const [id, depth] of depths) {
    for (const dependent of dependents.get(id) ?? []) {
      const left = (waiting.get(dependent) ?? 0) - 1;
      waiting.set(dependent, left);
      if (left === 0) depths.set(dependent.id, depth + 1);
    }
  }
  return depths;
}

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
const MAX_NAMED_INPUT = 100;

/** A scenario's expected calls, indexed so that a model's call is matched without trying every one. */
export class AnswerKey {
  private static readonly built = new WeakMap<Scenario["calls"], { scenario: Scenario; key: AnswerKey }[]>();

  readonly tools: ReadonlyMap<string, Tool>;
  readonly calls: readonly KeyCall[];
  readonly byId: ReadonlyMap<string, KeyCall>;
  /** Each call comes after all the calls that it needs. */
  readonly inOrderOfNeed: readonly KeyCall[];
  readonly minRounds: number;
  readonly isExact: boolean;
  /** Messages may quote its inputs, unless they are a recorded app's. */
  private readonly isRecorded: boolean;
  private readonly samples: ReadonlySet<string>;
  private readonly buckets = new Map<string, KeyCall[]>();
  // With `max`, each of a recording's thousands of keys would allocate its whole cache at once.
  private readonly cached = new LRUCache<string, KeyCall[]>({ maxSize: MAX_CACHED_INPUTS, sizeCalculation: () => 1 });

  /** The set-ups of a task differ only in what the model is sent, so they share one key. */
  static of(scenario: Scenario): AnswerKey {
    const { calls, tools, exact, recorded } = scenario;
    const built = getOrAdd(AnswerKey.built, calls, () => []);
    const known = built.find(
      ({ scenario: other }) => other.tools === tools && other.exact === exact && other.recorded === recorded,
    );
    if (known) return known.key;
    const key = new AnswerKey(scenario);
    built.push({ scenario, key });
    return key;
  }

  private constructor(scenario: Scenario) {
    this.isExact = Boolean(scenario.exact);
    this.isRecorded = Boolean(scenario.recorded);
    this.tools = new Map(scenario.tools.map((tool) => [tool.name, tool]));
    this.calls = scenario.calls.map((expected, index) => {
      const tool = this.tools.get(expected.tool) as Tool;
      // The default result names its call, so that it can be recognised if a loop sends it under another id.
      const fallback = [`Result of ${expected.id}.`, ...Object.values(expected.result?.values ?? {})].join(" ");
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

  /** A call as messages name it. */
  describe(name: string, input: unknown): string {
    const text = this.isRecorded ? "{}" : textOrJson(input);
    return text === "{}"
      ? name
      : `${name}(${clip(
          text
            .replace(/^\{(.*)\}$/s, "$1")
            .replace(/"(\w+)":/g, "$1: ")
            .replace(/,(?=\w+: )/g, ", "),
          MAX_NAMED_INPUT,
        )})`;
  }

  nameOf({ tool, sample }: KeyCall): string {
    return this.describe(tool.name, sample);
  }

  /** Whether this is an input that the mock sends. */
  isSample(name: string, input: unknown): boolean {
    return this.samples.has(name + JSON.stringify(input));
  }

  /** Returns the expected calls that match this one. The most specific come first, and ties are in file order. */
  candidates(name: string, input: unknown): readonly KeyCall[] {
    return getOrAdd(this.cached, name + JSON.stringify(input), () =>
      [name, ...bucketNames(name, input)]
        .flatMap((bucket) => this.buckets.get(bucket) ?? [])
        .filter((call) => matches(call.expected.input, input, this.isExact))
        .sort((a, b) => specificity(b.expected.input) - specificity(a.expected.input) || a.index - b.index),
    );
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
