import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { EffectGuesser } from "../analysis/log/effects.js";
import { PROVIDER_NAMES } from "../api/providers.js";
import { readToolList } from "../api/tool-list.js";
import { readDocument, TOO_DEEP } from "../base/document.js";
import { InputError } from "../base/errors.js";
import { readText } from "../base/files.js";
import { quote } from "../base/format.js";
import { type AnyJson, nestsDeeperThan, parseJson } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import { inputsOf, STANDARD_INPUT } from "../logs/inputs.js";
import { readLogFile } from "../logs/log-file.js";
import { checked, type FileOutcome, NoTraffic, type ReadStats, statsOf } from "../logs/outcomes.js";
import type { Transcript } from "../trace/transcript.js";
import type { Draft } from "./draft.js";
import { draftFromBfcl, isBfclCase } from "./from-bfcl.js";
import { callCount, draftFromLog } from "./from-log.js";
import { draftFromTasks, holdsTasks } from "./from-tasks.js";
import { draftFromTools } from "./from-tools.js";
import { TimeSamples } from "./from-traffic.js";

export interface DraftOptions {
  guessEffect: EffectGuesser;
  /** For a log: where the conversation starts. */
  conversation?: string;
  /** For BFCL cases: the file of their answers. */
  answers?: string;
  /** The folder that the draft will be in. */
  folder?: string;
}

export interface Drafts {
  kind: "starter" | "log" | "tools" | "tasks" | "bfcl" | "server";
  drafts: Draft[];
  skipped?: ReadStats["skipped"];
}

interface PlacedValue {
  value: AnyJson;
  place: string;
}

/** The items of a JSON list, or the lines of JSON Lines. A line that is not JSON has no value. */
function entriesIn(file: string): PlacedValue[] {
  const text = readText(file, LIMITS.bodyBytes);
  const whole = parseJson(text);
  const entries =
    whole === undefined
      ? text
          .split("\n")
          .flatMap((line, index) => (line.trim() ? { value: parseJson(line), place: `${file}:${index + 1}` } : []))
      : [whole].flat().map((value, index) => ({ value, place: `${file} entry ${index + 1}` }));
  const deep = entries.find(({ value }) => nestsDeeperThan(value, LIMITS.nesting));
  if (deep) throw new InputError(`${deep.place} ${TOO_DEEP}`);
  return entries;
}

function bfclDrafts(file: string, cases: PlacedValue[], answersFile?: string): Draft[] {
  const answers = answersFile ?? join(dirname(file), "possible_answer", basename(file));
  if (!existsSync(answers))
    throw new InputError(`The answers to the BFCL cases in ${file} are not at ${answers}. Name them with --answers.`);
  const byId = new Map(entriesIn(answers).map(({ value }) => [value?.id, value]));
  return cases.map(({ value, place }) => {
    if (!isBfclCase(value)) throw new InputError(`${place} is not a BFCL case. Fix it, or remove it.`);
    return draftFromBfcl(value, byId.get(value.id), place, answers);
  });
}

/** Makes drafts from a tool list or from BFCL cases, if `path` holds either. */
function listDrafts(path: string, { guessEffect, answers }: DraftOptions): Drafts | undefined {
  const sources = path === STANDARD_INPUT ? [] : inputsOf([path]);
  const drafts: Draft[] = [];
  for (const { name, isNamed } of sources.filter(({ name, isNamed }) => isNamed || /\.jsonl?$/i.test(name))) {
    const entries = entriesIn(name);
    if (entries.some(({ value }) => isBfclCase(value))) drafts.push(...bfclDrafts(name, entries, answers));
    else if (isNamed) {
      const values = /\.ya?ml$/i.test(name) ? [readDocument(name).data].flat() : entries.map(({ value }) => value);
      const tools = [readToolList(values), ...values.map(readToolList)].flat();
      const prompts = values.filter((value) => value?.prompt ?? value?.question).length;
      if (prompts > 1)
        throw new InputError(
          `${name} has ${prompts} tasks, but its first has no "prompt" and "calls". Give each task both, with [] if it needs no call.`,
        );
      if (tools.length) return { kind: "tools", drafts: [draftFromTools(tools, basename(name), guessEffect)] };
    }
  }
  return drafts.length ? { kind: "bfcl", drafts } : undefined;
}

/** Takes the conversation with the most calls, and samples times from all of them. */
async function logDrafts(path: string, { conversation, guessEffect }: DraftOptions): Promise<Drafts> {
  const wanted = conversation?.replace(/^…/, "") ?? "";
  const times = new TimeSamples();
  let best: Transcript | undefined;
  let mostCalls = -1;
  /** The later parts of a long conversation are no place to begin. */
  const cutPlaces = new Set<string>();
  const onTranscript = (transcript: Transcript): void => {
    const { place, tools, isCut } = transcript;
    times.add(transcript);
    const lead = callCount(transcript) - mostCalls || tools.size - (best?.tools.size ?? 0);
    if (lead > 0 && place.endsWith(wanted) && !cutPlaces.has(place))
      [best, mostCalls] = [transcript, callCount(transcript)];
    if (isCut) cutPlaces.add(place);
  };
  const outcomes: FileOutcome[] = [];
  for (const input of inputsOf([path])) outcomes.push(checked(await readLogFile(input, onTranscript)));
  const { skipped } = statsOf(outcomes);
  if (!best) {
    const given = quote(conversation);
    throw new InputError(`--conversation is ${given}, but none starts there. "abreast analyze" lists the places.`);
  }
  if (!best.tools.size && !best.steps.some(({ request }) => request.calls.some((call) => call.outcome !== "error")))
    throw new InputError(`${path} shows no client-side tool, and a scenario needs one. Name a log with tool calls.`);
  return { kind: "log", drafts: [draftFromLog(best, times, guessEffect)], skipped };
}

/** Detects from the content whether `path` holds a log, a list of tools or BFCL cases. */
export async function draftsFrom(path: string, options: DraftOptions): Promise<Drafts> {
  if (holdsTasks(path))
    return { kind: "tasks", drafts: [draftFromTasks(path, options.folder ?? ".", options.guessEffect)] };
  try {
    return await logDrafts(path, options);
  } catch (error) {
    if (!(error instanceof NoTraffic)) throw error;
    const listed = listDrafts(path, options);
    if (listed) return listed;
    throw new InputError(
      `${error.message} --from also takes an ${PROVIDER_NAMES.join(", ")} or MCP tool list, and BFCL cases.`,
    );
  }
}
