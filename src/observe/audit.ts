import { isAsyncCall } from "../api/tools-on-offer.js";
import { partsIn, partsOf, textIn } from "../api/turns.js";
import type { ApiRequest, PartOf, Reply, Turn } from "../api/wire.js";
import { namesOf, plural } from "../base/format.js";
import { canonical, isRecord } from "../base/json.js";
import { getOrAdd } from "../base/lists.js";
import { matches } from "../scenario/inputs.js";
import type { Fault } from "../trace/trace.js";

/** Compares what a loop sent back with what the model had said. */

type SentCall = PartOf<"call">;
type ResultPart = PartOf<"result">;

export interface Audit {
  faults: Fault[];
  /** The result of each of the reply's calls, in their order. */
  results: (ResultPart | undefined)[];
}

/** Ids that a loop is right to replace: empty ones, and counters that start again in every response. */
const isWeakId = (id: string): boolean => /^([a-z_]*\d{1,3})?$/i.test(id) && id.length < 9;

const ASCII_FORMS: Record<string, string> = { "‘": "'", "’": "'", "“": '\\"', "”": '\\"', "–": "-", "—": "--" };

/** Ignores typography, because pydantic-ai's recorder turns it into ASCII in requests but not in streams. */
function readsTheSame(a: unknown, b: unknown): boolean {
  const plain = (value: unknown): string =>
    canonical(value)
      .replace(/[‘’“”–—]/g, (mark) => ASCII_FORMS[mark] ?? mark)
      .normalize("NFKC");
  return a === b || plain(a) === plain(b);
}

/** Gives a function that removes and returns the next value with a given key. */
function queues<Value>(values: readonly Value[], keyOf: (value: Value) => string): (key: string) => Value | undefined {
  const byKey = new Map<string, Value[]>();
  for (const value of values.toReversed()) getOrAdd(byKey, keyOf(value), () => []).push(value);
  return (key) => byKey.get(key)?.pop();
}

const hasRepeatedIds = (calls: SentCall[]): boolean => new Set(calls.map((call) => call.id)).size < calls.length;

/** Finds each asked call among those sent back: by id, or else by name and input. */
function pairEchoes(asked: SentCall[], echoed: SentCall[]): (SentCall | undefined)[] {
  const spare = new Set(echoed);
  const take = (echo: SentCall | undefined): SentCall | undefined => (echo && spare.delete(echo) ? echo : undefined);
  const byInput = (call: SentCall): SentCall | undefined =>
    take([...spare].find((other) => other.name === call.name && matches(call.input, other.input)));
  // If the server reused an id, the loop may have left it on any one of those calls.
  const surest = hasRepeatedIds(asked) ? asked.map(byInput) : [];
  const takeById = queues([...spare], (call) => call.id);
  return asked
    .map((call, index) => surest[index] ?? take(takeById(call.id)))
    .map((echo, index) => echo ?? byInput(asked[index] as SentCall));
}

/** Whether no sound loop would send these calls back under those ids. */
export function lacksIdsOf(calls: SentCall[], ids: string[]): boolean {
  return (
    !hasRepeatedIds(calls) &&
    calls.some(({ id, item = id }) => !isWeakId(id) && !ids.includes(id) && !ids.includes(item))
  );
}

function alteration(asked: SentCall[], echoes: (SentCall | undefined)[]): string | null {
  const dropped = asked.filter((_, index) => !echoes[index]);
  if (dropped.length) {
    return `The model asked for ${plural(asked.length, "call")}, and the history sent back lacks ${namesOf(dropped)}.`;
  }
  const hasRepeats = hasRepeatedIds(asked);
  for (const [index, call] of asked.entries()) {
    const echo = echoes[index] ?? call;
    // The Responses API gives a call two ids, and takes either back.
    if (echo.id !== call.id && echo.id !== call.item && !echo.lacksId && !hasRepeats && !isWeakId(call.id)) {
      return `The call to ${call.name} had the id ${call.id}, and was sent back as ${echo.id}.`;
    }
    const isIntact = !isRecord(call.input) || matches(call.input, echo.input) || readsTheSame(call.input, echo.input);
    if (echo.name !== call.name || !isIntact) {
      return `The call to ${call.name} was sent back with another name or input than the model gave it.`;
    }
  }
  return null;
}

function lostThinking(reply: Reply, added: Turn[]): string | null {
  const sent = partsOf(partsIn(added), "thinking");
  // A loop can send thinking back only if it has a signature or stored state.
  const signed = partsOf(reply.parts, "thinking").filter((block) => block.signature);
  for (const block of signed) {
    const echo = sent.find(({ signature, item }) => signature === block.signature || (item && item === block.item));
    if (!echo && sent.length < signed.length)
      return "The model's thinking was left out of the history sent back with its calls.";
    if (!echo && sent.some(({ signature }) => !signature))
      return "The model's thinking was sent back without its signature.";
    if (echo && !readsTheSame(echo.text, block.text))
      return "The model's thinking was edited in the history sent back with its calls.";
  }
  return null;
}

/** Faults that show in a request alone. */
function pairingFaults(request: ApiRequest, added: Turn[]): Fault[] {
  const faults: Fault[] = [];
  const history = partsIn(request.turns);
  const known = new Map(partsOf(history, "call").map((call) => [call.id, call]));
  // The one result of an async call may stand anywhere after it.
  const isLateResult = (call: SentCall): boolean =>
    isAsyncCall(call, request) && partsOf(history, "result").filter(({ id }) => id === call.id).length === 1;
  const waiting = new Map<string, number>();
  /** What the user's side has said since the latest response. */
  let said: "Text" | "An image or a file" | undefined;
  for (const { role, parts } of added) {
    if (role === "assistant") said = undefined;
    for (const part of parts) {
      if (part.type === "call") waiting.set(part.id, (waiting.get(part.id) ?? 0) + 1);
      else if (role === "user" && part.type === "text") said ??= "Text";
      else if (role === "user" && part.type === "other" && part.isMedia) said ??= "An image or a file";
      if (part.type !== "result") continue;
      const call = known.get(part.id);
      const open = waiting.get(part.id) ?? 0;
      waiting.set(part.id, Math.max(open - 1, 0));
      if (!call)
        faults.push({
          kind: "extra-result",
          evidence: `A result was sent for ${part.id}, which is no call in the history.`,
        });
      else if ((!open || said) && isLateResult(call)) continue;
      else if (!open && !request.waitTool)
        faults.push({ kind: "extra-result", evidence: `The call to ${call.name} got a second result.` });
      else if (open && said)
        faults.push({ kind: "text-before-results", evidence: `${said} stands before the result of ${call.name}.` });
    }
  }
  const unanswered = [...known.values()].filter((call) => waiting.get(call.id) && !isAsyncCall(call, request));
  if (unanswered.length)
    faults.push({ kind: "missing-result", evidence: `No result was sent for ${namesOf(unanswered)}.` });
  return faults;
}

export function auditAlone(request: ApiRequest): Fault[] {
  if (request.serverHistory || request.turns.every((turn) => turn.parts.every((part) => part.type === "text")))
    return [];
  let start = request.turns.findLastIndex((turn) => turn.role === "assistant");
  while (request.turns[start - 1]?.role === "assistant") start--;
  const isUnseen = request.turns.some((turn) => turn.parts.some((part) => part.type === "reference"));
  return isUnseen ? [] : pairingFaults(request, request.turns.slice(Math.max(start, 0)));
}

/** smolagents writes the calls out as the model's text, and all their results as one text of the user's. */
function auditAsText(asked: SentCall[], added: Turn[]): Audit | undefined {
  if (!asked.length || partsIn(added).some(({ type }) => type === "call" || type === "result")) return undefined;
  const [said, content] = [textIn(added, "assistant"), textIn(added, "user")];
  if (!content || !asked.every(({ id, name }) => said.includes(id) && said.includes(name))) return undefined;
  const evidence = `The calls and results of ${namesOf(asked)} were sent back as plain text.`;
  return {
    faults: [{ kind: "calls-as-text", evidence }],
    results: asked.map(({ id }) => ({ type: "result", id, content, isError: false })),
  };
}

/** `added` is the turns that are new since `reply` was asked for. Only the same model needs its thinking back. */
export function audit(reply: Reply, request: ApiRequest, added: Turn[], isSameModel: boolean): Audit {
  const asked = partsOf(reply.parts, "call");
  const parts = partsIn(added);
  const echoes = pairEchoes(asked, partsOf(parts, "call"));
  const takeResult = queues(partsOf(parts, "result"), (result) => result.id);
  const results = asked.map((call, index) => takeResult((echoes[index] ?? call).id));
  if (reply.stop !== "tool_use" || parts.some((part) => part.type === "reference")) return { faults: [], results };

  const asText = auditAsText(asked, added);
  if (asText) return asText;

  const faults = pairingFaults(request, added);
  const altered = alteration(asked, echoes) ?? (isSameModel ? lostThinking(reply, added) : null);
  if (altered) faults.push({ kind: "altered-call", evidence: altered });
  const ours = new Set<unknown>([...echoes, ...results.filter((_, index) => !asked[index]?.isAsync)]);
  const turnsOf = (role: Turn["role"]): number =>
    added.filter((turn) => turn.role === role && turn.parts.some((part) => ours.has(part))).length;
  const [what, turns] = turnsOf("assistant") > 1 ? ["calls", turnsOf("assistant")] : ["results", turnsOf("user")];
  if (turns > 1) {
    faults.push({
      kind: "split-history",
      evidence: `The ${what} of ${namesOf(asked)} were sent back as ${turns} turns, not one.`,
    });
  }
  return { faults, results };
}
