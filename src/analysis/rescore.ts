import { InputError } from "../base/errors.js";
import { getOrAdd } from "../base/lists.js";
import { describeCall } from "../mock/traced-call.js";
import { Progress } from "../scenario/progress.js";
import type { Scenario } from "../scenario/schema.js";
import { scriptOf } from "../scenario/scripts.js";
import type { RunHeader } from "../trace/run.js";
import type { ToolCall, Trace } from "../trace/trace.js";

/** Judges saved responses by a corrected answer key. */

/** Only the key may change. The responses answer the prompts that were sent. */
export function withKeys(header: RunHeader, scenarios: Scenario[]): RunHeader {
  if (header.hidesText || header.card)
    throw new InputError(
      "This run file does not hold the calls' inputs, so it cannot be scored again. Save it with --text.",
    );
  const byName = new Map(scenarios.map((scenario) => [scenario.name, scenario]));
  const setups = header.setups.map((setup) => {
    const { name } = setup.scenario;
    const corrected = byName.get(name) ?? (header.suite || scenarios[1] ? undefined : scenarios[0]);
    if (!corrected) throw new InputError(`--rescore has no task ${name}, which the run has. Give the whole suite.`);
    const { calls, conversations, exact, tags } = corrected;
    return { ...setup, scenario: { ...setup.scenario, calls, conversations, exact, tags } };
  });
  return { ...header, setups };
}

export function rescored(trace: Trace, scenario: Scenario): Trace {
  const progresses = new Map<number, Progress>();
  const requests = trace.requests.map((request) => {
    const { conversation } = request;
    const progress = getOrAdd(
      progresses,
      conversation,
      () => new Progress(scriptOf(scenario, trace.conversations?.[conversation]?.name).key),
    );
    const calls = request.calls.map((call): ToolCall => {
      const { expected } = describeCall(progress, call.name, call.input);
      // A simulated tool finds nothing for a call that the key lacks, which was the old key's fault.
      const isMended = expected !== null && call.expected === null && call.outcome === "error" && !call.sight;
      return isMended ? { ...call, expected, outcome: "ok", error: undefined } : { ...call, expected };
    });
    for (const { expected, outcome } of calls) {
      const call = progress.key.byId.get(expected ?? "");
      if (call) progress.settle(call, outcome === "ok");
    }
    return { ...request, calls };
  });
  return { ...trace, requests };
}
