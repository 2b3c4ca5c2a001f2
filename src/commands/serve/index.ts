import type { Report } from "../../analysis/report.js";
import { directCalls } from "../../analysis/trial/score.js";
import { DUMMY_KEYS } from "../../api/environment.js";
import { DEFAULT_SEED } from "../../base/random.js";
import { taskVariables } from "../../gateway/environment.js";
import { type Server, startServer } from "../../gateway/server.js";
import { Servers } from "../../measure/mcp/servers.js";
import { describeMismatch } from "../../mock/position.js";
import type { RecordedRequest } from "../../observe/conversation.js";
import type { Exchange } from "../../observe/recorder.js";
import { checkOutputs, isRunFile, writeOutputs } from "../../report/outputs.js";
import { checkPort, checkSeed } from "../../run/options.js";
import { loadOneScenario, type ScenarioSource } from "../../scenario/load.js";
import type { Scenario } from "../../scenario/schema.js";
import { withoutPauses } from "../../trace/conversations.js";
import { endsTurn, type ModelRequest } from "../../trace/trace.js";
import { RunFiles } from "../run-files.js";
import { type ConversationFinding, LiveFindings, mockGateway } from "./findings.js";
import { ServedTrials } from "./trials.js";

/** A user turn that the mock has answered. */
export interface EndedTurn {
  conversation: number;
  /** The conversation's name in the scenario, if that lists it. */
  name?: string;
  role: "main" | "side";
  startedBy?: { conversation: number; tool: string };
  /** From 0. */
  turn: number;
  requests: number;
  rounds: number;
  calls: number;
  wallMs: number;
}

export interface ServeOptions {
  /** The default is any free port. */
  port?: number;
  seed?: number;
  /** Lets writes really run: tools that have `run`, and those of a recorded app. */
  allowWrites?: boolean;
  /** Called once for each kind of finding in each conversation. */
  onFinding?: (finding: ConversationFinding) => void;
  /** Called when a conversation has got its answer, and again for each later user turn. */
  onTurn?: (turn: EndedTurn) => void;
  /** Gets the reason why a request did not fit the scenario's conversations. */
  onNotice?: (text: string) => void;
}

function endedTurn({ conversation, builder, traced, position }: RecordedRequest): EndedTurn {
  const trace = builder.peek();
  const { requests } = withoutPauses(trace);
  const chain = [requests[trace.requests.lastIndexOf(traced)] as ModelRequest];
  const parentOf = (request: ModelRequest | undefined): ModelRequest | undefined => requests[request?.parent ?? -1];
  for (let each = parentOf(chain[0]); each && !endsTurn(each); each = parentOf(each)) chain.push(each);
  const sizes = chain.map((request) => directCalls(request).length);
  const { number, info, startedBy } = conversation;
  return {
    conversation: number,
    name: info.name,
    role: info.role,
    startedBy: startedBy && { conversation: startedBy.recorded.conversation.number, tool: startedBy.call.name },
    turn: position?.turn ?? 0,
    requests: chain.length,
    rounds: sizes.filter(Boolean).length,
    calls: sizes.reduce((sum, size) => sum + size),
    wallMs: (chain[0]?.endMs ?? 0) - (chain.at(-1)?.startMs ?? 0),
  };
}

async function serveScenario(scenario: Scenario, options: ServeOptions, trials?: ServedTrials): Promise<Server> {
  const { port = 0, onFinding, onTurn, onNotice } = options;
  // Only the command lets findings wait, since a library's caller may look for them as soon as it has a response.
  const findings = onFinding && new LiveFindings(scenario, onFinding, trials !== undefined);
  const onRequest = ({ recorded }: Exchange): undefined => {
    trials?.note(recorded.builder);
    findings?.note(recorded);
  };
  const onEnd = (recorded: RecordedRequest): void => {
    if (onTurn && endsTurn(recorded.traced)) onTurn(endedTurn(recorded));
  };
  const onMismatch = (difference: string): void => onNotice?.(describeMismatch(scenario, difference));
  const closing = new AbortController();
  const gateway = mockGateway(scenario, options, { onRequest, onEnd, onMismatch }, closing.signal);
  const server = await startServer(port, (http) => gateway.handle(http));
  return {
    url: server.url,
    env: { ...server.env, ...DUMMY_KEYS, ...taskVariables(scenario, server.url), ...server.offerMcp() },
    close: () =>
      server.close().finally(() => {
        closing.abort();
        findings?.flush();
      }),
  };
}

function load(source: ScenarioSource, { port, seed, onNotice }: ServeOptions, servers: Servers): Promise<Scenario> {
  checkPort(port);
  checkSeed(seed);
  return loadOneScenario(source, servers, onNotice);
}

/** Serves the mock API and a scenario's tools on loopback. */
export async function serve(source: ScenarioSource, options: ServeOptions = {}): Promise<Server> {
  const servers = new Servers(options);
  try {
    const server = await serveScenario(await load(source, options, servers), options);
    return { ...server, close: () => server.close().finally(() => servers.close()) };
  } catch (error) {
    await servers.close();
    throw error;
  }
}

/** Serves for as long as `use` takes, and then reports on the conversations. */
export function serveAndReport(
  source: string,
  options: ServeOptions & { out?: string[]; signal?: AbortSignal },
  use: (server: Server) => Promise<unknown>,
): Promise<Report> {
  return Servers.during(options, async (servers) =>
    reportOn(await load(source, options, servers), source, options, use),
  );
}

function reportOn(
  scenario: Scenario,
  source: string,
  options: ServeOptions & { out?: string[] },
  use: (server: Server) => Promise<unknown>,
): Promise<Report> {
  const { out = [], seed = DEFAULT_SEED } = options;
  const runFiles = out.filter(isRunFile);
  const trials = new ServedTrials(scenario, seed, runFiles.length > 0);
  checkOutputs(out, [source]);
  return RunFiles.during(async (files) => {
    files.reserve(runFiles, trials.header);
    const server = await serveScenario(scenario, options, trials);
    await use(server).finally(server.close);
    const report = trials.report();
    files.open(runFiles, trials.header);
    for (const record of trials.records) files.append(record);
    files.close(report, trials.records.length > 0);
    await writeOutputs(report, out);
    return report;
  });
}
