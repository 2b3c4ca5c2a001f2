import { inspectTrace } from "../analysis/findings/index.js";
import { FINDING_KINDS, type Finding } from "../analysis/findings/kinds.js";
import { scoreTrial } from "../analysis/score.js";
import { RealClock } from "../base/clock.js";
import { MockApi } from "../mock/api.js";
import { priceList } from "../models/prices.js";
import { type Conversation, Recorder } from "../observe/recorder.js";
import { ToolDesk } from "../observe/tool-desk.js";
import { AnswerKey } from "../scenario/answer-key.js";
import type { Scenario } from "../scenario/schema.js";

export type ConversationFinding = Pick<Finding, "kind" | "layer" | "message" | "fix"> & { conversation: number };

/** The mock and a scenario's tools, open to any number of conversations, each of which is a trial. */
export class Stage {
  readonly mock: MockApi;
  readonly desk: ToolDesk;

  /** `onRequest` hears of each request before it is answered. */
  constructor(
    private readonly scenario: Scenario,
    seed: number,
    onRequest: (conversation: Conversation) => void,
    signal?: AbortSignal,
  ) {
    const clock = new RealClock(signal);
    const recorder = new Recorder({ scenario, prices: priceList() });
    this.mock = new MockApi(scenario, { clock, seed, recorder, onRequest: ({ step }) => onRequest(step.conversation) });
    this.desk = new ToolDesk(scenario, recorder, clock, { seed });
  }

  findingsIn({ number, trace }: Pick<Conversation, "number" | "trace">): ConversationFinding[] {
    const { scenario } = this;
    const score = scoreTrial(trace, AnswerKey.of(scenario));
    return inspectTrace(trace, "agent", { scenario, score }).map(({ kind, evidence }) => {
      const { layer, fix } = FINDING_KINDS[kind];
      return { kind, layer, message: evidence, fix, conversation: number };
    });
  }
}
