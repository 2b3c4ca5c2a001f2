import type { HttpHandler } from "msw";
import { type ConversationFinding, MockSession } from "./agent/mock-session.js";
import { DEFAULT_SEED } from "./base/random.js";
import { writeToolsOf } from "./gateway/environment.js";
import { mockHandlers } from "./gateway/msw.js";
import { noteAbandoned, type RecordedConversation } from "./observe/recorder.js";
import { loadOneScenario, type ScenarioSource } from "./scenario/load.js";
import { refuseRealWrites } from "./scenario/real-writes.js";
import type { Tool } from "./scenario/schema.js";
import type { Trace } from "./trace/trace.js";

export interface Mock {
  /** For msw's `setupServer`. They answer all three APIs, on any host. */
  handlers: HttpHandler[];
  prompt: string;
  model: string;
  /** The scenario's tools, in Anthropic's form. */
  tools: Pick<Tool, "name" | "description" | "input_schema">[];
  /** The names of those that write. */
  writeTools: string[];
  /** Runs one of them, noting when it starts and ends. It rejects if the tool fails. */
  callTool(name: string, input: unknown): Promise<string>;
  /** One for each conversation so far. */
  traces(): Trace[];
  /** What was wrong with those conversations, taking each to be over. */
  findings(): ConversationFinding[];
  /** Forgets them. */
  reset(): void;
}

/** The mock model as msw handlers, for your own tests. It waits out the scenario's latencies. */
export async function createMock(
  source: ScenarioSource,
  { seed = DEFAULT_SEED, allowWrites }: { seed?: number; allowWrites?: boolean } = {},
): Promise<Mock> {
  const scenario = await loadOneScenario(source);
  if (!allowWrites) refuseRealWrites([{ scenario }]);
  const conversations = new Set<RecordedConversation>();
  const newSession = (): MockSession =>
    new MockSession(scenario, seed, (conversation) => conversations.add(conversation));
  let session = newSession();
  const traces = (): Trace[] => [...conversations].map(({ trace }) => structuredClone(trace));
  return {
    handlers: mockHandlers(() => session.mock),
    prompt: scenario.prompt,
    model: scenario.model,
    tools: scenario.tools.map(({ name, description, input_schema }) => ({ name, description, input_schema })),
    writeTools: writeToolsOf(scenario),
    async callTool(name, input) {
      const { outcome, content } = await session.servedTools.call(name, input);
      if (outcome !== "ok") throw new Error(content);
      return content;
    },
    traces,
    findings: () =>
      traces().flatMap((trace, number) => {
        noteAbandoned(trace, true);
        return session.findingsIn({ number, trace });
      }),
    reset() {
      conversations.clear();
      session = newSession();
    },
  };
}

export type { ConversationFinding, Trace };
