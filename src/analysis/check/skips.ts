import { habitApplies, type RequestForm, rawArgumentsApply } from "../../api/habits.js";
import { listOf } from "../../base/format.js";
import type { Scenario } from "../../scenario/schema.js";
import { mainConversationsOf } from "../../trace/conversations.js";
import type { Trace } from "../../trace/trace.js";
import type { Probe } from "./probes.js";

/** Finds why a probe's trial is no evidence for or against the loop. */

export const OWN_TOOLS = "The agent ran its own tools, which abreast cannot watch. Have it call ABREAST_TOOLS_URL.";

export function unsignedLimit(limit: number): string {
  return `The agent showed no sign of reading ABREAST_MAX_CONCURRENCY, which was ${limit}. If it has a limit of its own, give --max-concurrency.`;
}

/** Says why the scenario's oddity cannot reach an agent that makes its requests as in this trace. */
export function whyNotApplicable({ mock, calls }: Scenario, { requests }: Trace): string | undefined {
  const forms = requests.flatMap(({ form }) => form ?? []);
  const applies = (form: RequestForm): boolean =>
    (!mock?.habit || habitApplies(mock.habit, form)) &&
    calls.every(({ raw_input: text }) => text === undefined || rawArgumentsApply(text, form));
  const [form] = forms;
  if (!form || forms.some(applies)) return undefined;
  return applies({ ...form, stream: true })
    ? "This happens only in a stream, and the agent does not stream."
    : `This does not happen on the agent's API (${form.api}).`;
}

/** Says why the agent never met what the probe is about. */
export function whyNotMet(probe: Probe, scenario: Scenario, trace: Trace): string | undefined {
  const { calls, max_concurrency: limit = 0 } = scenario;
  const main = mainConversationsOf(trace);
  const missing = [...new Set(calls.map(({ tool }) => tool))].filter(
    (tool) => main.length > 0 && main.every(({ missingTools }) => missingTools?.includes(tool)),
  );
  if (missing.length)
    return `The agent did not offer ${listOf(missing)}. Offer every tool that ABREAST_TOOLS_URL lists.`;

  const needsBatch =
    calls.filter(({ after }) => !after.length).length > 1 && !probe.finds?.includes("parallel-disabled");
  const withCalls = trace.requests.filter((request) => request.calls.length);
  if (needsBatch && withCalls.length && withCalls.every(({ parallelOff }) => parallelOff))
    return "The agent turns parallel tool use off, so it never got several calls at once.";
  if (probe.finds?.includes("over-limit") && limit >= calls.length)
    return `The probe's ${calls.length} calls cannot exceed a limit of ${limit}.`;
  return whyNotApplicable(scenario, trace);
}

/** A loop may throw a bad response away and ask again. A real model would then do better, but the mock repeats itself. */
export function whyAskedAgain(probe: Probe, trace: Trace): string | undefined {
  const starts = mainConversationsOf(trace).filter(({ steps }) => steps.length === 1 && steps[0]?.request.calls.length);
  return probe.hasBadCall && starts.length > 1
    ? "The agent answered the bad call by asking again, which is reasonable, but the mock always makes the same call."
    : undefined;
}
