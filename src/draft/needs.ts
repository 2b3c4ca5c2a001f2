import { needsOf, type Passage, valuesOf } from "../analysis/log/origins.js";
import { callLabel, hasFailed, type ToolCall } from "../trace/trace.js";
import type { TranscriptStep } from "../trace/transcript.js";
import { isHandoff, type RecordedApp } from "./recorded-app.js";

/** Finds which calls of a recorded turn have to wait for which. That a model asked for one later is no evidence. */

export interface RecordedCall {
  call: ToolCall;
  step: TranscriptStep;
  next: TranscriptStep | undefined;
  result: string | undefined;
}

/** Gives, for each call, the indexes of the calls that it needs and that no other of its needs implies. */
export function needsIn(calls: RecordedCall[], told: string[], { effects, finals }: RecordedApp): number[][] {
  const passages: Passage[] = [];
  for (const [index, { call, step }] of calls.entries()) {
    passages.push({ kind: "input", text: valuesOf(call.input), call: index });
    if (calls[index + 1]?.step === step) continue;
    for (let each = index; calls[each]?.step === step; each--)
      passages.push({ kind: "result", text: calls[each]?.result ?? "", call: each });
  }
  const borrowed = needsOf(passages, told);
  const facts = calls.map((each) => ({
    label: callLabel(each.call),
    isWrite: effects.get(each.call.name)?.effect !== "read",
    // Before it and after it, the model has other tools or knows of a failure.
    isBorder:
      finals.has(each.call) ||
      hasFailed(each.call) ||
      isHandoff(each.call.name) ||
      (each.next !== undefined && each.next.toolNames !== each.step.toolNames),
  }));
  const implied: Set<number>[] = [];
  return facts.map((own, index) => {
    const [needs, all] = [[] as number[], new Set<number>()];
    for (let earlier = index - 1; earlier >= 0; earlier--) {
      const other = facts[earlier] as typeof own;
      if (calls[earlier]?.step === calls[index]?.step || all.has(earlier)) continue;
      // Writes keep their order among themselves without being told to.
      const isOrdered = own.isBorder || other.isBorder || own.isWrite !== other.isWrite || own.label === other.label;
      if (!isOrdered && !borrowed.get(index)?.has(earlier)) continue;
      needs.unshift(earlier);
      for (const each of [earlier, ...(implied[earlier] ?? [])]) all.add(each);
    }
    implied.push(all);
    return needs;
  });
}
