import * as z from "zod";
import { APIS } from "../../api/index.js";
import type { Prices } from "../../api/prices.js";
import { documentOf, parseWith } from "../../base/document.js";
import { InputError } from "../../base/errors.js";
import { eachLine, fileChunks, type Line } from "../../base/files.js";
import { type AnyJson, isRecord, parseJson } from "../../base/json.js";
import { LIMITS } from "../../base/limits.js";
import { checkScenario } from "../../scenario/check.js";
import type { Scenario } from "../../scenario/schema.js";
import { FORMAT, type RunHeader, type TrialRecord } from "../run.js";
import { STRATEGY_NAMES } from "../strategies.js";

const baseline = z.object({
  changes: z.array(z.string()),
  tookMinRounds: z.boolean(),
  usualExtraRounds: z.object({ limit: z.number(), share: z.number().gt(0).max(1) }).optional(),
  leftOut: z.object({ trials: z.int(), of: z.int() }).optional(),
  values: z.record(z.enum(["rounds", "toolMs", "overlap", "tokens", "modelMs"]), z.array(z.number().nullable())),
});
const limits = z.object({ maxCost: z.number().positive().optional(), requestCap: z.int().min(1).optional() });
const headerSchema = z.object({
  abreast: z.literal("run"),
  format: z.literal(FORMAT),
  startedAt: z.string(),
  source: z.enum(["mock", "live", "replay"]),
  recordedFrom: z.enum(["mock", "live"]).optional(),
  clock: z.enum(["virtual", "real"]),
  seed: z.int(),
  trials: z.int().min(1).max(LIMITS.trials),
  runners: z.array(z.enum(["agent", ...STRATEGY_NAMES])).min(1),
  setups: z.array(z.object({ scenario: z.looseObject({}), variant: z.string(), api: z.enum(APIS) })).min(1),
  baseUrl: z.string().optional(),
  agent: z.string().optional(),
  shard: z.object({ index: z.int().min(1), count: z.int().min(1) }).optional(),
  prices: z.custom<Prices>(isRecord).optional(),
  budget: limits.extend({ tooSmall: limits.optional() }).optional(),
  gate: z.object({ baselines: z.array(baseline).optional() }).optional(),
});

/** Stands in for a tool's real function, which a file cannot hold. */
export function absentFunction(): never {
  throw new InputError("A run file does not hold a tool's real function. Name the scenario's module too.");
}

function reviveScenario(stored: AnyJson, place: string): Scenario {
  const revive = (tool: AnyJson): unknown => (tool?.run ? { ...tool, run: absentFunction } : tool);
  const tools = Array.isArray(stored.tools) ? stored.tools.map(revive) : stored.tools;
  return checkScenario(documentOf({ ...stored, tools }, place), "scenario");
}

function parseHeader(path: string, line: Line): RunHeader {
  const data = parseJson(line.text);
  if (data?.abreast !== "run") {
    const advice = line.text.includes("\0") ? "Save it as UTF-8" : 'Write one with "--out FILE.jsonl"';
    throw new InputError(`${path} is not a run file: its first line is no whole run header. ${advice}.`);
  }
  if (data.format > FORMAT) {
    throw new InputError(
      `${path} is in format ${data.format}, and this abreast reads up to ${FORMAT}. Upgrade abreast.`,
    );
  }
  const place = `${path}:${line.number}`;
  const header = parseWith(headerSchema, documentOf(data, place));
  const setups = header.setups.map((setup) => ({ ...setup, scenario: reviveScenario(setup.scenario, place) }));
  return { ...header, setups };
}

// Trials are checked by hand: a schema would take several times as long as parsing the JSON does.
const isAmount = (value: unknown): boolean => value === null || typeof value === "number";
const isListOf = (value: unknown, isItem: (item: AnyJson) => boolean): boolean =>
  Array.isArray(value) && value.every((item) => isRecord(item) && isItem(item));
const isIndex = (value: AnyJson, length: number): boolean => Number.isInteger(value) && value >= 0 && value < length;

function isCall(call: AnyJson): boolean {
  const hasTimes = isAmount(call.readyMs) && isAmount(call.startMs) && isAmount(call.endMs);
  return hasTimes && typeof call.name === "string" && call.outcome !== undefined && call.expected !== undefined;
}

function isRequest(request: AnyJson): boolean {
  const { usage, faults = [] } = request;
  const counts =
    usage === null ? [] : [usage?.inputTokens, usage?.outputTokens, usage?.cacheReadTokens, usage?.cacheWriteTokens];
  return (
    [request.startMs, request.endMs, request.costUsd].every(isAmount) &&
    counts.every(Number.isFinite) &&
    typeof request.stop === "string" &&
    isListOf(request.calls, isCall) &&
    isListOf(faults, (fault) => typeof fault.kind === "string" && typeof fault.evidence === "string")
  );
}

/** A file that has no links between requests holds one conversation, in which each continues the one before it. */
function linkRequests({ requests }: AnyJson): boolean {
  let latest: number | null = null;
  return requests.every((request: AnyJson, index: number) => {
    request.conversation ??= 0;
    if (request.parent === undefined) request.parent = latest;
    if (request.stop !== "rejected") latest = index;
    return (
      isIndex(request.conversation, requests.length) && (request.parent === null || isIndex(request.parent, index))
    );
  });
}

function isTrace(trace: AnyJson): boolean {
  const hasTimes = ({ startMs, endMs }: AnyJson): boolean => startMs !== null && endMs !== null;
  const hasEnding =
    trace?.failure === null ? isListOf(trace.requests, hasTimes) : typeof trace?.failure?.message === "string";
  return (
    hasEnding &&
    [trace.retries, trace.retryWaitMs].every(Number.isFinite) &&
    isListOf(trace.requests, isRequest) &&
    linkRequests(trace) &&
    isListOf(trace.conversations ?? [], ({ missingTools = [] }) => Array.isArray(missingTools))
  );
}

function isTrial(data: AnyJson, header: RunHeader): data is TrialRecord {
  if (!isRecord(data?.traces) || !isIndex(data.setup, header.setups.length) || !isIndex(data.trial, header.trials)) {
    return false;
  }
  return Object.entries(data.traces).every(([kind, trace]) => header.runners.includes(kind as never) && isTrace(trace));
}

export interface RunFileEnd {
  header: RunHeader;
  /** A last line that its writer did not finish. It is left out. */
  torn?: Line;
}

/** Streams a run file: `open` gets the header, and gives the function that takes each trial. */
export async function readRun(
  path: string,
  open: (header: RunHeader) => (record: TrialRecord, place: string) => void,
): Promise<RunFileEnd> {
  let file: (RunFileEnd & { take: ReturnType<typeof open> }) | undefined;
  await eachLine(path, fileChunks(path), (line) => {
    if (!file) {
      const header = parseHeader(path, line);
      file = { header, take: open(header) };
      return;
    }
    if (file.torn) throw notATrial(path, file.torn);
    const data = parseJson(line.text);
    if (data === undefined) file.torn = line;
    else if (isTrial(data, file.header)) file.take(data, `${path}:${line.number}`);
    else throw notATrial(path, line);
  });
  if (!file) throw new InputError(`${path} is empty, not a run file. Write one with "--out FILE.jsonl".`);
  return { header: file.header, torn: file.torn };
}

function notATrial(path: string, line: Line): InputError {
  return new InputError(`${path}:${line.number}: this line is not a trial of this run. Mend it, or remove it.`);
}
