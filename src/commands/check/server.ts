import type { ProbeResult } from "../../analysis/check/result.js";
import { InputError } from "../../base/errors.js";
import { quote, suggest } from "../../base/format.js";
import { type Connection, PING_MS, ServerFailure } from "../../measure/mcp/connection.js";
import {
  type Bench,
  type Concurrency,
  chooseMixed,
  Examination,
  type Examined,
  timeMixed,
} from "../../measure/mcp/examine.js";
import { LARGEST_GROUP } from "../../measure/mcp/timing.js";
import { isReadOnly, type McpTool, madeUpInputs } from "../../measure/mcp/tools.js";
import {
  failedLine,
  MIXED,
  missingHint,
  mixedResult,
  skippedLine,
  toolResult,
  withFirstCauses,
} from "./server-results.js";

const MIN_MS = 50;
/** With more tools than this, a tool that behaves as an earlier one did gets only one group. */
const FEW_TOOLS = 4;
const NOT_CALLED = "Not called";
const MAY_WRITE =
  "Without readOnlyHint, a tool may write. To have it called many times over, name it with --call 'NAME={…}'.";
const NEEDS_TASK = 'It runs only as a task (taskSupport is "required"), and abreast times only ordinary calls.';

const needsTask = ({ execution }: McpTool): boolean => execution?.taskSupport === "required";

export interface ServerCheckOptions {
  /** The inputs that the user gave, by tool. */
  given: ReadonlyMap<string, unknown[]>;
  /** Check only these tools. */
  only?: readonly string[];
  onProgress?: (progress: { done: number; total: number }) => void;
}

async function elapsedMs(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return performance.now() - startMs;
}

/** Measures the way to the server and back, and what a group costs with no work in it. This also opens the sockets. */
async function benchFor(connection: Connection): Promise<Bench> {
  const ping = (count: number): Promise<number> =>
    elapsedMs(() => Promise.all(Array.from({ length: count }, () => connection.ping())));
  const isIgnored = (await ping(LARGEST_GROUP)) >= PING_MS;
  const quickest = async (count: number, tries: number): Promise<number> =>
    tries > 1 ? Math.min(await ping(count), await quickest(count, tries - 1)) : ping(count);
  const groupMs = isIgnored ? 0 : await quickest(LARGEST_GROUP, 2);
  const tripMs = isIgnored ? 0 : await quickest(1, 6);
  return {
    // On a busy machine, just sending four calls could otherwise look like a queue.
    minMs: Math.max(MIN_MS, (groupMs - tripMs) / 2),
    send(calls, expectedMs) {
      const startMs = performance.now();
      const answers = calls.map(async ({ tool, input }) => {
        const { isError, text } = await connection.call(tool, input, { extraMs: expectedMs });
        return { ms: Math.max(0, performance.now() - startMs - tripMs), error: isError ? text : undefined };
      });
      return Promise.all(answers);
    },
  };
}

function checkNames(flag: string, names: Iterable<string>, tools: McpTool[]): void {
  const known = tools.map(({ name }) => name);
  const unknown = [...names].find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw new InputError(
      `--${flag} names ${quote(unknown)}, which the server lacks. ${suggest(unknown, known, "Tools")}`,
    );
}

/** Checks a server's tools one after another, and then some of them together. */
export class ServerCheck {
  private readonly examined: Examined[] = [];
  private current: Examination | undefined;
  private likely: Concurrency | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly options: ServerCheckOptions,
  ) {}

  /** If the server is lost on the way, `connection.lost` says why, and the remaining tools are skipped. */
  async run(): Promise<ProbeResult[]> {
    const { given, only = [], onProgress } = this.options;
    checkNames("call", given.keys(), this.connection.tools);
    checkNames("probe", only, this.connection.tools);
    const tools = this.connection.tools.filter(({ name }) => !only.length || only.includes(name));
    const callable = tools.filter((tool) => !needsTask(tool) && (isReadOnly(tool) || given.has(tool.name)));
    let bench: Bench | undefined;
    const checks: ProbeResult[] = [];
    for (const tool of tools) {
      onProgress?.({ done: checks.length, total: tools.length });
      const result = callable.includes(tool)
        ? await this.unlessLost(tool.name, async () => {
            bench ??= await benchFor(this.connection);
            return this.checkTool(bench, tool, callable.length > FEW_TOOLS);
          })
        : skippedLine(tool.name, NOT_CALLED, needsTask(tool) ? NEEDS_TASK : MAY_WRITE);
      checks.push({ ...result, findings: [...result.findings, ...missingHint(tool)] });
    }
    const chosen = chooseMixed(this.examined);
    if (bench && chosen)
      checks.push(await this.unlessLost(MIXED, async () => mixedResult(await timeMixed(bench as Bench, chosen))));
    return withFirstCauses(checks);
  }

  private async checkTool(bench: Bench, { name, inputSchema }: McpTool, mayShortCut: boolean): Promise<ProbeResult> {
    const given = this.options.given.get(name);
    const inputs = given ?? madeUpInputs(inputSchema);
    const examine = async (some: unknown[]): Promise<Examined> => {
      const examination = new Examination(bench, name, some);
      this.current = examination;
      return { examination, behaviour: await examination.run(mayShortCut ? this.likely : undefined) };
    };
    let examined = await examine(inputs);
    // The tool may accept only the plainest input, or do more work for the others.
    if (!given && inputs.length > 1 && ["flaky", "varied"].includes(examined.behaviour.kind))
      examined = await examine(inputs.slice(0, 1));
    this.examined.push(examined);
    if (["free", "serial", "limited", "busy"].includes(examined.behaviour.kind)) this.likely = examined.behaviour;
    const result = toolResult(examined, given ? undefined : inputs[0], bench.minMs);
    // The input is not repeated, because it may contain a key.
    return given && result.rerun ? { ...result, rerun: `${result.rerun} --call 'NAME={…}'` } : result;
  }

  /** A server that answers calls alone, and crashes or hangs when they overlap, has failed. */
  private async unlessLost(name: string, check: () => Promise<ProbeResult>): Promise<ProbeResult> {
    if (this.connection.lost.aborted) return skippedLine(name, NOT_CALLED, "The check had been stopped.");
    this.current = undefined;
    try {
      return await check();
    } catch (error) {
      if (!(error instanceof ServerFailure)) throw error;
      if (!this.current && name !== MIXED && error.kind === "breakdown")
        return skippedLine(
          name,
          NOT_CALLED,
          `The server broke down when it was sent pings, which it must answer. ${error.summary}`,
        );
      const wereTogether = name === MIXED || ((this.current as Examination | undefined)?.lastSent ?? 0) > 1;
      return wereTogether && error.kind === "breakdown"
        ? failedLine(
            name,
            "Broke down when calls overlapped",
            `A call alone succeeded, and then several were sent together. ${error.summary}`,
          )
        : skippedLine(name, "No answer", `${error.summary} To check only other tools, name them with --probe.`);
    }
  }
}
