import { valuesOf } from "../analysis/log/origins.js";
import { medianOf } from "../analysis/statistics.js";
import { dataIn, isRecord, textOrJson } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import { getOrAdd, present } from "../base/lists.js";
import type { Secrets } from "../base/secrets.js";

import { isGenerated, standInFor, wordsOf } from "../mock/fresh-values.js";

import type { Scenario, ScenarioInput } from "../scenario/schema.js";
import type { ModelRequest, ToolCall } from "../trace/trace.js";
import type { Transcript, TranscriptStep } from "../trace/transcript.js";
import { draftFromTraffic, type ScenarioWriter, TimeSamples } from "./from-traffic.js";
import type { RecordedApp } from "./recorded-app.js";

/** `record` lists each conversation of an app, round by round. */

type Listed = NonNullable<ScenarioInput["conversations"]>[number];
type ListedTurn = NonNullable<Listed["turns"]>[number];

export interface RecordingToWrite extends RecordedApp {
  /** The conversations to list. */
  played: Transcript[];
  secrets: Secrets;
  /** Why the recording ended early. */
  stopped?: string;
  /** The scenario that this one replaces. */
  earlier?: Scenario;
}

/** JSON is easier to read as YAML, but only if that changes nothing in it. */
function asData(text: string): unknown {
  return /\d{16}/.test(text) ? text : (dataIn(text, LIMITS.nesting / 2) ?? text);
}

const msText = (ms: number): string => `${Math.max(0, Math.round(ms))}ms`;
const responseMs = ({ startMs, endMs, pausedMs = 0 }: ModelRequest): number => (endMs ?? 0) - (startMs ?? 0) - pausedMs;

/** The texts that the ids in the calls came from, where the turns do not hold those texts, or not all of them. */
function contextFor(turns: ListedTurn[], texts: string[], system = ""): string[] {
  const calls = turns.flatMap((turn) => turn.calls ?? []);
  const shown = [system, ...turns.map(({ prompt = "" }) => prompt)];
  const results = new Set(calls.map(({ returns }) => textOrJson(returns)));
  const context = new Set<string>();
  for (const { input, raw_input, returns } of calls) {
    for (const id of wordsOf(valuesOf(input ?? raw_input)).filter((word) => word.length > 3 && isGenerated(word))) {
      const source = !shown.some((text) => text.includes(id)) && texts.find((text) => text.includes(id));
      if (source && !results.has(textOrJson(asData(source)))) context.add(source);
    }
    shown.push(textOrJson(returns));
  }
  return [...context];
}

function listedTurns(steps: TranscriptStep[], { finals, tools }: RecordedApp, writer: ScenarioWriter): ListedTurn[] {
  const turns: ListedTurn[] = [];
  let turn: (ListedTurn & Required<Pick<ListedTurn, "response_times">>) | undefined;
  for (const [index, { request, results, messages }] of steps.entries()) {
    const { prompt = "", answer = "", wantsJson } = messages ?? {};
    if (!turn) {
      turn = { prompt: writer.prompt(prompt), calls: undefined, answer: undefined, response_times: [] };
      turns.push(turn);
    }
    // A call to a tool that does not exist was the model's slip, and ran nothing.
    const calls = request.calls.filter(({ indirect, name }) => !indirect && tools.has(name));
    if (!calls.length && (request.calls.length || request.stop === "pause")) continue;
    const round = turn.response_times.push(msText(responseMs(request)));
    for (const call of calls) {
      const { name, input } = call;
      const result = finals.has(call) ? undefined : writer.result(results[request.calls.indexOf(call)]);
      turn.calls ??= [];
      turn.calls.push({
        round,
        tool: writer.nameOf(name),
        ...(isRecord(input) ? { input } : { raw_input: textOrJson(input) }),
        returns: result && asData(result),
        final: finals.has(call) || undefined,
      });
    }
    if (!calls.length) turn.answer = wantsJson ? asData(answer) : answer.trim() || undefined;
    if (!calls.length && steps[index + 1] && request.stop === "truncated") turn.truncated = true;
    if (!calls.length || calls.some((call) => finals.has(call))) turn = undefined;
  }
  return turns;
}

function listConversations(app: RecordingToWrite, writer: ScenarioWriter): Listed[] {
  const nameCounts = new Map<string, number>();
  /** The name of the conversation that made each call. */
  const callers = new Map<ToolCall, string>();
  /** The first conversation with each model, system prompt and list of tools. */
  const firstWith = new Map<string, string>();
  return app.played.map(({ steps, tools, startedBy }, index) => {
    const turns = listedTurns(steps, app, writer);
    const waitsForTools = turns.some(({ calls }) => calls?.some((call) => !call.final));
    const stem = startedBy ? writer.nameOf(startedBy.name) : waitsForTools ? "main" : "side";
    const count = (nameCounts.get(stem) ?? 0) + 1;
    const name = count > 1 ? `${stem} ${count}` : stem;
    nameCounts.set(stem, count);
    for (const call of steps.flatMap(({ request }) => request.calls)) callers.set(call, name);
    if (startedBy) {
      const remark = `The call to ${startedBy.name} in "${callers.get(startedBy)}" starts it.`;
      writer.remarks.push([["conversations", index, "name"], remark]);
    }
    const offered = [...tools.keys()].filter((tool) => app.tools.has(tool));
    const setting = {
      model: steps[0]?.request.model || undefined,
      system: writer.prompt(steps[0]?.system ?? ""),
      tools: offered.length ? offered.map(writer.nameOf) : undefined,
    };
    const like = getOrAdd(firstWith, JSON.stringify(setting), () => name);
    const texts = new Set(steps.flatMap(({ system, messages }) => [system, ...(messages?.sent ?? [])]));
    const context = contextFor(turns, [...texts], setting.system).filter(
      (text) => text.length <= writer.lengths.prompt,
    );
    return {
      name,
      ...(like === name ? setting : { like }),
      context: context.length ? context : undefined,
      ...(turns.length === 1 ? turns[0] : { turns }),
    };
  });
}

/** The YAML of a scenario that plays a recorded app's conversations. */
export function draftFromRecording(app: RecordingToWrite): string {
  const { played, secrets, stopped, earlier } = app;
  const heading = present([
    'Written by "abreast record". It holds text from the traffic: prompts, answers, tool inputs and results.',
    "The credentials that abreast could recognise are left out. Read it before you share or commit it.",
    stopped && "The recording ended early, so the last conversations may be missing or unfinished.",
  ]);
  const tools = [...app.tools.values()].map((definition) => ({
    definition,
    effect: app.effects.get(definition.name) ?? { effect: "write" as const },
  }));
  const times = new TimeSamples();
  for (const transcript of app.transcripts) times.add(transcript);
  const latencyOf = (samples: number[]): string => msText(medianOf(samples));
  // Each credential gets a word of its own. Like any id, the mock replaces that with the value that the app sends.
  const standIns = new Map<string, string>();
  const standIn = (secret: string): string => getOrAdd(standIns, secret, () => standInFor(standIns.size + 1));
  return draftFromTraffic({ heading, transcripts: played, tools, times, latencyOf, secrets, standIn }, (writer) => ({
    recorded: true,
    description: earlier?.description,
    max_concurrency: earlier?.max_concurrency,
    gate: earlier?.gate,
    tools: writer.tools().map((tool) => {
      const { resource, lock, ignore } = earlier?.tools.find(({ name }) => name === tool.name) ?? {};
      return { ...tool, resource, lock, ignore };
    }),
    conversations: listConversations(app, writer),
  }));
}
