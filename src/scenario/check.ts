import { DEFAULT_MODEL } from "../api/models.js";
import { invalidDocument, type Path, type Problem, parseWith, type SourceDocument } from "../base/document.js";
import { quote, suggest } from "../base/format.js";
import { effectFromName } from "./effects.js";
import { patternProblem } from "./inputs.js";
import {
  type ExpectedCall,
  type ParsedScenario,
  type Scenario,
  type ScenarioInput,
  scenarioSchema,
  type Variant,
} from "./schema.js";
import { tidy } from "./tidy.js";
import { gatheringChoice } from "./tool-choice.js";

/** Parses a scenario, and then checks that its parts agree with each other, which its schema cannot do. */
export function checkScenario(document: SourceDocument, defaultName: string): Scenario {
  const tidied = tidy(document);
  const { $schema: _, ...parsed } = parseWith(scenarioSchema, tidied);
  const scenario: Scenario = {
    ...parsed,
    name: parsed.name ?? defaultName,
    model: parsed.model ?? DEFAULT_MODEL,
    calls: nameCalls(parsed),
  };
  const problems = [
    ...toolProblems(scenario),
    ...effectProblems(tidied.data as ScenarioInput),
    ...callProblems(scenario),
    ...settingsOf(scenario).flatMap(([path, settings]) => [...settingProblems(scenario, settings, path)]),
  ];
  if (!problems.length) problems.push(...cycleProblems(scenario.calls));
  if (problems.length) throw invalidDocument(document, problems);
  return scenario;
}

/** The scenario's own settings and then each variant's, with their paths in the file. */
export function settingsOf(scenario: Scenario): [Path, Variant][] {
  const variants = Object.entries(scenario.variants ?? {});
  return [[[], scenario], ...variants.map(([name, variant]): [Path, Variant] => [["variants", name], variant])];
}

/** A call with no id takes its tool's name. Further calls to that tool add #2, #3 and so on. */
function nameCalls({ calls, tools }: ParsedScenario): ExpectedCall[] {
  const listed = calls ?? tools.map((tool) => ({ id: undefined, tool: tool.name, input: {}, after: [] }));
  const uses = new Map<string, number>(listed.flatMap(({ id }) => (id ? [[id, 1] as const] : [])));
  return listed.map((call) => {
    if (call.id) return { ...call, id: call.id };
    const use = (uses.get(call.tool) ?? 0) + 1;
    uses.set(call.tool, use);
    return { ...call, id: use === 1 ? call.tool : `${call.tool}#${use}` };
  });
}

function* repeats<Key extends string>(list: string, entries: Record<Key, string>[], key: Key): Generator<Problem> {
  const seen = new Set<string>();
  for (const [index, { [key]: name }] of entries.entries()) {
    const path = [list, index, key];
    if (seen.has(name)) yield { path, text: `is ${quote(name)}, which is already used. Rename one.` };
    seen.add(name);
  }
}

function undeclared(path: Path, name: string, known: Iterable<string>, label: string): Problem {
  return { path, text: `is ${quote(name)}, which is not declared. ${suggest(name, [...known], label)}` };
}

function* toolProblems({ tools }: Scenario): Generator<Problem> {
  yield* repeats("tools", tools, "name");
  for (const [index, tool] of tools.entries()) {
    if (!tool.run && tool.latency === undefined) {
      yield { path: ["tools", index, "latency"], text: "is missing. Give a duration such as 1.5s." };
    }
    for (const key of tool.run ? (["latency", "returns"] as const) : []) {
      if (tool[key] === undefined) continue;
      yield { path: ["tools", index, key], text: `is ${quote(tool[key])}, but "run" replaces it. Remove one.` };
    }
  }
}

/** A write that is treated as a read would race, and the report would show the race as a speed-up. */
function* effectProblems({ tools }: ScenarioInput): Generator<Problem> {
  for (const [index, { name, effect }] of tools.entries()) {
    if (effect !== undefined || effectFromName(name) !== "write") continue;
    const text = `is missing, and the name ${name} suggests a write. Add "effect: write", or "effect: read" if it changes nothing.`;
    yield { path: ["tools", index, "effect"], text };
  }
}

function* callProblems({ tools, calls }: Scenario): Generator<Problem> {
  const schemas = new Map(tools.map((tool) => [tool.name, tool.input_schema]));
  const ids = new Set(calls.map((call) => call.id));
  if (schemas.size === tools.length) yield* repeats("calls", calls, "id");
  for (const [index, call] of calls.entries()) {
    const at = ["calls", index];
    if (!schemas.has(call.tool)) yield undeclared([...at, "tool"], call.tool, schemas.keys(), "Declared tools");
    for (const [place, id] of call.after.entries()) {
      if (!ids.has(id)) yield undeclared([...at, "after", place], id, ids, "Call ids");
    }
    const problem = patternProblem(call.input, schemas.get(call.tool), [...at, "input"]);
    if (problem) yield problem;
  }
}

function* settingProblems({ tools, calls }: Scenario, settings: Variant, at: Path): Generator<Problem> {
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

/** Returns the length of the longest chain that ends at each call. Calls in or after a cycle are omitted. */
export function chainDepths(calls: readonly ExpectedCall[]): Map<string, number> {
  const dependents = new Map<string, ExpectedCall[]>(calls.map((call) => [call.id, []]));
  for (const call of calls) for (const id of call.after) dependents.get(id)?.push(call);
  const waiting = new Map(calls.map((call) => [call, call.after.length]));
  const depths = new Map(calls.filter((call) => !call.after.length).map((call) => [call.id, 1]));
  // Iterating over a Map also visits the entries added meanwhile, so the depths come in increasing order.
  for (const [id, depth] of depths) {
    for (const dependent of dependents.get(id) ?? []) {
      const left = (waiting.get(dependent) ?? 0) - 1;
      waiting.set(dependent, left);
      if (left === 0) depths.set(dependent.id, depth + 1);
    }
  }
  return depths;
}

function cycleProblems(calls: ExpectedCall[]): Problem[] {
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
  return [{ path: ["calls", index, "after"], text: `makes a cycle: ${cycle}. Remove one of these links.` }];
}

/** The default is enough for a serial run in which every call fails once. */
export function maxRequestsOf(scenario: Scenario): number {
  return scenario.max_requests ?? 2 * scenario.calls.length + 5;
}
