import type { ToolCall } from "../../trace/trace.js";
import type { Transcript, TranscriptStep } from "../../trace/transcript.js";
import { directCalls } from "../trial/score.js";
import { type Run, runsIn } from "./candidates.js";
import type { EffectGuesser } from "./effects.js";

/** Rows are what is left of a transcript once its text has been judged. They are plain data, which threads can pass. */

export interface ResponseRow extends Pick<TranscriptStep, "request" | "parent" | "place" | "key" | "dateMs"> {
  /** Whether the log shows a direct call of it with its result. Only such a response can be in a run. */
  hasResults: boolean;
}

export interface ConversationRows extends Pick<Transcript, "place" | "format" | "isCut"> {
  responses: ResponseRow[];
  runs: Run[];
  /** The tools that are only guessed to be reads. */
  guessedReads: Set<string>;
}

/** An API's error can quote the request. */
function detailWithoutQuote({ request: { stop, detail }, status = "an error" }: TranscriptStep): string | undefined {
  if (stop === "rejected") return `${status}. Add --text to see the API's message.`;
  return stop === "cut" ? undefined : detail;
}

/** `keepsText` says whether the inputs of calls and the API's errors are to be shown. */
export function rowsOf(transcript: Transcript, guessEffect: EffectGuesser, keepsText: boolean): ConversationRows {
  const { steps, place, format, isCut } = transcript;
  const guessedReads = new Set<string>();
  const described = (call: ToolCall): ToolCall => {
    const { effect, isKnown } = guessEffect(call.name, call.input);
    if (effect === "read" && !isKnown) guessedReads.add(call.name);
    // A finding must not depend on a guess that a tool writes.
    return { ...call, input: keepsText ? call.input : null, effect: isKnown || effect === "read" ? effect : null };
  };
  const responses = steps.map((step): ResponseRow => {
    const { parent, place, key, dateMs, results } = step;
    const request = { ...step.request, calls: step.request.calls.map(described) };
    if (request.detail && !keepsText) request.detail = detailWithoutQuote(step);
    // A recorded request may have waited for the budget, or for an earlier attempt.
    if (request.pausedMs) [request.startMs, request.pausedMs] = [(request.startMs ?? 0) + request.pausedMs, undefined];
    return { request, parent, place, key, dateMs, hasResults: results.length > 0 && directCalls(request).length > 0 };
  });
  const runs = runsIn(steps, guessEffect);
  return { place, format, isCut, responses, runs, guessedReads };
}

/** The rows without the responses that fail a test. What continued one of those then continues its parent. */
export function onlyResponses(rows: ConversationRows, test: (row: ResponseRow) => boolean): ConversationRows {
  const isKept = rows.responses.map(test);
  if (!isKept.includes(false)) return rows;
  const responses: ResponseRow[] = [];
  const indexes: (number | null)[] = [];
  for (const [index, row] of rows.responses.entries()) {
    const parent = row.parent === null ? null : (indexes[row.parent] ?? null);
    indexes.push(isKept[index] ? responses.push({ ...row, parent }) - 1 : parent);
  }
  const runs = rows.runs
    .map((run) => ({ ...run, steps: run.steps.flatMap((index) => (isKept[index] ? (indexes[index] ?? []) : [])) }))
    .filter(({ steps }) => steps.length > 1);
  return { ...rows, responses, runs };
}

/** A 53-bit hash that is never 0. */
function hashOf(key: string): number {
  let [low, high] = [0x811c9dc5, 0x1b873593];
  for (let index = 0; index < key.length; index++) {
    low = Math.imul(low ^ key.charCodeAt(index), 0x9e3779b1);
    low ^= low >>> 15;
    high = Math.imul(high ^ key.charCodeAt(index), 0x85ebca6b);
    high ^= high >>> 13;
  }
  return (high >>> 11) * 2 ** 32 + (low >>> 0) || 1;
}

/** The keys of responses, held as hashes. A million take 16 MiB, where a `Set` would let the heap grow by 300. */
export class SeenKeys {
  private size = 0;
  private slots = new Float64Array(1024);

  /** Returns whether the key is new. */
  add(key: string): boolean {
    if (!this.insert(hashOf(key))) return false;
    if (++this.size > this.slots.length / 2) {
      const full = this.slots;
      this.slots = new Float64Array(2 * full.length);
      for (const hash of full) if (hash) this.insert(hash);
    }
    return true;
  }

  private insert(hash: number): boolean {
    const { slots } = this;
    let slot = hash & (slots.length - 1);
    while (slots[slot] && slots[slot] !== hash) slot = (slot + 1) % slots.length;
    const isNew = !slots[slot];
    slots[slot] = hash;
    return isNew;
  }
}
