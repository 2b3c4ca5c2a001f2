import { valuesOf } from "../analysis/log/origins.js";
import { dataIn, isRecord } from "../base/json.js";
import { shapeOf } from "../measure/results/recorded.js";
import { isGenerated, MIN_VALUE_LENGTH, wordsOf } from "../mock/fresh-values.js";
import { placedValues, resultDigest } from "../mock/result-fields.js";
import type { RecordedResult } from "../scenario/schema.js";
import { hasFailed, type ToolCall } from "../trace/trace.js";
import type { Transcript, TranscriptStep } from "../trace/transcript.js";

/** Keeps what tools returned out of a recording, apart from the values that later calls use. */

const ANY_WORD = /[\p{L}\p{N}][\p{L}\p{N}_./:@~+-]*(?<![.:-])/gu;
const LEFT_OUT = "…";
const DATE = /^\d{4}-\d\d-\d\d/;
/** A shorter result could be in a prompt by chance. */
const MIN_QUOTED_LENGTH = 20;
const MAX_QUOTED_RESULTS = 200;

const wordsIn = (text: string): string[] => text.replace(/\\[nrt]/g, " ").match(ANY_WORD) ?? [];
const looksPersonal = (word: string): boolean => word.length >= MIN_VALUE_LENGTH && /[\d@]/.test(word);

/** A call may use only the date of a time, or the folder of a path. */
const partsOf = (word: string): string[] => [word, DATE.exec(word)?.[0] ?? word, word.replace(/(?<=.{4})\/[^/]*$/, "")];

/** A side request that a tool makes has no calls, and its answer may be what the tool acts on. */
export const isSubAgent = ({ startedBy, steps }: Transcript): boolean =>
  Boolean(startedBy) && steps.some(({ request }) => request.calls.length);

export class PrivateText {
  /** When each part of a value was last in a call's input. */
  private readonly usedAt = new Map<string, number>();
  /** For each word that first came from a result, when that was. */
  private readonly returnedAt = new Map<string, number>();
  private readonly results: { text: string; atMs: number }[] = [];
  /** For each call that started a conversation, that conversation's last step. */
  private readonly subAnswers: Map<ToolCall | undefined, TranscriptStep | undefined>;

  constructor(transcripts: Transcript[]) {
    this.subAnswers = new Map(transcripts.filter(isSubAgent).map(({ startedBy, steps }) => [startedBy, steps.at(-1)]));
    const texts = transcripts.flatMap(({ steps }) =>
      steps.flatMap(({ request, system, userText, results }, index) => {
        const [startMs, endMs] = [request.startMs ?? 0, request.endMs ?? 0];
        const inputs = valuesOf(request.calls.map(({ input }) => input));
        for (const part of wordsOf(inputs).flatMap(partsOf))
          this.usedAt.set(part, Math.max(endMs, this.usedAt.get(part) ?? 0));
        return [
          { text: `${system === steps[index - 1]?.system ? "" : system} ${userText}`, atMs: startMs, isResult: false },
          { text: inputs, atMs: endMs, isResult: false },
          ...results.map((text = "") => ({ text, atMs: request.answeredMs ?? endMs, isResult: true })),
        ];
      }),
    );
    const known = new Set<string>();
    for (const { text, atMs, isResult } of texts.sort((a, b) => a.atMs - b.atMs || +b.isResult - +a.isResult)) {
      for (const word of wordsIn(text)) {
        if (isResult && !known.has(word)) this.returnedAt.set(word, atMs);
        known.add(word);
      }
      if (isResult && text.length >= MIN_QUOTED_LENGTH) this.results.push({ text, atMs });
    }
  }

  result(call: ToolCall, whole: string, sinceMs: number): RecordedResult {
    // In a gate, the call will return what is left of its sub-agent's answer.
    const last = this.subAnswers.get(call);
    const answer = last?.messages?.answer?.trim();
    const left = answer && !dataIn(answer) && this.subAgentAnswer(answer, last?.request.startMs ?? 0);
    const text = left ? whole.replaceAll(answer, left).replaceAll(JSON.stringify(answer).slice(1, -1), left) : whole;
    const values = new Map<string, string>();
    for (const [place, value] of placedValues(text)) {
      const isUsed = partsOf(value).some((part) => (this.usedAt.get(part) ?? -1) > sinceMs);
      if (isUsed && this.isReturned(value) && !values.has(value)) values.set(value, place);
    }
    return {
      shape: shapeOf(text, hasFailed(call)),
      digest: last ? undefined : resultDigest(text),
      values: values.size ? Object.fromEntries([...values].map(([value, place]) => [place, value])) : undefined,
    };
  }

  /** A prompt keeps its ordinary words, by which the mock finds its conversation. */
  prompt(text: string, atMs: number): string {
    const earlier = this.results.filter((result) => result.atMs <= atMs).slice(-MAX_QUOTED_RESULTS);
    const unquoted = earlier.reduce((rest, result) => rest.replaceAll(result.text, LEFT_OUT), text);
    return this.without(unquoted, atMs, looksPersonal);
  }

  /** The app may test an answer, so it keeps the words that are the model's own. Data must still fit its schema. */
  answer(answer: unknown, atMs: number, isData = typeof answer !== "string"): unknown {
    if (typeof answer === "number")
      return String(answer).length > 5 && this.prompt(`${answer}`, atMs) === LEFT_OUT ? 0 : answer;
    if (Array.isArray(answer)) return answer.map((item) => this.answer(item, atMs, true));
    if (isRecord(answer))
      return Object.fromEntries(Object.entries(answer).map(([key, value]) => [key, this.answer(value, atMs, true)]));
    if (typeof answer !== "string" || (isData && (DATE.test(answer) || /^[a-z_]*$/i.test(answer)))) return answer;
    return this.without(answer, atMs, (word) => !/^[a-z]{1,3}$/.test(word));
  }

  /** A sub-agent's answer is a tool's result, so only the values that later calls use are left of it. */
  subAgentAnswer(text: string, sinceMs: number): string {
    const used = wordsOf(text).filter(
      (word) => isGenerated(word) && word.length >= MIN_VALUE_LENGTH && (this.usedAt.get(word) ?? -1) > sinceMs,
    );
    return ["Done.", ...new Set(used)].join(" ");
  }

  private isReturned(value: string): boolean {
    return value.length >= MIN_VALUE_LENGTH && wordsIn(value).some((word) => this.returnedAt.has(word));
  }

  private without(text: string, atMs: number, isPrivate: (word: string) => boolean): string {
    const isLeftOut = (word: string): boolean =>
      (this.returnedAt.get(word) ?? Number.POSITIVE_INFINITY) <= atMs && !this.usedAt.has(word) && isPrivate(word);
    return text.replace(ANY_WORD, (word) => (isLeftOut(word) ? LEFT_OUT : word)).replace(/…(\s+…)+/g, LEFT_OUT);
  }
}
