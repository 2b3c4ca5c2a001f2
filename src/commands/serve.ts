import { setMaxListeners } from "node:events";
import { type ConversationFinding, MockSession } from "../agent/mock-session.js";
import { DEFAULT_SEED } from "../base/random.js";
import { DUMMY_KEYS, taskVariables } from "../gateway/environment.js";
import { handlerFor, type Server, startServer } from "../gateway/server.js";
import type { RecordedConversation } from "../observe/recorder.js";
import { checkPort, checkSeed } from "../run/options.js";
import { loadOneScenario, type ScenarioSource } from "../scenario/load.js";
import { refuseRealWrites } from "../scenario/real-writes.js";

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
export async function serve(
  source: ScenarioSource,
  { port = 0, seed = DEFAULT_SEED, allowWrites, onFinding }: ServeOptions = {},
): Promise<Server> {
  checkPort(port);
  checkSeed(seed);
  const scenario = await loadOneScenario(source);
  if (!allowWrites) refuseRealWrites([{ scenario }]);
  const told = new WeakMap<RecordedConversation, Set<string>>();
  const tell = (conversation: RecordedConversation): void => {
    // A first request can only be wrong in itself, so most need no inspection.
    const [first, second] = conversation.trace.requests;
    if (!onFinding || !(second || first?.faults || first?.parallelOff)) return;
    for (const finding of session.findingsIn(conversation)) {
      const kinds = told.get(conversation) ?? new Set();
      if (!kinds.has(finding.kind)) onFinding(finding);
      told.set(conversation, kinds.add(finding.kind));
    }
  };
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const session = new MockSession(scenario, seed, tell, closing.signal);
  const server = await startServer({
    port,
    answer: handlerFor(session.mock),
    tools: { servedTools: session.servedTools },
  });
  return {
    url: server.url,
    env: { ...server.env, ...DUMMY_KEYS, ...taskVariables(scenario) },
    close: () => server.close().finally(() => closing.abort()),
  };
}
