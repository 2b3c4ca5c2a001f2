import { INTERRUPTED, verdictOf } from "../../analysis/check/judge.js";
import type { ProbeResult } from "../../analysis/check/result.js";
import type { CheckSummary, Report } from "../../analysis/report.js";
import { learnCredentials } from "../../api/credentials.js";
import { InputError } from "../../base/errors.js";
import { quote } from "../../base/format.js";
import { isRecord, parseJson } from "../../base/json.js";
import { getOrAdd } from "../../base/lists.js";
import { Connection, ServerFailure, withConnection } from "../../measure/mcp/connection.js";
import { secretsOf } from "../../measure/mcp/credentials.js";
import { targetOf } from "../../measure/mcp/target.js";
import { bothValues, showValues } from "../../measure/results/comparison.js";
import { checkOutputs, writeOutputs } from "../../report/outputs.js";
import { checkLimit, type MeasureOptions, notifier } from "../../run/options.js";
import { FORMAT } from "../../trace/run.js";
import { ServerCheck } from "./server.js";

/** Each option matches the flag of the same name. */
export interface McpCheckOptions extends Pick<MeasureOptions, "out" | "signal" | "onPlan" | "onNotice" | "onProgress"> {
  /** The server's command or URL. */
  mcp: string;
  /** For a URL. Each is `Name: value`. */
  headers?: string[];
  /** Tools to call even if they may write, with their inputs. Each is `NAME={…}`. */
  calls?: string[];
  /** The names of the tools to check. The default is all. */
  probes?: string[];
  /** The most calls that the server is meant to run at once. */
  maxConcurrency?: number;
  /** Lets findings quote the server's answers, in every output. */
  text?: boolean;
  /** The longest wait for the server to start, or to answer a call alone. */
  timeoutMs?: number;
}

/** The messages do not repeat an input, because it may contain a key. */
function inputsByTool(calls: readonly string[]): Map<string, unknown[]> {
  const given = new Map<string, unknown[]>();
  for (const call of calls) {
    const [, name, text = "{}"] = /^\s*([^=\s{]+)\s*(?:=(.*))?$/s.exec(call) ?? [];
    const input = parseJson(text);
    if (!name || !isRecord(input))
      throw new InputError(
        `--call ${name ? `for ${quote(name)} has no JSON object` : "names no tool"}. Give it as in --call 'search={"query": "cats"}'.`,
      );
    getOrAdd(given, name, () => []).push(input);
  }
  return given;
}

/** `check --mcp`: calls a server's tools alone and in groups, and writes the outputs. */
export async function checkMcp(options: McpCheckOptions): Promise<Report<"check">> {
  const { out = [], signal, timeoutMs, onProgress } = options;
  const target = targetOf(options.mcp, options.headers);
  const given = inputsByTool(options.calls ?? []);
  if (timeoutMs !== undefined && !(timeoutMs > 0))
    throw new InputError(`--timeout is ${quote(timeoutMs)}. Give more than 0.`);
  checkLimit(options.maxConcurrency);
  checkOutputs(out, [], "check --mcp");

  // A server's answer may quote an input from --call.
  const secrets = learnCredentials(secretsOf(target));
  secrets.learnIn(JSON.stringify([...given.values()]));
  const redact = (text: string): string => secrets.redact(text);
  const valueOptions = { notify: notifier(options, secrets), keepsText: options.text };
  const settings = {
    signal,
    timeoutMs,
    timeoutAdvice: "If it is only slow, raise --timeout.",
    onNotice: options.onNotice,
  };

  let checks: ProbeResult[] = [];
  let failure: ServerFailure | undefined;
  try {
    await withConnection(target, settings, async (connection) => {
      checks = await new ServerCheck(connection, {
        given,
        only: options.probes,
        limit: options.maxConcurrency,
        newClient: "url" in target ? () => new Connection(target, settings) : undefined,
        showValues: (difference, tool) => showValues(`A call to ${tool}`, bothValues(difference, redact), valueOptions),
        onPlan: options.onPlan,
        onProgress,
      }).run();
      connection.lost.throwIfAborted();
    });
  } catch (error) {
    if (!(error instanceof ServerFailure)) throw error;
    failure = error;
  }
  if (failure?.output) options.onNotice?.(secrets.redact(failure.notice));
  const stopped = signal?.aborted ? INTERRUPTED : failure?.summary;
  const transport = "url" in target ? "HTTP" : "stdio";
  const summary: CheckSummary = {
    verdict: verdictOf(checks, Boolean(stopped)),
    subject: "mcp",
    checks: secrets.redactAll(checks),
    format: FORMAT,
    source: "live",
    clock: "real",
    seed: null,
    provenance: checks.some(({ aloneMs, status }) => aloneMs !== undefined || status === "failed")
      ? `The server's tools really ran, over ${transport}. Times leave out the way to the server and back. No model was used.`
      : `No tool was timed over ${transport}. No model was used.`,
    estimatedTokens: false,
    results: [],
    savings: [],
    rankings: [],
    notes: checks.length || stopped ? [] : ["The server offers no tools."],
    stopped,
  };
  const report: Report<"check"> = { kind: "check", summary, drawings: [] };
  await writeOutputs(report, out);
  return report;
}
