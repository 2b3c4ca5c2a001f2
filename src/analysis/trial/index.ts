import { present } from "../../base/lists.js";
import { AnswerKey, type KeyCall } from "../../scenario/answer-key.js";
import type { Scenario } from "../../scenario/schema.js";
import { isSideScript, scriptOf, scriptsOf } from "../../scenario/scripts.js";
import { conversationName, withoutPauses } from "../../trace/conversations.js";
import type { ArmKind } from "../../trace/strategies.js";
import type { Trace } from "../../trace/trace.js";
import { inspect } from "../findings/index.js";
import type { PlacedFinding } from "../findings/kinds.js";
import { extraRequests } from "../findings/requests.js";
import { type ServerCalls, withResources } from "./durations.js";
import { type Ideal, idealFor } from "./ideal.js";
import { measureTrace, type Scored, type TrialMetrics } from "./metrics.js";
import { neverMade, type Reason, scoreConversation } from "./score.js";
import { accountOf } from "./waits.js";

export interface TrialAnalysis {
  /** The trace without its pauses, which is what the figures describe. */
  trace: Trace;
  metrics: TrialMetrics;
  ideal: Ideal | undefined;
  /** At most one finding of each kind, from the first conversation that has it. */
  findings: PlacedFinding[];
  /** Why the trial is not correct. */
  mistake: Reason | undefined;
  /** Whether a failed write kept an expected call from ever running. */
  hasUnrunCalls: boolean;
}

/** Finds a part of the scenario that none of a trial's conversations did. */
function leftOut(main: Scored[], scenario: Scenario): Reason | undefined {
  if (main.some(({ name }) => name !== undefined)) {
    const played = new Set(main.map(({ name }) => name));
    const script = scriptsOf(scenario).find((each) => !isSideScript(each) && !played.has(each.name));
    return script && { clause: `it never began the conversation "${script.name}"` };
  }
  // Conversations that offer only some of the tools must make all the calls between them.
  if (!main.every(({ missingTools }) => missingTools)) return undefined;
  const isMade = (call: KeyCall): boolean => main.some(({ score }) => score?.attempts.has(call));
  const missed = AnswerKey.of(scenario).inOrderOfNeed.find((call) => !isMade(call));
  return missed && neverMade(AnswerKey.of(scenario), missed);
}

/** A log has no scenario, and so no answer key. */
export function analyseTrial(
  recorded: Trace,
  kind: ArmKind,
  scenario: Scenario | null,
  serverCalls?: ServerCalls,
): TrialAnalysis {
  const trace = withResources(withoutPauses(recorded), scenario);
  const account = accountOf(trace, scenario?.max_concurrency, serverCalls);
  const all = account.conversations.map((conversation): Scored => {
    const isScored = scenario && conversation.role === "main";
    const score = isScored
      ? scoreConversation(conversation, scriptOf(scenario, conversation.name).key, scenario.recorded)
      : null;
    return Object.assign(conversation, { score });
  });
  const main = all.filter(({ role }) => role === "main");
  const where = (number: number): string => (all.length > 1 && !trace.isPartial ? conversationName(trace, number) : "");

  const [firstMistake] = main.flatMap(({ score, number }) =>
    score?.mistake ? { ...score.mistake, clause: present([score.mistake.clause, where(number)]).join(", in ") } : [],
  );
  const mistake = firstMistake ?? (scenario && !trace.isPartial ? leftOut(main, scenario) : undefined);

  const ideal = idealFor(trace, account, kind, scenario);
  const findings: PlacedFinding[] = [];
  for (const conversation of all) {
    for (const finding of inspect(
      conversation,
      kind,
      scenario && scriptOf(scenario, conversation.name).scenario,
      ideal,
    )) {
      if (findings.some((other) => other.kind === finding.kind)) continue;
      const place = where(conversation.number);
      const evidence = place ? `In ${place}: ${finding.evidence}` : finding.evidence;
      findings.push({ ...finding, conversation: conversation.number, evidence });
    }
  }
  findings.push(...present([scenario && extraRequests(trace, scenario)]));
  const isCorrect = scenario && !mistake && !trace.failure;
  const metrics = measureTrace(trace, main, isCorrect);
  if (ideal) metrics.idealMs = metrics.wallMs - ideal.savedMs;
  // A finding has better advice for a tool that failed, and must not be excused away.
  if (mistake && findings.some(({ kind }) => kind === "unsafe-overlap" || kind === "broken-tool"))
    mistake.more = undefined;
  return { trace, metrics, ideal, findings, mistake, hasUnrunCalls: main.some(({ score }) => score?.hasUnrunCalls) };
}
