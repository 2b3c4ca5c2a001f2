import { DEFAULT_MODEL } from "../api/models.js";
import {
  foldKey,
  invalidDocument,
  type Path,
  type Problem,
  parseWith,
  type SourceDocument,
  TOO_DEEP,
} from "../base/document.js";
import { quote, suggest } from "../base/format.js";
import { isRecord } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import { chainDepths, completeCalls, completeConversations, turnsOf } from "./answer-key.js";
import { guessEffect } from "./effects.js";
import { matcherProblems, patternProblem } from "./inputs.js";
import {
  type ExpectedCall,
  type ListedConversation,
  type ParsedScenario,
  type Scenario,
  type ScenarioInput,
  scenarioSchema,
  type Tool,
  type UserTurn,
  type Variant,
} from "./schema.js";
import { gatheringChoice } from "./tool-names.js";

/** The values of these keys are the user's own data, and are left exactly as written. */
const OWN_DATA = new Set(["input", "input_schema", "returns", "shape", "values", "extra", "run", "mcp"]);
/** Under these keys, `answer` is a setting. Anywhere else it is the user's own data. */
const HOLD_OTHER_ANSWERS = new Set<unknown>(["mock", "tool_choice"]);

/** Converts scenario keys to lower case and empty values to `undefined`, so that the schema sees only one spelling. */
export function tidy(document: SourceDocument): SourceDocument {
  const fail = (path: Path, text: string): never => {
    throw invalidDocument(document, [{ path, text }]);
  };

  // Aliases and modules can repeat one value many times, so a small file can still hold a huge scenario.
  let [values, characters] = [0, 0];
  const measure = (value: unknown, path: Path): void => {
    if (++values > LIMITS.scenarioValues) fail([], `is over the limit of ${LIMITS.scenarioValues} values. Split it.`);
    if (typeof value === "string") characters += value.length;
    characters += String(path.at(-1) ?? "").length;
    if (characters > LIMITS.scenarioCharacters)
      fail([], `is over the limit of ${LIMITS.scenarioCharacters} characters with its aliases expanded. Shorten it.`);
    if (typeof value === "bigint") fail(path, "is a BigInt, which JSON cannot hold. Give a number or text.");
    if (typeof value !== "object" || value === null) return;
    if (path.length >= LIMITS.nesting) fail(path.slice(0, 3), TOO_DEEP);
    for (const [key, child] of Object.entries(value)) measure(child, [...path, Array.isArray(value) ? +key : key]);
  };

  const fold = (value: unknown, path: Path): unknown => {
    if (Array.isArray(value)) return value.map((item, index) => fold(item, [...path, index]));
    if (!isRecord(value)) return value;
    const holdsNames = path.length === 1 && path[0] === "variants";
    const entries = new Map<string, unknown>();
    for (const [written, child] of Object.entries(value)) {
      const key = holdsNames ? written.trim() : foldKey(written);
      if (entries.has(key)) fail([...path, written], `repeats "${key}" in another spelling. Remove one.`);
      if (holdsNames) entries.set(key, fold(child ?? {}, [...path, key]));
      else if (child === null && key === "system") entries.set(key, "");
      else if (key === "answer" && child !== null && !HOLD_OTHER_ANSWERS.has(path.at(-1))) entries.set(key, child);
      // Servers are read before the schema applies, so it does not know their key.
      else if (key === "mcp" && !path.length && !child) continue;
      // An empty key is kept, so that the schema refuses one that it does not know.
      else if (child === null && key !== "returns") entries.set(key, undefined);
      else if (key === "tools" && path[0] === "variants") entries.set(key, child);
      else entries.set(key, OWN_DATA.has(key) ? child : fold(child, [...path, key]));
    }
    return Object.fromEntries(entries);
  };

  if (document.data === null || document.data === undefined) {
    fail([], 'is empty. A scenario needs "prompt" and "tools". Run "abreast init" to get an example.');
  }
  measure(document.data, []);
  return { ...document, data: fold(document.data, []) };
}

/** For a conversation whose prompt is not known. */
export const FALLBACK_PROMPT = "Use your tools to do the task.";

/** Parses a scenario, and then checks that its parts agree with each other, which its schema cannot do. */
export function checkScenario(
  document: SourceDocument,
  defaultName: string,
  onNote?: (note: string) => void,
): Scenario {
  const tidied = tidy(document);
  const { $schema: _, ...parsed } = parseWith(scenarioSchema, tidied);
  const task = taskOf(parsed);
  const scenario: Scenario = {
    ...parsed,
    tools: withGuessedEffects(parsed.tools, tidied, onNote),
    name: parsed.name ?? defaultName,
    model: parsed.model ?? task.model ?? DEFAULT_MODEL,
    prompt: parsed.prompt ?? (task.prompt || FALLBACK_PROMPT),
    calls: completeCalls([parsed.calls ?? task.calls ?? []]).flat(),
  };
  if (task.system && !parsed.prompt && !parsed.system_file) scenario.system ??= task.system;
  const problems = [
    ...toolProblems(scenario),
    ...conversationProblems(scenario),
    ...(parsed.calls ? callProblems(scenario, [scenario.calls], () => []) : []),
    ...settingsOf(scenario).flatMap(([path, settings]) => [...settingProblems(scenario, settings, path)]),
  ];
  if (!parsed.prompt && !parsed.conversations)
    problems.unshift({ path: ["prompt"], text: "is missing. Give the user's message." });
  if (problems.length) throw invalidDocument(document, problems);
  return scenario;
}

/** Refuses a `$` key that is not a matcher. A stored run is not checked for this, since its trials are over. */
export function checkMatchers(
  { recorded, tools, calls, conversations = [] }: Scenario,
  document: SourceDocument,
): void {
  if (recorded) return;
  const listed = conversations.flatMap((conversation, index) =>
    turnsOf(conversation).map(({ calls = [] }, turn) => ({
      calls,
      at: ["conversations", index, ...(conversation.turns ? ["turns", turn] : [])],
    })),
  );
  const schemas = new Map(tools.map((tool) => [tool.name, tool.input_schema]));
  // The scenario's own calls may be a copy of a conversation's, so those are looked at first.
  for (const turn of [...listed, { calls, at: [] }]) {
    const problems = turn.calls.flatMap(({ tool, input }, index) => [
      ...matcherProblems(input, schemas.get(tool), [...turn.at, "calls", index, "input"]),
    ]);
    if (problems.length) throw invalidDocument(document, problems);
  }
}

type Settings = Omit<Variant, "tools">;

/** The scenario's own settings and then each variant's, with their paths in the file. */
export function settingsOf(scenario: Scenario): [Path, Settings][] {
  const variants = Object.entries(scenario.variants ?? {});
  return [[[], scenario], ...variants.map(([name, variant]): [Path, Settings] => [["variants", name], variant])];
}

/** The built-in loop plays one conversation of one turn. By default, that is the first turn with the most calls. */
function taskOf({ conversations, tools }: ParsedScenario): UserTurn & Pick<ListedConversation, "model" | "system"> {
  if (!conversations) return { calls: tools.map(({ name }) => ({ tool: name, input: {}, after: [] })) };
  const firstTurns = completeConversations(conversations).map((each) => ({ ...each, ...turnsOf(each)[0] }));
  return firstTurns.reduce((best, each) => ((each.calls?.length ?? 0) > (best.calls?.length ?? 0) ? each : best));
}

function* repeats<Key extends string>(
  entries: Record<Key, string>[],
  key: Key,
  pathOf: (index: number) => Path,
): Generator<Problem> {
  const seen = new Set<string>();
  for (const [index, { [key]: name }] of entries.entries()) {
    const path = [...pathOf(index), key];
    if (seen.has(name)) yield { path, text: `is ${quote(name)}, which is already used. Rename one.` };
    seen.add(name);
  }
}

function undeclared(path: Path, name: string, known: Iterable<string>, label: string): Problem {
  return { path, text: `is ${quote(name)}, which is not declared. ${suggest(name, [...known], label)}` };
}

function* toolProblems({ tools, recorded }: Scenario): Generator<Problem> {
  yield* repeats(tools, "name", (index) => ["tools", index]);
  for (const [index, tool] of tools.entries()) {
    if (!tool.run && tool.latency === undefined && !recorded) {
      yield { path: ["tools", index, "latency"], text: "is missing. Give a duration such as 1.5s." };
    }
    if (tool.server !== undefined && !tool.run)
      yield {
        path: ["tools", index, "server"],
        text: 'is filled in by abreast. Remove it, and list servers under "mcp".',
      };
    for (const key of tool.run ? (["latency", "returns"] as const) : []) {
      if (tool[key] === undefined) continue;
      yield { path: ["tools", index, key], text: `is ${quote(tool[key])}, but "run" replaces it. Remove one.` };
    }
  }
}

/** A write that is treated as a read would race, and the report would show the race as a speed-up. */
function withGuessedEffects(tools: Tool[], document: SourceDocument, onNote?: (note: string) => void): Tool[] {
  const written = (document.data as ScenarioInput).tools;
  return tools.map((tool, index) => {
    if (written[index]?.effect !== undefined || guessEffect(tool.name)?.effect !== "write") return tool;
    onNote?.(
      `${document.locate(["tools", index])}: ${tool.name} has no effect and its name may mean a change, so it counts as an unsure write. Add "effect: write", or "effect: read" if it changes nothing.`,
    );
    return { ...tool, effect: "write", unsure: true };
  });
}

/** `pathOf` gives the place of a user turn in the file. */
function* callProblems(
  { tools, recorded }: Scenario,
  turns: ExpectedCall[][],
  pathOf: (turn: number) => Path,
): Generator<Problem> {
  const schemas = new Map(tools.map((tool) => [tool.name, tool.input_schema]));
  const calls = turns.flat();
  const ids = new Set(calls.map((call) => call.id));
  const places = turns.flatMap((inTurn, turn) => inTurn.map((_, index) => [...pathOf(turn), "calls", index]));
  const problems = schemas.size === tools.length ? [...repeats(calls, "id", (index) => places[index] ?? [])] : [];
  for (const [index, call] of calls.entries()) {
    const at = places[index] ?? [];
    if (!schemas.has(call.tool))
      problems.push(undeclared([...at, "tool"], call.tool, schemas.keys(), "Declared tools"));
    for (const [place, id] of call.after.entries()) {
      if (!ids.has(id)) problems.push(undeclared([...at, "after", place], id, ids, "Call ids"));
    }
    // A recorded input is what a real model sent, right or wrong.
    const problem = !call.may_fail && !recorded && patternProblem(call.input, schemas.get(call.tool), [...at, "input"]);
    if (problem) problems.push(problem);
  }
  yield* problems.length ? problems : cycleProblems(calls, places);
}

const TURN_KEYS = ["prompt", "calls", "answer", "truncated", "response_times"] as const;

function* conversationProblems(scenario: Scenario): Generator<Problem> {
  const conversations = completeConversations(scenario.conversations);
  const declared = new Set(scenario.tools.map(({ name }) => name));
  const earlier = new Set<string>();
  yield* repeats(conversations, "name", (index) => ["conversations", index]);
  for (const [index, conversation] of conversations.entries()) {
    const at = ["conversations", index];
    if (conversation.like !== undefined && !earlier.has(conversation.like))
      yield undeclared([...at, "like"], conversation.like, earlier, "Earlier conversations");
    earlier.add(conversation.name);
    for (const key of conversation.turns ? TURN_KEYS : []) {
      if (conversation[key] !== undefined)
        yield { path: [...at, key], text: 'cannot be used beside "turns". Move it into a turn.' };
    }
    for (const [place, name] of conversation.tools?.entries() ?? []) {
      if (!declared.has(name)) yield undeclared([...at, "tools", place], name, declared, "Declared tools");
    }
    const turns = completeCalls(turnsOf(conversation).map(({ calls = [] }) => calls));
    yield* callProblems(scenario, turns, (turn) => (conversation.turns ? [...at, "turns", turn] : at));
  }
}

function* settingProblems({ tools, calls }: Scenario, settings: Settings, at: Path): Generator<Problem> {
  if (settings.system !== undefined && settings.system_file !== undefined) {
    yield { path: [...at, "system_file"], text: 'cannot be used together with "system". Remove one.' };
  }
  const choice = gatheringChoice(settings.tool_choice);
  if (typeof choice === "string") return;
  const path = [...at, "tool_choice"];
  const names = tools.map((tool) => tool.name);
  const other = calls.find((call) => call.tool !== choice.tool);
  if (!names.includes(choice.tool)) yield undeclared([...path, "tool"], choice.tool, names, "Declared tools");
  else if (other) {
    const why = `until every expected call is made, so ${other.tool} could never be called`;
    yield { path, text: `forces ${choice.tool} ${why}. Use "any", or list only ${choice.tool} under "calls".` };
  }
}

function cycleProblems(calls: ExpectedCall[], places: Path[]): Problem[] {
  const depths = chainDepths(calls);
  const stuck = new Map(calls.filter((call) => !depths.has(call.id)).map((call) => [call.id, call]));
  const walked: string[] = [];
  let [id] = stuck.keys();
  while (id !== undefined && !walked.includes(id)) {
    walked.push(id);
    id = stuck.get(id)?.after.find((next) => stuck.has(next));
  }
  if (id === undefined) return [];
  const cycle = [...walked.slice(walked.indexOf(id)), id].join(" → ");
  const index = calls.findIndex((call) => call.id === id);
  return [{ path: [...(places[index] ?? []), "after"], text: `makes a cycle: ${cycle}. Remove one of these links.` }];
}
