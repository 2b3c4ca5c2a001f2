import { documentOf } from "../../base/document.js";
import { InputError } from "../../base/errors.js";
import { eachLine, fileChunks, type Line } from "../../base/files.js";
import { type AnyJson, isRecord, parseJson } from "../../base/json.js";
import { parseWith } from "../../base/schema.js";
import { checkScenario } from "../../scenario/check.js";
import type { Scenario } from "../../scenario/schema.js";
import { FORMAT, headerSchema, type RunHeader, type TrialRecord } from "../run.js";

/** Stands in for a tool's real function, which a file cannot hold. */
export function absentFunction(): never {
  throw new InputError(
    "A run file does not hold a tool's real function, or the command of an MCP server. Name the scenario's module or file too.",
  );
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
    throw new InputError(`${path} is not a run file: its first line is not a complete run header. ${advice}.`);
  }
  if (data.format > FORMAT)
    throw new InputError(
      `${path} is in format ${data.format}, but this version reads up to ${FORMAT}. Upgrade abreast.`,
    );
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

/** Checks the links between requests. An older file has none, so each request continues the one before it. */
function linkRequests({ requests }: AnyJson): boolean {
  let latest: number | null = null;
  return requests.every((request: AnyJson, index: number) => {
    request.conversation ??= 0;
    if (request.parent === undefined) request.parent = latest;
    if (request.stop !== "rejected") latest = index;
    const { conversation, parent } = request;
    return isIndex(conversation, requests.length) && (parent === null || isIndex(parent, index));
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
  if (!isRecord(data?.traces) || !isIndex(data.setup, header.setups.length) || !isIndex(data.trial, header.trials))
    return false;
  return Object.entries(data.traces).every(([kind, trace]) => header.runners.includes(kind as never) && isTrace(trace));
}

/**
 * Streams a run file. `open` gets the header, and returns the listener for the trials. In the result, `torn` is a
 * last line that its writer did not finish, and that was skipped.
 */
export async function readRun(
  path: string,
  open: (header: RunHeader) => (record: TrialRecord, place: string) => void,
): Promise<{ header: RunHeader; torn?: Line }> {
  const notATrial = ({ number }: Line): InputError =>
    new InputError(`${path}:${number}: this line is not a trial of this run. Fix it, or remove it.`);
  let file: { header: RunHeader; onTrial: ReturnType<typeof open> } | undefined;
  let torn: Line | undefined;
  await eachLine(path, fileChunks(path), (line) => {
    if (!file) {
      const header = parseHeader(path, line);
      file = { header, onTrial: open(header) };
      return;
    }
    if (torn) throw notATrial(torn);
    const data = parseJson(line.text);
    if (data === undefined) torn = line;
    else if (isTrial(data, file.header)) file.onTrial(data, `${path}:${line.number}`);
    else throw notATrial(line);
  });
  if (!file) throw new InputError(`${path} is empty, not a run file. Write one with "--out FILE.jsonl".`);
  return { header: file.header, torn };
}
