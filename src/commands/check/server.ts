import type { ProbeResult } from "../../analysis/check/result.js";
import {
  failedLine,
  MIXED,
  missingHint,
  type ServerJudging,
  serverLine,
  skippedLine,
  TWO_CLIENTS,
  withFirstCauses,
} from "../../analysis/check/server.js";
import { InputError } from "../../base/errors.js";
import { formatCount, plural, quote, suggest } from "../../base/format.js";
import { type Connection, ServerFailure } from "../../measure/mcp/connection.js";
import {
  MAX_MIXED_TOOLS,
  PLANNED_CALLS,
  type PlannedCall,
  type SendCalls,
  ServerPlan,
  type ServerTrial,
} from "../../measure/mcp/plan.js";
import { fromNewClients, fromOneClient, type OneClient } from "../../measure/mcp/sending.js";
import { isReadOnly, type McpTool, madeUpInputs } from "../../measure/mcp/tools.js";

const NOT_CALLED = "Not called";
const TO_CALL = "To have it called many times over, name it with --call 'NAME={…}'.";

const needsTask = ({ execution }: McpTool): boolean => execution?.taskSupport === "required";

function whyNotCalled(tool: McpTool): string {
  if (needsTask(tool))
    return 'It runs only as a task (taskSupport is "required"), and abreast times only ordinary calls.';
  return `${tool.annotations?.destructiveHint ? "It has destructiveHint" : "Without readOnlyHint, a tool may write"}. ${TO_CALL}`;
}

export interface ServerCheckOptions extends Pick<ServerJudging, "limit" | "showValues"> {
  /** The inputs that the user gave, by tool. */
  given: ReadonlyMap<string, unknown[]>;
  /** Check only these tools. */
  only?: readonly string[];
  /** For a server that several clients can reach. */
  newClient?: () => Connection;
  onPlan?: (plan: string) => void;
  onProgress?: (progress: { done: number; total: number }) => void;
}

function checkNames(flag: string, names: Iterable<string>, tools: McpTool[]): void {
  const known = tools.map(({ name }) => name);
  const unknown = [...names].find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw new InputError(
      `--${flag} names ${quote(unknown)}, which the server lacks. ${suggest(unknown, known, "Tools")}`,
    );
}

function describePlan(tools: number, hasClients: boolean): string {
  const lines = tools + Number(tools > 1) + Number(hasClients);
  return `This makes up to ${plural(lines * PLANNED_CALLS.usual, "call")} to ${plural(tools, "tool")}. Where a call fails or its answer changes, it makes up to ${formatCount(PLANNED_CALLS.further)} more to find out why.`;
}

/** Checks a server's tools one after another, then some of them together, and then one from two clients. */
export class ServerCheck {
  private client: OneClient | undefined;
  /** The tools that gave the same answers together, with inputs that they accept. The last of those are not used up. */
  private readonly working: { tool: string; inputs: unknown[]; hasPassed: boolean }[] = [];

  constructor(
    private readonly connection: Connection,
    private readonly options: ServerCheckOptions,
  ) {}

  /** If the server is lost on the way, `connection.lost` says why, and the remaining tools are skipped. */
  async run(): Promise<ProbeResult[]> {
    const { given, only = [], newClient, onPlan, onProgress } = this.options;
    checkNames("call", given.keys(), this.connection.tools);
    checkNames("probe", only, this.connection.tools);
    const tools = this.connection.tools.filter(({ name }) => !only.length || only.includes(name));
    const callable = tools.filter((tool) => !needsTask(tool) && (isReadOnly(tool) || given.has(tool.name)));
    if (callable.length) onPlan?.(describePlan(callable.length, Boolean(newClient)));
    const checks: ProbeResult[] = [];
    for (const tool of tools) {
      onProgress?.({ done: checks.length, total: tools.length });
      const result = callable.includes(tool)
        ? await this.checkTool(tool)
        : skippedLine(tool.name, NOT_CALLED, whyNotCalled(tool));
      checks.push({ ...result, findings: [...result.findings, ...missingHint(tool)] });
    }
    // Tools that have passed come first, since a lock that they share would be a new finding.
    const passed = this.working.filter(({ hasPassed }) => hasPassed);
    const mixed = (passed.length > 1 ? passed : this.working).slice(0, MAX_MIXED_TOOLS);
    const callsAt = (tools: typeof mixed, index: number): PlannedCall[] =>
      tools.map(({ tool, inputs }) => ({ tool, input: inputs.at(-1 - (index % inputs.length)) }));
    if (mixed.length > 1)
      checks.push(
        await this.line(MIXED, (plan) => plan.ofTools([0, 1, 2, 3, 4].map((index) => callsAt(mixed, index)))),
      );
    if (newClient && mixed.length) {
      const calls = [...callsAt(mixed.slice(0, 1), 0), ...callsAt(mixed.slice(-1), 1)];
      checks.push(await this.line(TWO_CLIENTS, (plan) => plan.compare(calls), fromNewClients(newClient)));
    }
    return withFirstCauses(checks);
  }

  private async checkTool({ name, inputSchema }: McpTool): Promise<ProbeResult> {
    const given = this.options.given.get(name);
    const inputs = given ?? madeUpInputs(inputSchema);
    let trial: ServerTrial | undefined;
    const result = await this.line(name, async (plan) => {
      trial = await plan.ofTool(name, inputs);
      return trial;
    });
    if (trial?.compared.length && (result.status === "passed" || result.groups)) {
      const hasRefused = trial.trace.requests.some(({ calls }) => calls.some(({ outcome }) => outcome === "error"));
      const accepted = hasRefused ? trial.compared.map(({ input }) => input) : inputs;
      this.working.push({ tool: name, inputs: accepted, hasPassed: result.status === "passed" });
    }
    // The input is not repeated, because it may contain a key.
    return given && result.rerun ? { ...result, rerun: `${result.rerun} --call 'NAME={…}'` } : result;
  }

  /** A server that answers calls alone, and crashes or hangs when they overlap, has failed. */
  private async line(
    name: string,
    run: (plan: ServerPlan) => Promise<ServerTrial>,
    send?: SendCalls,
  ): Promise<ProbeResult> {
    const { connection, options } = this;
    if (connection.lost.aborted) return skippedLine(name, NOT_CALLED, "The check had been stopped.");
    let plan: ServerPlan | undefined;
    try {
      this.client ??= await fromOneClient(connection);
      plan = new ServerPlan(send ?? this.client.send, options.limit);
      const { overheadMs } = this.client;
      return serverLine(name, await run(plan), { ...options, overheadMs, isGiven: options.given.has(name) });
    } catch (error) {
      if (!(error instanceof ServerFailure)) throw error;
      if (!plan && error.kind === "breakdown")
        return skippedLine(
          name,
          NOT_CALLED,
          `The server broke down when it was sent pings, which it must answer. ${error.summary}`,
        );
      if (plan && plan.lastSent > 1 && error.kind === "breakdown") {
        const failure = `A call alone succeeded, and then several were sent together. ${error.summary}`;
        return failedLine(name, "Broke down when calls overlapped", failure);
      }
      return skippedLine(name, "No answer", `${error.summary} To check only other tools, name them with --probe.`);
    }
  }
}
