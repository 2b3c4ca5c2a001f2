import { valuesOf } from "../analysis/log/origins.js";
import { medianOf } from "../analysis/statistics.js";
import { dataIn, isRecord, textOrJson } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import { getOrAdd, present } from "../base/lists.js";
import type { Secrets } from "../base/secrets.js";
import { isGenerated, standInFor, wordsOf } from "../mock/fresh-values.js";
import { callIdMaker } from "../scenario/answer-key.js";

import { schemaProblem } from "../scenario/inputs.js";
import type { Scenario, ScenarioInput } from "../scenario/schema.js";
import type { ModelRequest, ToolCall } from "../trace/trace.js";
import type { Transcript, TranscriptStep } from "../trace/transcript.js";
import { draftFromTraffic, type ScenarioWriter, TimeSamples } from "./from-traffic.js";
import { needsIn, type RecordedCall } from "./needs.js";
import { isSubAgent, PrivateText } from "./private-text.js";
import type { RecordedApp } from "./recorded-app.js";

/** `record` lists each conversation of an app, with its calls and what each of them waits for. */

type Listed = NonNullable<ScenarioInput["conversations"]>[number];
type ListedTurn = NonNullable<Listed["turns"]>[number];

export interface RecordingToWrite extends RecordedApp {
  /** The conversations to list. */
  played: Transcript[];
  secrets: Secrets;
  /** Why the recording ended early. */
  stopped?: string;
  /** The scenario that this one updates. */
  earlier?: Scenario;
  agent?: ScenarioInput["agent"];
  /** Whether to keep the results whole, and the tools' definitions. */
  keepsText?: boolean;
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
  for (const { input, raw_input, returns, result } of calls) {
    for (const id of wordsOf(valuesOf(input ?? raw_input)).filter((word) => word.length > 3 && isGenerated(word))) {
      const source = !shown.some((text) => text.includes(id)) && texts.find((text) => text.includes(id));
      if (source && !results.has(textOrJson(asData(source)))) context.add(source);
    }
    shown.push(textOrJson(returns ?? result?.values));
  }
  return [...context];
}

/** What is needed to write one recording. It has no `privacy` if it keeps all its text. */
interface Writing {
  app: RecordingToWrite;
  writer: ScenarioWriter;
  privacy: PrivateText | undefined;
}

function promptOf(text: string, { request }: TranscriptStep, { writer, privacy }: Writing): string | undefined {
  return writer.prompt(privacy?.prompt(text, request.startMs ?? 0) ?? text);
}

/** `idOf` gives a call the id that the scenario's loader will. */
function listedCalls(
  calls: RecordedCall[],
  told: string[],
  idOf: (tool: string) => string,
  writing: Writing,
): ListedTurn["calls"] {
  const { app, writer, privacy } = writing;
  const [ids, needs] = [calls.map(({ call }) => idOf(writer.nameOf(call.name))), needsIn(calls, told, app)];
  return calls.map(({ call, step, result: text }, index) => {
    const { name, input } = call;
    const after = needs[index]?.map((need) => ids[need] as string) ?? [];
    const result = app.finals.has(call) ? undefined : text;
    const whole = privacy ? undefined : writer.result(result);
    return {
      tool: writer.nameOf(name),
      ...(isRecord(input)
        ? { input: Object.keys(input).length ? input : undefined }
        : { raw_input: textOrJson(input) }),
      after: after.length ? after : undefined,
      returns: whole && asData(whole),
      result: result === undefined ? undefined : privacy?.result(call, result, step.request.endMs ?? 0),
      final: app.finals.has(call) || undefined,
    };
  });
}

function answerOf({ request, messages }: TranscriptStep, isResult: boolean, privacy: Writing["privacy"]): unknown {
  const { answer = "", wantsJson } = messages ?? {};
  const [whole, atMs] = [wantsJson ? asData(answer) : answer.trim() || undefined, request.startMs ?? 0];
  if (!privacy || whole === undefined) return whole;
  return isResult && !wantsJson && !dataIn(answer) ? privacy.subAgentAnswer(answer, atMs) : privacy.answer(whole, atMs);
}

function listedTurns(transcript: Transcript, writing: Writing): ListedTurn[] {
  const { steps } = transcript;
  const { finals, tools } = writing.app;
  const turns: (ListedTurn & { response_times: string[] })[] = [];
  const idOf = callIdMaker();
  const told = new Set<string>();
  let [turn, calls]: [(typeof turns)[number] | undefined, RecordedCall[]] = [undefined, []];
  for (const [index, step] of steps.entries()) {
    const { request, results, messages, system, userText } = step;
    const next = steps[index + 1];
    if (!turn) {
      turn = {
        prompt: promptOf(messages?.prompt ?? "", step, writing),
        calls: undefined,
        answer: undefined,
        response_times: [],
      };
      turns.push(turn);
      told.add(userText);
    }
    told.add(system);
    // A call to a tool that does not exist was the model's slip, and ran nothing.
    const asked = request.calls.filter(({ indirect, name }) => !indirect && tools.has(name));
    const isSlip = !asked.length && (request.calls.length > 0 || request.stop === "pause");
    if (!isSlip) turn.response_times.push(msText(responseMs(request)));
    calls.push(...asked.map((call) => ({ call, step, next, result: results[request.calls.indexOf(call)] })));
    if (!asked.length && !isSlip) {
      turn.answer = answerOf(step, isSubAgent(transcript), writing.privacy);
      if (next && request.stop === "truncated") turn.truncated = true;
    }
    if (next && (isSlip || (asked.length && !asked.some((call) => finals.has(call))))) continue;
    if (calls.length) turn.calls = listedCalls(calls, [...told], idOf, writing);
    for (const { result = "" } of calls) told.add(result);
    [turn, calls] = [undefined, []];
  }
  return turns;
}

function listConversations(writing: Writing): Listed[] {
  const { app, writer, privacy } = writing;
  const nameCounts = new Map<string, number>();
  /** The name of the conversation that made each call. */
  const callers = new Map<ToolCall, string>();
  /** The first conversation with each model, system prompt and list of tools. */
  const firstWith = new Map<string, string>();
  return app.played.map((transcript, index) => {
    const { steps, tools, startedBy } = transcript;
    const turns = listedTurns(transcript, writing);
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
    const called = new Set(steps.flatMap(({ request }) => request.calls.map((call) => call.name)));
    const setting = {
      model: steps[0]?.request.model || undefined,
      system: steps[0] && promptOf(steps[0].system, steps[0], writing),
      tools: offered.some((tool) => !called.has(tool)) ? offered.map(writer.nameOf) : undefined,
    };
    const like = getOrAdd(firstWith, JSON.stringify(setting), () => name);
    const texts = new Set(steps.flatMap(({ system, messages }) => [system, ...(messages?.sent ?? [])]));
    for (const result of privacy ? steps.flatMap(({ results }) => results) : []) texts.delete(result ?? "");
    const context = contextFor(turns, [...texts], setting.system)
      .filter((text) => text.length <= writer.lengths.prompt)
      .map((text) => privacy?.prompt(text, Number.POSITIVE_INFINITY) ?? text);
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
  const { played, secrets, stopped, agent, keepsText } = app;
  const heading = present([
    `Written by "abreast record". It holds prompts, answers and tool inputs${keepsText ? " and results" : ""}, so read it before you share it.`,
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
  const privacy = keepsText ? undefined : new PrivateText(app.transcripts);
  /** A gate tells a changed schema from one that the recorded model did not keep to either. */
  const needsSchema = (name: string): boolean =>
    Boolean(app.uses.get(name)?.some(({ call }) => schemaProblem(call.input, app.tools.get(name)?.input_schema)));
  const traffic = { heading, transcripts: played, tools, times, latencyOf, secrets, standIn, isCompact: true };
  return draftFromTraffic(traffic, (writer) => ({
    recorded: true,
    agent,
    tools: writer.tools().map((tool, index) => {
      if (keepsText) return tool;
      const { name = "" } = tools[index]?.definition ?? {};
      const { description: _, input_schema, latency, ...rest } = tool;
      return {
        ...rest,
        latency: times.waits.has(name) ? latency : undefined,
        input_schema: needsSchema(name) ? input_schema : undefined,
      };
    }),
    conversations: listConversations({ app, writer, privacy }),
  }));
}
