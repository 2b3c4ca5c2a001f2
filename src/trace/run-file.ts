import * as fs from "node:fs";
import { resolve } from "node:path";
import { documentOf, parseWith } from "../base/document.js";
import { codeOf, fileError, InputError } from "../base/errors.js";
import { eachLine, fileChunks, type Line, replaceFile } from "../base/files.js";
import { type AnyJson, isRecord, parseJson } from "../base/json.js";
import { getOrAdd } from "../base/lists.js";
import { checkScenario } from "../scenario/check.js";
import { withoutText } from "../scenario/private.js";
import type { Scenario } from "../scenario/schema.js";
import { FORMAT, hasAgent, headerSchema, isFree, type RunHeader, type TrialRecord } from "./run.js";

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

/** A suite's set-ups repeat these many times over, so its file has each value once, under `shared`. */
const SHARED_KEYS = ["tools", "calls", "system", "prompt"] as const;

function unpacked(stored: AnyJson, shared: unknown): AnyJson {
  if (!Array.isArray(shared)) return stored;
  return { ...stored, ...Object.fromEntries(SHARED_KEYS.map((key) => [key, shared[stored[key]]])) };
}

function packed(setups: RunHeader["setups"]): { setups: object[]; shared: unknown[] } {
  const [shared, places] = [[] as unknown[], new Map<unknown, number>()];
  const placeOf = (value: unknown): number =>
    getOrAdd(places, value, () => getOrAdd(places, `=${JSON.stringify(value)}`, () => shared.push(value) - 1));
  const pack = (scenario: Scenario): object => ({
    ...scenario,
    ...Object.fromEntries(
      SHARED_KEYS.map((key) => [key, scenario[key] === undefined ? undefined : placeOf(scenario[key])]),
    ),
  });
  return { setups: setups.map((setup) => ({ ...setup, scenario: pack(setup.scenario) })), shared };
}

function parseRunHeader(path: string, line: Line): RunHeader {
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
  const setups = header.setups.map((setup) => ({
    ...setup,
    scenario: reviveScenario(unpacked(setup.scenario, data.shared), place),
  }));
  return { ...header, setups };
}

// Trials are checked by hand: a schema would take several times as long as parsing the JSON does.
const isAmount = (value: unknown): boolean => value === null || typeof value === "number";
const isListOf = (value: unknown, isItem: (item: AnyJson) => boolean): boolean =>
  Array.isArray(value) && value.every((item) => isRecord(item) && isItem(item));
const isIndex = (value: AnyJson, length: number): boolean => Number.isInteger(value) && value >= 0 && value < length;

const isTextOrNull = (value: unknown): boolean => value === null || typeof value === "string";

function isCall(call: AnyJson): boolean {
  const { name, readyMs, startMs, endMs, outcome, expected, effect = null, error = null } = call;
  return (
    typeof name === "string" &&
    [readyMs, startMs, endMs].every(isAmount) &&
    [outcome, expected, effect, error].every(isTextOrNull)
  );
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

function isStoredTrace(trace: AnyJson): boolean {
  const hasTimes = ({ startMs, endMs }: AnyJson): boolean => startMs !== null && endMs !== null;
  const hasEnding =
    trace?.failure === null ? isListOf(trace.requests, hasTimes) : typeof trace?.failure?.message === "string";
  return (
    hasEnding &&
    [trace.retries, trace.retryWaitMs].every(Number.isFinite) &&
    isListOf(trace.requests, isRequest) &&
    linkRequests(trace) &&
    Object.values(trace.results ?? {}).every(Array.isArray) &&
    isListOf(trace.conversations ?? [], ({ missingTools = [] }) => Array.isArray(missingTools))
  );
}

function isTrial(data: AnyJson, header: RunHeader): data is TrialRecord {
  if (!isRecord(data?.traces) || !isIndex(data.setup, header.setups.length) || !isIndex(data.trial, header.trials))
    return false;
  return Object.entries(data.traces).every(
    ([kind, trace]) => header.runners.includes(kind as never) && isStoredTrace(trace),
  );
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
      const header = parseRunHeader(path, line);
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

/** Trials that cost nothing are written in blocks of about this many characters. */
const BLOCK = 256 * 1024;

function headerLine(header: RunHeader): string {
  const setups = header.setups.map((setup) =>
    header.hidesText ? { ...setup, scenario: withoutText(setup.scenario) } : setup,
  );
  return `${JSON.stringify({ ...header, ...(header.suite ? packed(setups) : { setups }) }, (_, value) => (typeof value === "function" ? true : value))}\n`;
}

function readAt(path: string, position: number, length: number): string {
  const file = fs.openSync(path, "r");
  try {
    const bytes = Buffer.alloc(length);
    return bytes.toString("utf8", 0, fs.readSync(file, bytes, 0, length, position));
  } finally {
    fs.closeSync(file);
  }
}

const hasContent = (path: string): boolean => Boolean(fs.statSync(path, { throwIfNoEntry: false })?.size);

/** A mock run may replace an earlier mock run, if both are of an agent or both are of the built-in loop. */
export function checkReplaceable(path: string, header: RunHeader): void {
  if (!hasContent(path)) return;
  const start = /^\{"abreast":"run",[^{]*"source":"mock"[^{]*/.exec(readAt(path, 0, 1024))?.[0];
  if (start && header.source === "mock" && start.includes('"agent"') === hasAgent(header)) return;
  throw new InputError(
    `${path} already exists, and abreast does not overwrite it. Name another file, delete it, or continue it with --resume.`,
  );
}

export function rewriteHeader(path: string, header: RunHeader): void {
  const old = fs.readFileSync(path);
  const end = old.indexOf("\n", old.indexOf("{"));
  replaceFile(path, Buffer.concat([Buffer.from(headerLine(header)), old.subarray(end < 0 ? old.length : end + 1)]));
}

/** Appends trials to a run file, whose lock the caller holds. */
export class RunWriter {
  /** Why writing failed. Nothing more is written after that. */
  error: InputError | undefined;
  private pending = "";
  private file: number | undefined;
  private readonly isDurable: boolean;

  /** `replaces` is an old file, which this one replaces only if the new run finishes. */
  private constructor(
    public path: string,
    flags: "w" | "a",
    header: RunHeader,
    private readonly replaces?: string,
  ) {
    // Trials that took money or real time are written at once.
    this.isDurable = !isFree(header);
    try {
      this.file = fs.openSync(path, flags);
    } catch (error) {
      throw fileError("write", path, error);
    }
  }

  static create(path: string, header: RunHeader): RunWriter {
    const isReplacing = hasContent(path);
    const target = isReplacing ? path.replace(/\.jsonl$/i, ".unfinished$&") : path;
    for (const each of [path, target]) checkReplaceable(each, header);
    const writer = new RunWriter(target, "w", header, isReplacing ? path : undefined);
    writer.pending = headerLine(header);
    writer.flush();
    if (!writer.error) return writer;
    writer.discard();
    throw writer.error;
  }

  /** Continues after the last complete line. `isHeaderNew` says that the header differs from the one in the file. */
  static reopen(path: string, header: RunHeader, tornAt: number | undefined, isHeaderNew: boolean): RunWriter {
    if (tornAt !== undefined) fs.truncateSync(path, tornAt);
    if (isHeaderNew) rewriteHeader(path, header);
    const writer = new RunWriter(path, "a", header);
    if (readAt(path, fs.statSync(path).size - 1, 1) !== "\n") writer.pending = "\n";
    return writer;
  }

  append(record: TrialRecord): void {
    if (this.error) return;
    this.pending += `${JSON.stringify(record)}\n`;
    if (this.isDurable || this.pending.length > BLOCK) this.flush();
  }

  /** Replaces the old file, if there is one and the new run is complete. Returns a note if the old file was kept. */
  close(isComplete = false): string | undefined {
    if (this.file === undefined) return undefined;
    this.flush();
    fs.closeSync(this.file);
    this.file = undefined;
    if (!this.replaces) return undefined;
    if (!isComplete || this.error)
      return `${this.replaces} was left as it was, because this run did not finish. This run is in ${this.path}.`;
    fs.renameSync(this.path, fs.realpathSync(this.replaces));
    this.path = this.replaces;
    return undefined;
  }

  /** Removes what this writer has written. */
  discard(): void {
    this.close();
    if (fs.lstatSync(this.path).isFile()) fs.rmSync(this.path);
  }

  private flush(): void {
    const text = this.pending;
    this.pending = "";
    try {
      if (text && this.file !== undefined) fs.writeFileSync(this.file, text);
    } catch (error) {
      this.error = fileError("write", this.replaces ?? this.path, error);
    }
  }
}

/** A new lock is empty until its owner's process id is written. If it stays empty for longer, that write failed. */
const MAX_EMPTY_MS = 2_000;

const lockedPaths = new Set<string>();

function isAlive(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}

function isInUse(lockPath: string): boolean {
  const owner = fs.readFileSync(lockPath, "utf8");
  if (!owner) return Date.now() - fs.statSync(lockPath).mtimeMs < MAX_EMPTY_MS;
  // In a container, a killed run may have had the same process id as this one.
  return Number(owner) === process.pid ? lockedPaths.has(lockPath) : isAlive(Number(owner));
}

/** A lock is stale if its owner has ended. Lock libraries go by age, which would delay a resume after a kill. */
export function lock(path: string): () => void {
  const lockPath = resolve(`${path}.lock`);
  try {
    if (fs.existsSync(lockPath) && !isInUse(lockPath)) fs.rmSync(lockPath, { force: true });
    fs.writeFileSync(lockPath, String(process.pid), { flag: "wx" });
  } catch (error) {
    const advice = `Wait, or name another file. If no run is writing it, delete ${path}.lock.`;
    if (codeOf(error) === "EEXIST") throw new InputError(`Another run is writing ${path}. ${advice}`);
    // On a full disk the file is created, but stays empty.
    if (["ENOSPC", "EDQUOT", "EFBIG"].includes(codeOf(error) ?? "")) fs.rmSync(lockPath, { force: true });
    throw fileError("write", path, error);
  }
  lockedPaths.add(lockPath);
  return () => {
    lockedPaths.delete(lockPath);
    fs.rmSync(lockPath, { force: true });
  };
}
