import { inspectTrace } from "../analysis/findings/index.js";
import { FINDING_KINDS, type Finding } from "../analysis/findings/kinds.js";
import { scoreTrial } from "../analysis/score.js";
import { priceList } from "../api/prices.js";
import { RealClock } from "../base/clock.js";
import { ServedTools } from "../gateway/served-tools.js";
import { MockApi } from "../mock/api.js";
import { type RecordedConversation, Recorder } from "../observe/recorder.js";
import { AnswerKey } from "../scenario/answer-key.js";
import type { Scenario } from "../scenario/schema.js";

export type ConversationFinding = Pick<Finding, "kind" | "layer" | "message" | "fix"> & { conversation: number };

/** The mock and a scenario's tools, open to any number of conversations, each of which is a trial. */
export class MockSession {
  readonly mock: MockApi;
  readonly servedTools: ServedTools;

  /** `onRequest` hears of each request before it is answered. */
  constructor(
    private readonly scenario: Scenario,
    seed: number,
    onRequest: (conversation: RecordedConversation) => void,
    signal?: AbortSignal,
  ) {
    const clock = new RealClock(signal);
    const recorder = new Recorder({ scenario, prices: priceList() });
    this.mock = new MockApi(scenario, {
      clock,
      seed,
      recorder,
      onRequest: ({ recorded }) => onRequest(recorded.conversation),
    });
    this.servedTools = new ServedTools(scenario, recorder, clock, { seed });
  }

  findingsIn({ number, trace }: Pick<RecordedConversation, "number" | "trace">): ConversationFinding[] {
    const { scenario } = this;
    const score = scoreTrial(trace, AnswerKey.of(scenario));
    return inspectTrace(trace, "agent", { scenario, score }).map(({ kind, evidence }) => {
      const { layer, fix } = FINDING_KINDS[kind];
      return { kind, layer, message: evidence, fix, conversation: number };
    });
  }
}
