import type { ProbeFinding, ProbeResult } from "../../analysis/check/result.js";
import { FINDING_KINDS, type FindingKind } from "../../analysis/findings/kinds.js";
import { clip, formatMs, listOf, shellQuoted } from "../../base/format.js";
import { present } from "../../base/lists.js";
import type { Examined, Mixed } from "../../measure/mcp/examine.js";
import { GROUP_SIZES, isSteady, LARGEST_GROUP } from "../../measure/mcp/timing.js";
import type { McpTool } from "../../measure/mcp/tools.js";
import { guessEffect } from "../../scenario/effects.js";

/** Puts what `check --mcp` measured into the lines of a report card. */

export const MIXED = "different tools";
const MAX_QUOTED_LENGTH = 200;

const round = (value: number): number => Number(value.toFixed(2));
const quoted = (error = ""): string =>
  `"${clip(error.replace(/\s+/g, " ").trim().replace(/\.$/, ""), MAX_QUOTED_LENGTH)}"`;
const unexplained = (error: string): string =>
  `It failed only some calls, and overlap does not explain which: ${quoted(error)}. If it has a rate limit, raise that and check again.`;

const callFlag = (name: string, input: unknown): string => `--call ${shellQuoted(`${name}=${JSON.stringify(input)}`)}`;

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
  const rerun = name === MIXED ? undefined : `abreast check --probe ${shellQuoted(name)} --mcp SERVER`;
  const result = { ...line(name, "failed", description), counts: true as const, rerun };
  if (typeof cause === "string") return { ...result, failure: cause, fix: FINDING_KINDS["server-busy"].fix };
  const cost =
    cause.kind === "server-serial"
      ? "A client that sends calls together waits as long as if it had sent them one by one."
      : "A client that sends calls together gets errors, and the model must ask again.";
  return { ...result, findings: [cause], cost, fix: cause.fix };
}

/** Advice for a tool that seems only to read, and says nothing either way. */
export function missingHint({ name, description, annotations }: McpTool): ProbeFinding[] {
  const seemsToRead = guessEffect(name)?.effect === "read" && guessEffect(name, description)?.effect === "read";
  if (annotations?.readOnlyHint !== undefined || annotations?.destructiveHint || !seemsToRead) return [];
  return [finding("missing-hint", `The name ${name} suggests that it only reads, but it lacks readOnlyHint.`)];
}

/** For each size, the quickest group with no refusal. */
function speedUps({ examination: { groups, lowMs } }: Examined): NonNullable<ProbeResult["groups"]> {
  const whole = groups.filter(({ refusals }) => !refusals.length);
  return [...new Set(whole.map(({ size }) => size))]
    .sort((a, b) => a - b)
    .map((size) => {
      const ms = Math.min(...whole.flatMap((group) => (group.size === size ? (group.endsMs.at(-1) ?? []) : [])));
      // A group that was a little quicker than the time alone is no better than full overlap.
      return { size, ms: round(ms), speedup: round(Math.min(size, (size * lowMs) / ms)) };
    });
}

function skipReason({ examination, behaviour }: Examined, input: unknown, minMs: number): string | undefined {
  const { tool, aloneMs } = examination;
  const [firstMs = 0] = aloneMs;
  const range = `${formatMs(Math.min(...aloneMs))} to ${formatMs(Math.max(...aloneMs))}`;
  switch (behaviour.kind) {
    case "quick":
      return `A call takes under ${formatMs(minMs)}, which is too quick to judge. If some input takes longer, give it with --call.`;
    case "cached":
      return `The first call took ${formatMs(firstMs)} and a later one ${formatMs(Math.min(...aloneMs))}. A cache or a slow start would pass for overlap. To get past a cache, give many different inputs with --call.`;
    case "varied": {
      const soonestMs = Math.min(...examination.groups.flatMap(({ endsMs }) => endsMs));
      return isSteady(soonestMs, examination.lowMs)
        ? `Its time varies too much to judge: ${range} alone. Try a quieter machine, or give a steadier input with --call.`
        : `A call took ${range} alone, but only ${formatMs(soonestMs)} in a group, so that one did less work. If the server refused it, have it set isError. Otherwise give a steadier input with --call.`;
    }
    case "flaky":
      return unexplained(behaviour.error);
    case "refused":
      return input === undefined
        ? `It refused the input from --call: ${quoted(behaviour.error)}. Give one that it accepts.`
        : `It refused the made-up input: ${quoted(behaviour.error)}. Give real values with ${callFlag(tool, input)}`;
    default:
      return undefined;
  }
}

/** `madeUp` is the input that was made up, if the user gave none. */
export function toolResult(examined: Examined, madeUp: unknown, minMs: number): ProbeResult {
  const { examination, behaviour } = examined;
  const { tool, lowMs } = examination;
  const alone = `${formatMs(lowMs)} alone`;
  const reason = skipReason(examined, madeUp, minMs);
  if (reason)
    return {
      ...skippedLine(tool, examination.aloneMs.length ? alone : "Refused", reason),
      aloneMs: examination.aloneMs.length ? round(lowMs) : undefined,
    };

  const groups = speedUps(examined);
  const limit = behaviour.kind === "serial" ? 1 : "limit" in behaviour ? behaviour.limit : null;
  const speeds = groups.map(({ size, speedup }) => `${speedup.toFixed(1)}× with ${size}`).join(", ");
  const ending =
    behaviour.kind === "partly"
      ? "calls overlap only in part"
      : behaviour.kind === "busy"
        ? `refuses more than ${limit} at once`
        : limit
          ? `runs ${limit === 1 ? "one at a time" : `at most ${limit} at once`}`
          : `no limit up to ${LARGEST_GROUP}`;
  const description = present([alone, speeds && `speed-up ${speeds}`, ending]).join("; ");
  const figures = { aloneMs: round(lowMs), groups, limit };
  if (behaviour.kind === "busy") {
    const { size = GROUP_SIZES[0], refusals = [] } = examination.groups.at(-1) ?? {};
    const message = `${tool} refused ${refusals.length} of ${size} calls that were sent together: ${quoted(behaviour.error)}. The same call succeeded alone.`;
    return { ...failedLine(tool, description, finding("server-busy", message)), ...figures };
  }
  const largest = groups.at(-1);
  if (behaviour.kind !== "serial" || !largest) return { ...line(tool, "passed", description), ...figures };
  const message = `${largest.size} calls to ${tool} took ${formatMs(largest.ms)} together, and one takes ${formatMs(lowMs)} alone. So they ran one at a time.`;
  return { ...failedLine(tool, description, finding("server-serial", message, largest.ms - lowMs)), ...figures };
}

export function mixedResult({ kind, tools, aloneMs, togetherMs, error }: Mixed): ProbeResult {
  const names = listOf(tools);
  if (kind === "unclear" && error !== undefined) return skippedLine(MIXED, names, unexplained(error));
  if (kind === "unclear")
    return skippedLine(
      MIXED,
      names,
      "Their results changed from one try to the next. Check again on a quieter machine.",
    );
  if (kind === "busy") {
    const message = `Calls to ${names} were sent together, and the server refused one: ${quoted(error)}. The same call succeeded alone.`;
    return failedLine(MIXED, `${names} were refused together`, finding("server-busy", message));
  }
  const description = `${names} took ${formatMs(togetherMs)} together, and ${formatMs(aloneMs)} one by one`;
  const groups = [
    { size: tools.length, ms: round(togetherMs), speedup: round(Math.min(tools.length, aloneMs / togetherMs)) },
  ];
  if (kind === "overlapped") return { ...line(MIXED, "passed", description), groups };
  return {
    ...failedLine(MIXED, description, finding("server-serial", `${description}. So they wait for each other.`)),
    groups,
  };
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
