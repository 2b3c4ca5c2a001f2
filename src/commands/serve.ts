import { setMaxListeners } from "node:events";
import { type ConversationFinding, findingsIn, mockGateway } from "../agent/mock-session.js";
import { getOrAdd } from "../base/lists.js";
import { DUMMY_KEYS, taskVariables } from "../gateway/environment.js";
import { type Server, startServer } from "../gateway/server.js";
import type { RecordedConversation, RecordedRequest } from "../observe/conversation.js";
import { checkPort, checkSeed } from "../run/options.js";
import { loadOneScenario, type ScenarioSource } from "../scenario/load.js";

export interface ServeOptions {
  /** The default is any free port. */
  port?: number;
  seed?: number;
  /** Allows tools with `effect: write` to call their real `run` function. */
  allowWrites?: boolean;
  /** Called once for each kind of finding in each conversation. */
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
    // A first request has no history, so it needs inspection only if it has a fault or turns parallel calls off.
    if (!onFinding || !(conversation.requests > 1 || traced.faults || traced.parallelOff)) return;
    for (const finding of findingsIn(builder.peek(), scenario, conversation.number)) {
      const kinds = getOrAdd(reported, conversation, () => new Set());
      if (!kinds.has(finding.kind)) onFinding(finding);
      kinds.add(finding.kind);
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
