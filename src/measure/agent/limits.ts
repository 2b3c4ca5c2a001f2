import { LIMITS } from "../../base/limits.js";
import type { RecordedRequest } from "../../observe/conversation.js";
import { longLatency } from "../../scenario/quantities.js";
import { DEFAULT_MOCK_TIMING, type Scenario } from "../../scenario/schema.js";
import { type Script, scriptsOf } from "../../scenario/scripts.js";
import { maxRequestsOf } from "../../scenario/setup.js";

/** The limits at which an agent counts as hanging or looping. */

export const BASE_TIMEOUT_MS = 30_000;

function longestOf(scenario: Scenario, msOf: (script: Script) => number): number {
  return scriptsOf(scenario).reduce((longest, script) => Math.max(longest, msOf(script)), 0);
}

export function longMockResponseMs(scenario: Scenario): number {
  const { first_token, per_call, answer } = { ...DEFAULT_MOCK_TIMING, ...scenario.mock };
  return longestOf(scenario, ({ key, turns }) => {
    const drawnMs = longLatency(first_token) + longLatency(answer) + key.calls.length * longLatency(per_call);
    return Math.max(drawnMs, ...turns.flatMap((turn) => turn.response_times ?? []));
  });
}

/** Long enough for every tool of a conversation to run, one after another, twice. */
export function longToolsMs(scenario: Scenario): number {
  return longestOf(scenario, ({ key }) =>
    key.calls.reduce(
      (sum, { expected, tool }) => sum + 2 * longLatency(expected.latency ?? tool.latency ?? BASE_TIMEOUT_MS),
      0,
    ),
  );
}

export interface RequestLimit {
  kind: "conversations" | "side-requests" | "turns" | "requests";
  max: number;
}

/** Returns a function that says which limit a request exceeds, if any. */
export function requestLimits(
  scenario: Scenario,
  isSerial: boolean,
): (recorded: RecordedRequest) => RequestLimit | undefined {
  const { unlistedInARow } = LIMITS;
  const maxConversations = LIMITS.conversationsInTrial + 2 * (scenario.conversations?.length ?? 0);
  let sideRequests = 0;
  return ({ conversation: { number, requests, info }, position }) => {
    if (number >= maxConversations) return { kind: "conversations", max: maxConversations };
    sideRequests = info.role === "side" && info.name === undefined ? sideRequests + 1 : 0;
    if (sideRequests > unlistedInARow) return { kind: "side-requests", max: unlistedInARow };
    if (!position || sideRequests) return undefined;
    const { script, turn } = position;
    if (turn >= script.turns.length + unlistedInARow) return { kind: "turns", max: unlistedInARow };
    // A serial run needs a request for each call. If it were stopped early, some of the agent's tools would not be timed.
    const serialMax = isSerial ? maxRequestsOf({ ...script.scenario, max_requests: undefined }) : 0;
    const max = Math.max(maxRequestsOf(script.scenario), serialMax);
    return requests - turn > max ? { kind: "requests", max } : undefined;
  };
}
