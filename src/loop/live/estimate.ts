import { PRICES_AS_OF } from "../../api/prices.js";
import { formatUsd, listOf, plural } from "../../base/format.js";
import type { Budget } from "../../budget/budget.js";
import type { Setup } from "../../scenario/matrix.js";
import { ARM_KINDS, type ArmKind, STRATEGY_NAMES } from "../../trace/strategies.js";
import { mockTrials } from "../mock/trials.js";
import type { RunContext } from "../trials.js";

export interface Work {
  setup: Setup;
  trials: number;
  runners: ArmKind[];
}

/** What a live run is about to do and cost, from a rehearsal against the mock. */
export async function estimate(
  context: RunContext,
  work: Work[],
  budget: Budget,
): Promise<{ text: string; requestsPerTrial: number }> {
  const { header, prices } = context;
  const rehearse = mockTrials({ ...context, header: { ...header, clock: "virtual" } });
  const total = { trials: 0, conversations: 0, requests: 0, usd: 0 };
  for (const { setup, trials, runners } of work) {
    const tools = setup.scenario.tools.map((tool) => (tool.run ? { ...tool, run: undefined, latency: 0 } : tool));
    const alike = (kind: ArmKind): ArmKind =>
      STRATEGY_NAMES.find((name) => ARM_KINDS[name].prompting === ARM_KINDS[kind].prompting) ?? kind;
    const sent = [...new Set(runners.map(alike))];
    const traces = await rehearse({ ...setup, scenario: { ...setup.scenario, tools, mock: {} } }, 0, sent);
    const requests = Object.values(traces ?? {}).flatMap((trace) => trace.requests);
    total.trials += trials;
    total.conversations += trials * sent.length;
    total.requests += trials * requests.length;
    total.usd += trials * requests.reduce((sum, request) => sum + (request.costUsd ?? 0), 0);
  }
  if (!total.trials) return { text: "Every trial is done already, so nothing will be sent.", requestsPerTrial: 0 };
  const models = [...new Set(work.map(({ setup }) => setup.scenario.model))];
  const unpriced = models.filter((model) => !prices(model));
  const lines = [
    `Plan: ${header.gate ? "at most " : ""}${plural(total.trials, "trial")} in all, on ${listOf(models)}: ` +
      `${plural(total.conversations, "conversation")}, about ${plural(total.requests, "request")}.`,
    unpriced.length < models.length &&
      `Estimated cost: ${formatUsd(total.usd)}, plus any thinking, at prices of ${PRICES_AS_OF}. The budget is ${formatUsd(budget.maxCostUsd)}` +
        `${total.usd > budget.maxCostUsd ? ", so the run will stop early" : ""}.`,
    unpriced.length > 0 &&
      `No price is known for ${listOf(unpriced)}. If a response names a model that has one, it counts against the budget of ${formatUsd(budget.maxCostUsd)}. Otherwise the run stops after ${budget.requestCap} such requests.`,
  ];
  return { text: lines.filter(Boolean).join("\n"), requestsPerTrial: total.requests / total.trials };
}
