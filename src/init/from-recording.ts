import { valuesOf } from "../analysis/log/origins.js";
import { medianOf } from "../analysis/statistics.js";
import { clip } from "../base/format.js";
import { isRecord, nestsDeeperThan, parseJson, textOrJson } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import { getOrAdd, present } from "../base/lists.js";
import type { Secrets } from "../base/secrets.js";
import { isGenerated, standInFor, wordsOf } from "../mock/fresh-values.js";
import type { ToolEffect } from "../scenario/effects.js";
import type { Scenario, ScenarioInput } from "../scenario/schema.js";
import type { ModelRequest, ToolCall } from "../trace/trace.js";
import { ASSUMED_LATENCY, commented, inputSchemaOf, nameMaker, type Remark } from "./draft.js";
import { usesByTool } from "./recorded-tools.js";
import { stepsIn, type Transcript, type TranscriptConversation, type TranscriptStep } from "./transcript.js";

type Listed = NonNullable<ScenarioInput["conversations"]>[number];
type Turn = NonNullable<Listed["turns"]>[number];

export interface RecordedApp {
  transcript: Transcript;
  /** The conversations to list. */
  conversations: TranscriptConversation[];
  finals: Set<ToolCall>;
  effects: Map<string, ToolEffect>;
  secrets: Secrets;
  /** Why the recording ended early. */
  stopped?: string;
  /** The scenario that this one replaces. */
  earlier?: Scenario;
}

/** The longest prompt and result, in characters. If the file would be too large, the next row is tried. */
const LENGTHS = [
  { prompt: 100_000, result: 2_000 },
  { prompt: 2_000, result: 300 },
  { prompt: 300, result: 0 },
];
type Lengths = (typeof LENGTHS)[number];

/** JSON is easier to read as YAML, but only if that changes nothing in it. */
function dataIn(text: string): unknown {
  const data = /^\s*[[{]/.test(text) ? parseJson(text) : undefined;
  return data && !nestsDeeperThan(data, LIMITS.nesting / 2) && !/\d{16}/.test(text) ? data : text;
}

const duration = (ms: number): string => `${Math.max(0, Math.round(ms))}ms`;
const responseMs = ({ startMs, endMs, pausedMs = 0 }: ModelRequest): number => (endMs ?? 0) - (startMs ?? 0) - pausedMs;

/** The texts that the ids in the calls came from, where the turns do not hold those texts, or not all of them. */
function contextFor(turns: Turn[], texts: string[], system = ""): string[] {
  const calls = turns.flatMap((turn) => turn.calls ?? []);
  const shown = [system, ...turns.map(({ prompt = "" }) => prompt)];
  const results = new Set(calls.map(({ returns }) => textOrJson(returns)));
  const context = new Set<string>();
  for (const { input, raw_input, returns } of calls) {
    for (const id of wordsOf(valuesOf(input ?? raw_input)).filter((word) => word.length > 3 && isGenerated(word))) {
      const source = !shown.some((text) => text.includes(id)) && texts.find((text) => text.includes(id));
      if (source && !results.has(textOrJson(dataIn(source)))) context.add(source);
    }
    shown.push(textOrJson(returns));
  }
  return [...context];
}

class ScenarioDraft {
  readonly remarks: Remark[] = [];
  private readonly nameOf = nameMaker();
  private readonly names = new Map<unknown, string>();
  private readonly nameCounts = new Map<string, number>();
  /** The first conversation with each model, system prompt and list of tools. */
  private readonly firstWith = new Map<string, string>();

  constructor(
    private readonly app: RecordedApp,
    private readonly lengths: Lengths,
    /** It is applied before a text is cut, because half of a credential would not be recognised. */
    private readonly redact: (text: string) => string,
  ) {}

  tools(): ScenarioInput["tools"] {
    const { transcript, effects, earlier } = this.app;
    const uses = usesByTool(transcript);
    return [...transcript.tools.values()].map(({ name, description, input_schema }, index) => {
      const { effect = "write", unsure, why } = effects.get(name) ?? {};
      const waits = (uses.get(name) ?? []).flatMap(({ step: { request } }) => {
        const ms = (request.answeredMs ?? Number.NaN) - (request.endMs ?? Number.NaN);
        return ms >= 0 ? { ms, isAlone: request.calls.length === 1 } : [];
      });
      const alone = waits.filter(({ isAlone }) => isAlone);
      const samples = (alone.length ? alone : waits).map(({ ms }) => ms);
      const advice = unsure ? ' If it does, change this to "read". Either way, then remove "unsure".' : "";
      if (why) this.remarks.push([["tools", index, "effect"], `A guess, because ${why}.${advice}`]);
      if (!alone.length) {
        const origin = waits.length ? "At most: this is the wait for it and other calls together." : "A placeholder.";
        this.remarks.push([["tools", index, "latency"], origin]);
      }
      return {
        name: this.nameOf(name),
        description: typeof description === "string" ? this.shortened(description) : undefined,
        effect,
        unsure,
        resource: earlier?.tools.find((tool) => tool.name === this.nameOf(name))?.resource,
        latency: samples.length ? duration(medianOf(samples)) : ASSUMED_LATENCY,
        input_schema: inputSchemaOf(input_schema),
      };
    });
  }

  conversation(conversation: TranscriptConversation, index: number): Listed {
    const { recorded, system, tools, first } = conversation;
    const turns = this.turns(stepsIn(conversation));
    const waitsForTools = turns.some(({ calls }) => calls?.some((call) => !call.final));
    const parent = recorded.startedBy;
    const stem = parent ? this.nameOf(parent.call.name) : waitsForTools ? "main" : "side";
    const count = (this.nameCounts.get(stem) ?? 0) + 1;
    const name = count > 1 ? `${stem} ${count}` : stem;
    this.nameCounts.set(stem, count);
    this.names.set(recorded, name);
    if (parent) {
      const where = this.names.get(parent.recorded.conversation);
      this.remarks.push([["conversations", index, "name"], `The call to ${parent.call.name} in "${where}" starts it.`]);
    }
    const setting = {
      model: first?.request.model || undefined,
      system: this.shortened(system),
      tools: tools.size ? [...tools].map(this.nameOf) : undefined,
    };
    const like = getOrAdd(this.firstWith, JSON.stringify(setting), () => name);
    const context = contextFor(turns, [...conversation.texts], setting.system).filter(
      (text) => text.length <= this.lengths.prompt,
    );
    return {
      name,
      ...(like === name ? setting : { like }),
      context: context.length ? context : undefined,
      ...(turns.length === 1 ? turns[0] : { turns }),
    };
  }

  /** Keeps both ends, because the part of a prompt that varies may be at either. */
  private shortened(text: string): string | undefined {
    const [trimmed, length] = [text.trim(), this.lengths.prompt];
    if (trimmed.length <= length) return trimmed || undefined;
    const clean = this.redact(trimmed);
    return `${clip(clean, length / 2)} ${clean.slice(-length / 2).replace(/^[\udc00-\udfff]/, "")}`;
  }

  private turns(steps: TranscriptStep[]): Turn[] {
    const { finals, transcript } = this.app;
    const turns: Turn[] = [];
    let turn: (Turn & Required<Pick<Turn, "response_times">>) | undefined;
    for (const { request, userText, text, wantsJson, next } of steps) {
      if (!turn) {
        const prompt = this.shortened(userText);
        turn = { prompt, calls: undefined, answer: undefined, response_times: [] };
        turns.push(turn);
      }
      // A call to a tool that does not exist was the model's slip, and ran nothing.
      const calls = request.calls.filter(({ indirect, name }) => !indirect && transcript.tools.has(name));
      if (!calls.length && (request.calls.length || request.stop === "pause")) continue;
      const round = turn.response_times.push(duration(responseMs(request)));
      if (calls.length) turn.calls = [...(turn.calls ?? []), ...calls.map((call) => this.call(call, round))];
      else turn.answer = wantsJson ? dataIn(text) : text.trim() || undefined;
      if (!calls.length && next && request.stop === "truncated") turn.truncated = true;
      if (!calls.length || calls.some((call) => finals.has(call))) turn = undefined;
    }
    return turns;
  }

  private call(call: ToolCall, round: number): NonNullable<Turn["calls"]>[number] {
    const { name, input } = call;
    const isFinal = this.app.finals.has(call);
    const result = isFinal || !this.lengths.result ? undefined : this.app.transcript.results.get(call);
    return {
      round,
      tool: this.nameOf(name),
      ...(isRecord(input) ? { input } : { raw_input: textOrJson(input) }),
      returns: result ? dataIn(clip(this.redact(result), this.lengths.result)) : undefined,
      final: isFinal || undefined,
    };
  }
}

/** The YAML of a scenario that plays a recorded app's conversations. */
export function draftFromRecording(app: RecordedApp): string {
  const { conversations, secrets, stopped, earlier } = app;
  const steps = conversations.flatMap(stepsIn);
  for (const text of [
    ...conversations.flatMap(({ texts }) => [...texts]),
    ...steps.flatMap(({ text, request }) => [text, ...request.calls.map(({ input }) => textOrJson(input))]),
  ])
    secrets.learnIn(text);
  // Each credential gets a word of its own. Like any id, the mock replaces that with the value that the app sends.
  const standIns = new Map<string, string>();
  const standIn = (secret: string): string => getOrAdd(standIns, secret, () => standInFor(standIns.size + 1));
  const redact = (text: string): string => secrets.redact(text, standIn);
  const heading = present([
    'Written by "abreast record". It holds text from the traffic: prompts, answers, tool inputs and results.',
    "The credentials that abreast could recognise are left out. Read it before you share or commit it.",
    stopped && "The recording ended early, so the last conversations may be missing or unfinished.",
  ]);
  let yaml = "";
  for (const lengths of LENGTHS) {
    const draft = new ScenarioDraft(app, lengths, redact);
    const scenario: ScenarioInput = {
      recorded: true,
      description: earlier?.description,
      max_concurrency: earlier?.max_concurrency,
      gate: earlier?.gate,
      tools: draft.tools(),
      conversations: conversations.map((each, index) => draft.conversation(each, index)),
    };
    yaml = commented(heading, secrets.redactAll(scenario, standIn), draft.remarks);
    if (Buffer.byteLength(yaml) < 0.99 * LIMITS.scenarioBytes) break;
  }
  return yaml;
}
