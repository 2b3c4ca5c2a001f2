import type { EffectGuesser } from "../analysis/log/effects.js";
import { needsOf, type Passage, valuesOf } from "../analysis/log/origins.js";
import { isRecord } from "../base/json.js";
import { callLabel, hasFailed } from "../trace/trace.js";
import { MAX_CALLS, type PickedConversation } from "./conversation-picker.js";

/** A call of a logged conversation that belongs in its answer key. */
export interface LoggedCall {
  name: string;
  input: Record<string, unknown>;
  result: string | undefined;
  isWrite: boolean;
  /** The positions of the calls that it likely has to wait for. */
  after: Set<number>;
}

/** Skips failed calls, and calls that an earlier response made. Equal calls in one response, like dice rolls, stay. */
export function loggedCalls({ requests, system, tools }: PickedConversation, guessEffect: EffectGuesser): LoggedCall[] {
  const calls: LoggedCall[] = [];
  const seen = new Set<string>();
  const passages: Passage[] = [{ kind: "told", text: `${system} ${valuesOf([...tools.values()])}`, call: -1 }];
  /** `barrier` holds the calls that all later calls wait for, and `since` holds the calls made after them. */
  let [barrier, since]: [number[], number[]] = [[], []];
  for (const { request, results, userText, hasNewTools } of requests) {
    const newCalls = request.calls
      .map((call, index) => ({ call, label: callLabel(call), result: results[index] }))
      .filter(
        ({ call, label }) => request.stop === "tool_use" && !call.indirect && !hasFailed(call) && !seen.has(label),
      )
      .slice(0, MAX_CALLS - calls.length);
    for (const { label } of newCalls) seen.add(label);
    const fresh = newCalls.map(({ call: { name, input }, result }) => {
      const isWrite = guessEffect(name, input).effect === "write";
      return { name, input: isRecord(input) ? input : {}, result, isWrite };
    });
    const hasWrite = fresh.some(({ isWrite }) => isWrite);
    // A model decides on a write from all that it has read, and cannot call a tool before it is offered.
    if ((hasWrite || hasNewTools) && since.length) [barrier, since] = [since, []];
    const numbers = fresh.map((call) => calls.push({ ...call, after: new Set(barrier) }) - 1);
    if (hasWrite) [barrier, since] = [numbers, []];
    else since.push(...numbers);
    passages.push(
      { kind: "told", text: userText, call: -1 },
      ...numbers.map((call): Passage => ({ kind: "input", text: valuesOf(calls[call]?.input), call })),
      ...numbers.map((call): Passage => ({ kind: "result", text: calls[call]?.result ?? "", call })),
    );
  }
  for (const [call, needed] of needsOf(passages)) for (const other of needed) calls[call]?.after.add(other);
  return calls;
}
