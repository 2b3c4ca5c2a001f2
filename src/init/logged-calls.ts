import type { EffectGuesser } from "../analysis/log/effects.js";
import { needsOf, type Passage, valuesOf } from "../analysis/log/origins.js";
import { canonical, isRecord } from "../base/json.js";
import { hasFailed } from "../trace/trace.js";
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

/** Leaves out calls that failed and repeats of an earlier response's. Equal calls in one response, such as dice rolls, stay. */
export function loggedCalls({ requests, system, tools }: PickedConversation, guessEffect: EffectGuesser): LoggedCall[] {
  const calls: LoggedCall[] = [];
  const made = new Set<string>();
  const passages: Passage[] = [{ kind: "told", text: `${system} ${valuesOf([...tools.values()])}`, call: -1 }];
  /** What all later calls wait for, and the calls made since. */
  let [barrier, since]: [number[], number[]] = [[], []];
  for (const { request, results, userText, hasNewTools } of requests) {
    const labels: string[] = [];
    const fresh = request.calls.flatMap((call, index) => {
      const label = call.name + canonical(call.input);
      if (
        hasFailed(call) ||
        request.stop !== "tool_use" ||
        made.has(label) ||
        calls.length + labels.length >= MAX_CALLS
      )
        return [];
      labels.push(label);
      const isWrite = guessEffect(call.name, call.input).effect === "write";
      return { name: call.name, input: isRecord(call.input) ? call.input : {}, result: results[index], isWrite };
    });
    for (const label of labels) made.add(label);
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
