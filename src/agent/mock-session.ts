import { FINDING_KINDS, type Finding } from "../analysis/findings/kinds.js";
import { analyseTrial } from "../analysis/trial.js";
import { priceList } from "../api/prices.js";
import { RealClock } from "../base/clock.js";
import { DEFAULT_SEED } from "../base/random.js";
import { Gateway } from "../gateway/gateway.js";
import { MockBackend } from "../gateway/mock-backend.js";
import type { RecordedRequest } from "../observe/conversation.js";
import { refuseRealWrites } from "../scenario/real-writes.js";
import type { Scenario } from "../scenario/schema.js";
import type { Trace } from "../trace/trace.js";

export type ConversationFinding = Pick<Finding, "kind" | "layer" | "message" | "fix" | "conversation">;

/** A gateway to the mock for `serve` and the msw handlers, in which each conversation is a trial of its own. */
export function mockGateway(
  scenario: Scenario,
  { seed = DEFAULT_SEED, allowWrites }: { seed?: number; allowWrites?: boolean },
  onRequest: (recorded: RecordedRequest) => undefined,
  signal?: AbortSignal,
): Gateway {
  if (!allowWrites) refuseRealWrites([{ scenario }]);
  const clock = new RealClock(signal);
  const backend = new MockBackend(scenario, clock, { seed });
  return new Gateway(backend, clock, { scenario, seed, prices: priceList(), onRequest });
}

export function findingsIn(trace: Trace, scenario: Scenario, conversation: number): ConversationFinding[] {
  return analyseTrial(trace, "agent", scenario).findings.map(({ kind, evidence }) => {
    const { layer, fix } = FINDING_KINDS[kind];
    return { kind, layer, message: evidence, fix, conversation };
  });
}
