import { advised } from "../../analysis/findings/advice.js";
import type { Finding } from "../../analysis/findings/kinds.js";
import { analyseTrial } from "../../analysis/trial/index.js";
import { priceList } from "../../api/prices.js";
import { RealClock } from "../../base/clock.js";
import { getOrAdd } from "../../base/lists.js";
import { DEFAULT_SEED } from "../../base/random.js";
import { Gateway, type Observation } from "../../gateway/gateway.js";
import { MockBackend, type MockOptions } from "../../gateway/mock-backend.js";
import type { RecordedRequest } from "../../observe/conversation.js";
import { refuseRealWrites } from "../../scenario/real-writes.js";
import type { Scenario } from "../../scenario/schema.js";
import type { TraceBuilder } from "../../trace/builder.js";
import type { Trace } from "../../trace/trace.js";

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

/** An inspection between two requests finds the processor's caches cold, and takes much longer than one in a group. */
export const GROUP = { ms: 20, size: 64 };

/** Inspects the conversations of `serve` at each request, and reports each kind of finding once for each trace. */
export class LiveFindings {
  private readonly seen = new WeakMap<TraceBuilder, { numbers: number[]; reported: Set<string> }>();
  private readonly waiting: (() => void)[] = [];
  private timer: NodeJS.Timeout | undefined;

  /** With `mayWait`, requests that follow closely on an inspection are inspected together, a moment later. */
  constructor(
    private readonly scenario: Scenario,
    private readonly onFinding: (finding: ConversationFinding) => void,
    private readonly mayWait: boolean,
  ) {}

  note({ conversation, builder, traced }: RecordedRequest): void {
    const { numbers, reported } = getOrAdd(this.seen, builder, () => ({ numbers: [], reported: new Set<string>() }));
    numbers[traced.conversation] = conversation.number;
    // A first request has no history, so it needs inspection only if it has a fault or turns parallel calls off.
    if (!(conversation.requests > 1 || traced.faults || traced.parallelOff)) return;
    const trace = this.timer ? builder.build() : builder.peek();
    this.waiting.push(() => {
      for (const finding of findingsIn(trace, this.scenario, (inTrace) => numbers[inTrace] ?? 0)) {
        if (!reported.has(finding.kind)) this.onFinding(finding);
        reported.add(finding.kind);
      }
    });
    if (this.timer && this.waiting.length < GROUP.size) return;
    this.flush();
    if (this.mayWait) this.timer = setTimeout(() => this.flush(), GROUP.ms);
  }

  flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    for (const inspect of this.waiting.splice(0)) inspect();
  }
}
