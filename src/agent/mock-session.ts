import { advised } from "../analysis/findings/advice.js";
import type { Finding } from "../analysis/findings/kinds.js";
import { analyseTrial } from "../analysis/trial.js";
import { priceList } from "../api/prices.js";
import { RealClock } from "../base/clock.js";
import { DEFAULT_SEED } from "../base/random.js";
import { Gateway, type Observation } from "../gateway/gateway.js";
import { MockBackend, type MockOptions } from "../gateway/mock-backend.js";
import { refuseRealWrites } from "../scenario/real-writes.js";
import type { Scenario } from "../scenario/schema.js";
import type { Trace } from "../trace/trace.js";

export type ConversationFinding = Pick<Finding, "kind" | "layer" | "message" | "fix" | "conversation">;

/** A gateway to the mock for `serve` and the msw handlers, in which each conversation is a trial of its own. */
export function mockGateway(
  scenario: Scenario,
  { seed = DEFAULT_SEED, allowWrites }: { seed?: number; allowWrites?: boolean },
  listeners: Pick<Observation, "onRequest" | "onEnd"> & Pick<MockOptions, "onMismatch">,
  signal?: AbortSignal,
): Gateway {
  if (!allowWrites) refuseRealWrites([{ scenario }]);
  const clock = new RealClock(signal);
  const backend = new MockBackend(scenario, clock, { seed, onMismatch: listeners.onMismatch });
  return new Gateway(backend, clock, { scenario, seed, prices: priceList(), ...listeners });
}

/** `numberOf` turns a conversation's number in the trace into the one that the user knows it by. */
export function findingsIn(
  trace: Trace,
  scenario: Scenario,
  numberOf: (inTrace: number) => number,
): ConversationFinding[] {
  return analyseTrial({ ...trace, isPartial: true }, "agent", scenario).findings.map((finding) => ({
    ...advised(finding, trace),
    conversation: numberOf(finding.conversation),
  }));
}
