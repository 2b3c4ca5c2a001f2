import { setMaxListeners } from "node:events";
import { type ConversationFinding, findingsIn, mockGateway } from "../agent/mock-session.js";
import { DUMMY_KEYS, taskVariables } from "../gateway/environment.js";
import { type Server, startServer } from "../gateway/server.js";
import type { RecordedConversation, RecordedRequest } from "../observe/conversation.js";
import { checkPort, checkSeed } from "../run/options.js";
import { loadOneScenario, type ScenarioSource } from "../scenario/load.js";

export interface ServeOptions {
  /** Default: any free one. */
  port?: number;
  seed?: number;
  /** Lets tools that have `run` and `effect: write` really run. */
  allowWrites?: boolean;
  /** Hears of each kind of finding once in each conversation. */
  onFinding?: (finding: ConversationFinding) => void;
}

/** Serves the mock API and a scenario's tools on loopback. */
export async function serve(source: ScenarioSource, options: ServeOptions = {}): Promise<Server> {
  const { port = 0, seed, onFinding } = options;
  checkPort(port);
  checkSeed(seed);
  const scenario = await loadOneScenario(source);
  const reported = new WeakMap<RecordedConversation, Set<string>>();
  const onRequest = ({ conversation, builder, traced }: RecordedRequest): undefined => {
    // A first request can be wrong only in itself, so most first requests need no inspection.
    if (!onFinding || !(conversation.requests > 1 || traced.faults || traced.parallelOff)) return;
    for (const finding of findingsIn(builder.peek(), scenario, conversation.number)) {
      const kinds = reported.get(conversation) ?? new Set();
      if (!kinds.has(finding.kind)) onFinding(finding);
      reported.set(conversation, kinds.add(finding.kind));
    }
  };
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const gateway = mockGateway(scenario, options, onRequest, closing.signal);
  const server = await startServer(port, (http) => gateway.handle(http));
  return {
    url: server.url,
    env: { ...server.env, ...DUMMY_KEYS, ...taskVariables(scenario) },
    close: () => server.close().finally(() => closing.abort()),
  };
}
