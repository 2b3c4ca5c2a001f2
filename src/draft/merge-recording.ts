import { type Document, isMap, isSeq, parseDocument, type YAMLMap, type YAMLSeq } from "yaml";
import { listOf } from "../base/format.js";
import { type AnyJson, canonical, isRecord, textOrJson } from "../base/json.js";
import { present } from "../base/lists.js";
import { FreshValues } from "../mock/fresh-values.js";
import { wordsPartOf } from "../mock/result-fields.js";
import { matches, withoutFreeText } from "../scenario/inputs.js";
import { parseDuration } from "../scenario/quantities.js";

/** Brings a recorded scenario up to date in place, so that its comments and the user's edits stay. */

/** The keys that `record` writes. It leaves any other as it is. */
const TURN_KEYS = ["prompt", "answer", "truncated", "response_times"];
const SETTING_KEYS = ["like", "model", "system", "tools", "context"];
const CALL_KEYS = ["input", "raw_input", "round", "after", "returns", "result", "final"];
/** A latency is replaced only if it is off by over this factor, and by over this much. */
const LATENCY_CHANGE = { factor: 2, ms: 100 };

const mapsIn = (list: unknown): YAMLMap[] => (isSeq(list) ? list.items.filter(isMap) : []);
const turnsIn = (conversation: YAMLMap): YAMLMap[] =>
  conversation.has("turns") ? mapsIn(conversation.get("turns")) : [conversation];
const namesOf = (calls: AnyJson[] = []): string => calls.map(({ tool }) => tool).join(", ");

/** Whether the mock would play the old conversation as the new one went, given that it follows ids and dates. */
function differences(before: AnyJson, after: AnyJson): string[] {
  const fresh = new FreshValues();
  const isSameText = (old: unknown, now: unknown): boolean => {
    fresh.learn(textOrJson(old ?? ""), textOrJson(now ?? ""));
    return canonical(fresh.applyTo(old)) === canonical(now);
  };
  const found = SETTING_KEYS.filter((key) => !isSameText(before[key], after[key]));
  const [oldTurns, turns] = [before.turns ?? [before], after.turns ?? [after]];
  if (oldTurns.length !== turns.length) return [...found, "turns"];
  for (const [index, { prompt, calls = [] }] of turns.entries()) {
    const { prompt: oldPrompt, calls: oldCalls = [] } = oldTurns[index];
    if (!isSameText(oldPrompt, prompt)) found.push("prompt");
    if (namesOf(oldCalls) !== namesOf(calls) || oldCalls.some(({ round }: AnyJson) => round)) found.push("calls");
    for (const [place, { tool, input, result, returns }] of namesOf(oldCalls) === namesOf(calls)
      ? calls.entries()
      : []) {
      const old = oldCalls[place];
      if (!matches(fresh.applyTo(withoutFreeText(old.input ?? {})), input ?? {})) found.push(`input of ${tool}`);
      const essence = (each: AnyJson): string => canonical([each?.shape, wordsPartOf(each?.digest)]);
      if (
        !isSameText(old.returns, returns) ||
        !isSameText(old.result?.values, result?.values) ||
        essence(old.result) !== essence(result)
      )
        found.push(`result of ${tool}`);
    }
  }
  return [...new Set(found)];
}

class Merge {
  readonly changes: string[] = [];

  constructor(
    private readonly old: Document,
    private readonly fresh: Document,
    private readonly statedTools: (name: string) => boolean,
  ) {}

  run(): void {
    const [old, fresh] = [this.old.contents, this.fresh.contents] as [YAMLMap, YAMLMap];
    if (fresh.has("agent") && this.copy(old, fresh, ["agent"]).length) this.changes.push("the command changed");
    this.mergeList(old, fresh, "tools", "the tool", (a, b) => this.mergeTool(a, b));
    this.mergeList(old, fresh, "conversations", "the conversation", (a, b) => this.mergeConversation(a, b));
  }

  /** Returns the keys that changed. A comment belongs to its key, or moves to the new value. */
  private copy(old: YAMLMap, fresh: YAMLMap, keys: string[]): string[] {
    const [before, after] = [old.toJS(this.old), fresh.toJS(this.fresh)];
    const changed = keys.filter((key) => canonical(before[key]) !== canonical(after[key]));
    for (const key of changed) {
      const [value, { comment } = {} as AnyJson] = [fresh.get(key, true), old.get(key, true)];
      old.delete(value ? undefined : key);
      if (value) old.set(key, Object.assign(value, comment && { comment }));
    }
    return changed;
  }

  /** Items are paired by a name, and by their order among those of that name. */
  private paired(old: YAMLMap[], fresh: YAMLMap[], key: string): [YAMLMap | undefined, YAMLMap][] {
    const left = [...old];
    return fresh.map((item) => {
      const index = left.findIndex((other) => other.get(key) === item.get(key));
      return [index < 0 ? undefined : left.splice(index, 1)[0], item];
    });
  }

  private mergeList(
    old: YAMLMap,
    fresh: YAMLMap,
    key: string,
    noun: string,
    merge: (a: YAMLMap, b: YAMLMap) => string[],
  ): void {
    const before = mapsIn(old.get(key));
    const pairs = this.paired(before, mapsIn(fresh.get(key)), "name");
    const items = pairs.map(([earlier, item]) => {
      const changed = earlier ? merge(earlier, item) : [];
      if (!earlier) this.changes.push(`${noun} ${item.get("name")} is new`);
      if (changed.length) this.changes.push(`${noun} ${item.get("name")} changed in its ${listOf(changed)}`);
      return earlier ?? item;
    });
    for (const gone of before.filter((item) => !items.includes(item)))
      this.changes.push(`${noun} ${gone.get("name")} is gone`);
    if (isSeq(old.get(key))) (old.get(key) as YAMLSeq).items = items;
    else old.set(key, fresh.get(key));
  }

  private mergeTool(old: YAMLMap, fresh: YAMLMap): string[] {
    const [before, after] = [old, fresh].map((tool) => parseDuration(String(tool.get("latency"))) ?? Number.NaN);
    const [low, high] = [Math.min(Number(before), Number(after)), Math.max(Number(before), Number(after))];
    const isOff = high > low * LATENCY_CHANGE.factor && high > low + LATENCY_CHANGE.ms;
    const stated = this.statedTools(String(old.get("name"))) ? ["effect", "unsure"] : [];
    return this.copy(old, fresh, ["description", "input_schema", ...stated, ...present([isOff && "latency"])]);
  }

  private mergeConversation(old: YAMLMap, fresh: YAMLMap): string[] {
    const changed = differences(old.toJS(this.old), fresh.toJS(this.fresh));
    if (!changed.length) return [];
    // Its ids and dates must all be of one run.
    this.copy(old, fresh, SETTING_KEYS);
    const [oldTurns, turns] = [turnsIn(old), turnsIn(fresh)];
    if (changed.includes("turns") || old.has("turns") !== fresh.has("turns"))
      this.copy(old, fresh, [...TURN_KEYS, "calls", "turns"]);
    else
      for (const [index, turn] of turns.entries())
        this.mergeTurn(oldTurns[index] as YAMLMap, turn, changed.includes("calls"));
    return changed;
  }

  private mergeTurn(old: YAMLMap, fresh: YAMLMap, hasOtherCalls: boolean): void {
    // The times and the wording of the answer differ in every run.
    const isData = isRecord(fresh.toJS(this.fresh).answer);
    this.copy(old, fresh, hasOtherCalls ? TURN_KEYS : present(["prompt", isData && "answer"]));
    if (!isSeq(old.get("calls")) || !fresh.has("calls")) {
      this.copy(old, fresh, ["calls"]);
      return;
    }
    const keys = hasOtherCalls ? ["id", ...CALL_KEYS] : CALL_KEYS.filter((key) => key !== "after");
    const pairs = this.paired(mapsIn(old.get("calls")), mapsIn(fresh.get("calls")), "tool");
    for (const [earlier, call] of pairs) if (earlier) this.copy(earlier, call, keys);
    (old.get("calls") as YAMLSeq).items = pairs.map(([earlier, call]) => earlier ?? call);
  }
}

/** `statedTools` are those whose effect was given with a flag. Any other tool keeps the effect that the file has. */
export function mergedRecording(
  oldText: string,
  freshText: string,
  statedTools: (name: string) => boolean,
): { text: string; changes: string[] } {
  const old = parseDocument(oldText, { merge: true });
  const merge = new Merge(old, parseDocument(freshText), statedTools);
  merge.run();
  const text = old.toString({ lineWidth: 0, doubleQuotedAsJSON: true });
  const kept = oldText.includes("\r\n") ? text.replace(/\r?\n/g, "\r\n") : text;
  return { text: merge.changes.length ? kept : oldText, changes: merge.changes };
}
