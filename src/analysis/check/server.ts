import { clip, distinctListOf, formatMs, shellQuoted } from "../../base/format.js";
import { present } from "../../base/lists.js";
import { LARGEST_GROUP, type ServerTrial, saysBusy, TIMED } from "../../measure/mcp/plan.js";
import type { McpTool } from "../../measure/mcp/tools.js";
import { howOften, isCertain, whatDiffers } from "../../measure/results/comparison.js";
import { guessEffect } from "../../scenario/effects.js";
import { FINDING_KINDS, type FindingKind } from "../findings/kinds.js";
import type { ProbeFinding, ProbeResult } from "./result.js";
import { type ServerTimes, serverTimes } from "./server-times.js";

/** Turns the trials of `check --mcp` into the lines of a report card. */

export const MIXED = "different tools";
export const TWO_CLIENTS = "two clients";
const MAX_QUOTED_LENGTH = 200;

const SERVER_COSTS: Partial<Record<FindingKind, string>> = {
  "server-serial": "A client that sends calls together waits as long as if it had sent them one by one.",
  "server-busy": "A client that sends calls together gets errors, and the model must ask again.",
  "unsafe-overlap": "A client that sends calls together gets errors or wrong answers, and the model may act on them.",
};
const SHARED_STATE =
  "The calls usually share something that serves one at a time, such as a database session, a browser tab or a transport. Give each call and each client its own. If they must take turns, add a lock, and declare it with --max-concurrency 1.";

const round = (value: number): number => Number(value.toFixed(2));
const quoted = (error = ""): string =>
  `"${clip(error.replace(/\s+/g, " ").trim().replace(/\.$/, ""), MAX_QUOTED_LENGTH)}"`;

function finding(kind: FindingKind, message: string, costMs: number | null = null): ProbeFinding {
  return { kind, ...FINDING_KINDS[kind], message, costMs: costMs && round(costMs) };
}

function line(name: string, status: ProbeResult["status"], description: string): ProbeResult {
  return { name, group: "required", status, description, findings: [] };
}

export function skippedLine(name: string, description: string, reason: string): ProbeResult {
  return { ...line(name, "skipped", description), reason };
}

export function failedLine(name: string, description: string, cause: ProbeFinding | string): ProbeResult {
  const isTool = name !== MIXED && name !== TWO_CLIENTS;
  const rerun = isTool ? `abreast check --probe ${shellQuoted(name)} --mcp SERVER` : undefined;
  const result = { ...line(name, "failed", description), counts: true as const, rerun };
  if (typeof cause === "string") return { ...result, failure: cause, fix: FINDING_KINDS["server-busy"].fix };
  return { ...result, findings: [cause], cost: SERVER_COSTS[cause.kind], fix: cause.fix };
}

/** Advice for a tool that seems only to read, and says nothing either way. */
export function missingHint({ name, description, annotations }: McpTool): ProbeFinding[] {
  const seemsToRead = guessEffect(name)?.effect === "read" && guessEffect(name, description)?.effect === "read";
  if (annotations?.readOnlyHint !== undefined || annotations?.destructiveHint || !seemsToRead) return [];
  return [finding("missing-hint", `The name ${name} suggests that it only reads, but it lacks readOnlyHint.`)];
}

export interface ServerJudging {
  overheadMs: number;
  /** The most calls that the server is meant to run at once. */
  limit?: number;
  /** Whether the user gave the inputs. */
  isGiven?: boolean;
  /** Shows both values of a difference, and gives the sentence that a finding may have about them. */
  showValues(difference: ServerTrial["differences"][number], tool: string): string;
}

/** The line for calls that failed or gave another answer. Neither needs any timing. */
function answersLine(
  name: string,
  { trace, differences, compared }: ServerTrial,
  judging: ServerJudging,
): ProbeResult | undefined {
  const calls = trace.requests.flatMap((request) => request.calls);
  const [certain, failed] = [differences.find(isCertain), calls.find(({ outcome }) => outcome === "error")];
  if (certain?.together.isError && saysBusy(certain.together.text)) {
    const refusing = trace.requests.filter(({ calls }) => calls.some(({ outcome }) => outcome === "error"));
    const limit = Math.max(1, ...refusing.map(({ calls }) => calls.filter(({ outcome }) => outcome === "ok").length));
    const tools = distinctListOf(compared.map(({ tool }) => tool));
    const message = `The server refused calls to ${tools} when ${compared.length} were sent together: ${quoted(certain.together.text)}. The same calls succeeded alone.`;
    return { ...failedLine(name, `Refuses more than ${limit} at once`, finding("server-busy", message)), limit };
  }
  if (certain) {
    const tool = compared[Number(certain.key)]?.tool ?? name;
    const when = name === TWO_CLIENTS ? "another client called at the same time" : "it was sent with other calls";
    const message = `A call to ${tool} ${whatDiffers(certain)} when ${when}. ${howOften(certain)} ${judging.showValues(certain, tool)}`;
    return failedLine(name, "Its answers change when calls overlap", {
      ...finding("unsafe-overlap", message),
      fix: SHARED_STATE,
    });
  }
  if (failed && calls.every(({ outcome }) => outcome === "error")) {
    const flag = `--call ${shellQuoted(`${failed.name}=${JSON.stringify(failed.input)}`)}`;
    const reason = judging.isGiven
      ? `It refused the input from --call: ${quoted(failed.error)}. Give one that it accepts.`
      : `It refused the made-up input: ${quoted(failed.error)}. Give real values with ${flag}`;
    return skippedLine(name, "Refused", reason);
  }
  // The first calls may only have found out which inputs the tool accepts.
  const firstGroup = trace.requests.findIndex(({ calls }) => calls.length > 1);
  const flaky = trace.requests
    .slice(Math.max(0, firstGroup))
    .flatMap(({ calls }) => calls)
    .find(({ outcome }) => outcome === "error");
  if (flaky) {
    const reason = `It failed only some calls, and overlap does not explain which: ${quoted(flaky.error)}. If it has a rate limit, raise that and check again.`;
    return skippedLine(name, "Failed at times", reason);
  }
  if (!differences.length) return undefined;
  const reason =
    "Its answers differed in some groups, but too seldom to rule out chance. Give a steadier input with --call.";
  return skippedLine(name, "Unclear answers", reason);
}

function whyUntimed({ kind, aloneMs }: ServerTimes): string | undefined {
  const [lowest, highest] = [Math.min(...aloneMs), Math.max(...aloneMs)].map((ms) => formatMs(ms));
  if (kind === "cached")
    return `The first call took ${formatMs(aloneMs[0] as number)} and a later one ${lowest}. A cache or a slow start would pass for overlap. To get past a cache, give many different inputs with --call.`;
  return kind === "varied"
    ? `Its time varies too much to judge, and was ${lowest} to ${highest} alone. If the server refused a call, have it set isError. Otherwise give a steadier input with --call.`
    : undefined;
}

function describeOverlap({ kind, limit }: ServerTimes): string {
  if (kind === "quick") return "the same answers together, and too quick to time";
  if (limit) return `runs ${limit === 1 ? "one at a time" : `at most ${limit} at once`}`;
  if (kind === "free") return `no limit up to ${LARGEST_GROUP}`;
  return kind === "partly" ? "calls overlap only in part" : "calls overlap";
}

export function serverLine(name: string, trial: ServerTrial, judging: ServerJudging): ProbeResult {
  const times = serverTimes(trial.trace, judging.overheadMs);
  const aloneMs = name !== MIXED && times.aloneMs.length ? round(Math.min(...times.aloneMs)) : undefined;
  const ofAnswers = answersLine(name, trial, judging);
  if (ofAnswers) return { ...ofAnswers, aloneMs };
  if (!trial.trace.requests.some(({ conversation }) => conversation === TIMED))
    return line(name, "passed", "Each client gets its own answer");
  const tools = distinctListOf(trial.compared.map(({ tool }) => tool));
  const subject = aloneMs === undefined ? tools : `${formatMs(aloneMs)} alone`;
  const reason = whyUntimed(times);
  if (reason) return { ...skippedLine(name, `${subject}; the same answers together`, reason), aloneMs };

  // A group that was a little quicker than the time alone is no better than full overlap.
  const groups = (times.kind === "quick" ? [] : times.groups).map(({ size, ms, aloneMs }) => ({
    size,
    ms: round(ms),
    speedup: round(Math.min(size, aloneMs / ms)),
  }));
  const speeds = groups.map(({ size, speedup }) => `${speedup.toFixed(1)}× with ${size}`).join(", ");
  const description = present([subject, speeds && `speed-up ${speeds}`, describeOverlap(times)]).join("; ");
  const figures = { aloneMs, groups, limit: times.limit };
  const largest = times.groups.at(-1);
  if (times.kind !== "serial" || !largest || judging.limit === 1)
    return { ...line(name, "passed", description), ...figures };
  const message = `${largest.size} calls to ${tools} took ${formatMs(largest.ms)} together, and take ${formatMs(largest.aloneMs)} one by one. So they ran one at a time.`;
  const costMs = largest.ms - largest.aloneMs / largest.size;
  return { ...failedLine(name, description, finding("server-serial", message, costMs)), ...figures };
}

/** Tools that fail in the same way usually have one cause, so only the first is explained. */
export function withFirstCauses(checks: ProbeResult[]): ProbeResult[] {
  const causeOf = ({ status, findings }: ProbeResult): string | undefined =>
    status === "failed" ? findings.find(({ kind }) => kind !== "missing-hint")?.kind : undefined;
  return checks.map((check) => {
    const first = causeOf(check) && checks.find((other) => causeOf(other) === causeOf(check));
    return first && first !== check ? { ...check, sameAs: first.name } : check;
  });
}
