import { type HttpHandler, http } from "msw";
import { ALL_WIRES } from "./api/index.js";
import { type ConversationFinding, findingsIn, mockGateway } from "./commands/serve/findings.js";
import { answerFetch } from "./gateway/backend.js";
import { writeToolsOf } from "./gateway/environment.js";
import type { Gateway } from "./gateway/gateway.js";
import type { ServedTools } from "./gateway/served-tools.js";
import { withAbandonedCalls } from "./observe/results.js";
import { loadOneScenario, type ScenarioSource } from "./scenario/load.js";
import type { Tool } from "./scenario/schema.js";
import type { TraceBuilder } from "./trace/builder.js";
import { withoutPauses } from "./trace/conversations.js";
import type { Trace } from "./trace/trace.js";

export interface Mock {
  /** For msw's `setupServer`. They serve every API, on any host. */
  handlers: HttpHandler[];
  prompt: string;
  model: string;
  /** The scenario's tools, in the form of the Messages API. */
  tools: Pick<Tool, "name" | "description" | "input_schema">[];
  /** The names of the tools that write. */
  writeTools: string[];
  /** Runs a tool, and records when it starts and ends. The promise rejects if the tool fails. */
  callTool(name: string, input: unknown): Promise<string>;
  /** Returns one trace for each conversation so far, which includes its sub-agents. */
  traces(): Trace[];
  /** Returns what was wrong with those conversations, assuming that each one has ended. */
  findings(): ConversationFinding[];
  /** Forgets all conversations so far. */
  reset(): void;
}

/** The mock model as msw handlers, for your own tests. The scenario's latencies take real time. */
export async function createMock(
  source: ScenarioSource,
  options: { seed?: number; allowWrites?: boolean } = {},
): Promise<Mock> {
  const scenario = await loadOneScenario(source);
  const builders = new Set<TraceBuilder>();
  const open = (): Gateway =>
    mockGateway(scenario, options, { onRequest: ({ recorded }) => void builders.add(recorded.builder) });
  let gateway = open();
  const recorded = (): Trace[] => [...builders].map((builder) => builder.build());
  return {
    handlers: ALL_WIRES.map(({ path, isPathDistinct }) =>
      http.post(isPathDistinct ? path : new RegExp(`/v1${path.source}`), ({ request }) =>
        answerFetch(request, (sent) => gateway.handle(sent)),
      ),
    ),
    prompt: scenario.prompt,
    model: scenario.model,
    tools: scenario.tools.map(({ name, description, input_schema }) => ({ name, description, input_schema })),
    writeTools: writeToolsOf(scenario),
    async callTool(name, input) {
      const { outcome, content } = await (gateway.tools as ServedTools).call(name, input);
      if (outcome !== "ok") throw new Error(content);
      return content;
    },
    traces: () => recorded().map(withoutPauses),
    findings: () =>
      recorded().flatMap((trace, number) => findingsIn(withAbandonedCalls(trace, true), scenario, () => number)),
    reset() {
      builders.clear();
      gateway = open();
    },
  };
}

export type { ConversationFinding, Trace };
