import { isMcpTool } from "../api/coding-agents.js";
import { isForced, refersTo, toolsOnOffer } from "../api/tools-on-offer.js";
import { partsIn, partsOf } from "../api/turns.js";
import type { ApiRequest, ChosenCall, ToolDefinition } from "../api/wire.js";
import { listOf } from "../base/format.js";
import { isRecord } from "../base/json.js";
import type { KeyCall } from "../scenario/answer-key.js";
import { schemaProblem } from "../scenario/inputs.js";
import { carriesAnswer, offeredTools } from "../scenario/tool-names.js";
import { STAND_IN } from "./fresh-values.js";
import { fitted } from "./made-up.js";
import { dueCalls, mismatchIn, type Position } from "./position.js";

export interface MockCall extends ChosenCall {
  expected?: KeyCall;
  /** It carries the answer, and is not in the answer key. */
  isAnswer?: true;
}

export interface CallOptions {
  /** Whether each call gets a response of its own. */
  isAlone?: boolean;
  /** Whether the agent wrote the tools' schemas. The built-in loop sends the scenario's own. */
  hasOwnSchemas?: boolean;
  /** The name of a tool that the first response calls, although it is not on offer. */
  unknownTool?: string;
}

/** An agent sends the same schemas with every request, so each call keeps its latest input. */
const latestInputs = new WeakMap<KeyCall, { schemaText: string; input: unknown }>();

function inputFitting(call: KeyCall, schema: unknown): unknown {
  const schemaText = JSON.stringify(schema);
  const latest = latestInputs.get(call);
  if (latest && latest.schemaText === schemaText) return latest.input;
  // A call that may fail keeps an input that the scenario made wrong on purpose.
  const isMeantWrong = call.expected.may_fail && schemaProblem(call.sample, call.tool.input_schema);
  const input = !isMeantWrong && schemaProblem(call.sample, schema) ? fitted(call.expected.input, schema) : call.sample;
  latestInputs.set(call, { schemaText, input });
  return input;
}

/** Nothing is made up for a recorded call, because the tool is real. */
function recordedInput({ script }: Position, call: KeyCall, schema: unknown): unknown {
  const problem = !call.expected.may_fail && schemaProblem(call.sample, schema);
  // A lenient tool may have taken an input that did not fit its schema then either.
  if (problem && !schemaProblem(call.sample, call.tool.input_schema))
    throw mismatchIn(script, `the input of ${call.tool.name} no longer fits the tool's schema (${problem})`);
  return call.sample;
}

function expectedCallOf(position: Position, expected: KeyCall, tool: ToolDefinition, options: CallOptions): MockCall {
  let input = expected.sample;
  if (options.hasOwnSchemas) {
    input = position.script.scenario.recorded
      ? recordedInput(position, expected, tool.input_schema)
      : inputFitting(expected, tool.input_schema);
  }
  const fresh = <Value>(value: Value): Value => (position.freshValues?.applyTo(value) as Value) ?? value;
  const call = {
    name: tool.name,
    input: fresh(input),
    rawArguments: fresh(expected.expected.raw_input),
    tool,
    expected,
  };
  if (options.hasOwnSchemas && position.script.scenario.recorded) checkFaithful(position, call, expected);
  return call;
}

const hasRoundedNumber = (value: unknown): boolean =>
  typeof value === "object" && value !== null
    ? Object.values(value).some(hasRoundedNumber)
    : Number.isInteger(value) && !Number.isSafeInteger(value);

/** A real tool must not get an input that the model never gave. */
function checkFaithful({ script }: Position, { input, rawArguments }: ChosenCall, { id, tool }: KeyCall): void {
  const [standIn] = STAND_IN.exec(rawArguments ?? JSON.stringify(input)) ?? [];
  if (standIn)
    throw mismatchIn(script, `the call "${id}" has ${standIn} in place of a credential. Put a test value there`);
  if (tool.effect === "write" && rawArguments === undefined && hasRoundedNumber(input))
    throw mismatchIn(
      script,
      `the write "${id}" has a number that was too long to keep exactly. Give its JSON as "raw_input"`,
    );
}

function allowedTools(request: ApiRequest, offered: Map<string, ToolDefinition>): Map<string, ToolDefinition> {
  const { toolChoice, allowedTools } = request;
  if (toolChoice === "none") return new Map();
  if (typeof toolChoice === "string" && !allowedTools) return offered;
  const isAllowed = (tool: ToolDefinition): boolean =>
    (typeof toolChoice === "string" || tool.name === toolChoice.tool) &&
    (allowedTools?.some((reference) => refersTo(reference, tool)) ?? true);
  return new Map([...offered].filter(([, tool]) => isAllowed(tool)));
}

function inTurn(due: KeyCall[], request: ApiRequest, isAlone = false): KeyCall[] {
  if (request.parallelOff) return due.slice(0, 1);
  // A final call ends the turn, so no call could follow it.
  const next = isAlone && due.find(({ expected }) => !expected.final);
  return next ? [next] : due;
}

/** A client would really run such a tool, with an input that the mock has made up. */
const ACTS_ON_MACHINE =
  /(^|[_.-])(bash|(power)?shell|terminal|exec(ute)?|(multi)?edit|patch|str_replace|run_(command|code)|(write|delete)_?file)($|[_.-])|^write$/i;

/** A forced tool choice requires a call, even if no expected call is left. */
function forcedCall(
  position: Position | undefined,
  permitted: Map<string, ToolDefinition>,
  options: CallOptions,
): MockCall[] {
  const isSafe = ([name, tool]: [string, ToolDefinition]): boolean =>
    position?.script.key.tools.has(name) || carriesAnswer(name) || !(isMcpTool(tool) || ACTS_ON_MACHINE.test(name));
  const allowed = new Map([...permitted].filter(isSafe));
  const others = [...allowed].flatMap(([name, tool]) =>
    tool.isSearch || position?.script.key.tools.has(name) ? [] : tool,
  );
  const repeat = position?.script.key.calls.find(({ tool }) => allowed.has(tool.name));
  const [anyTool] = repeat ? [] : others.length ? others : allowed.values();
  const tool = others.find(({ name }) => carriesAnswer(name)) ?? anyTool;
  if (position?.script.name !== undefined && position.script.scenario.recorded && permitted.size)
    throw mismatchIn(position.script, "the agent required a call where the model had answered");
  if (tool)
    return [
      { name: tool.name, input: fitted({}, tool.input_schema), tool, isAnswer: others.includes(tool) || undefined },
    ];
  const repeated = repeat && allowed.get(repeat.tool.name);
  return position && repeat && repeated ? [expectedCallOf(position, repeat, repeated, options)] : [];
}

/** Chooses the calls of the mock's next response. A request with no position is a side request. */
export function chooseCalls(position: Position | undefined, request: ApiRequest, options: CallOptions): MockCall[] {
  const offered = offeredTools(position?.script.key.tools ?? new Set(), request);
  const allowed = allowedTools(request, offered);
  const forced = (): MockCall[] => (isForced(request.toolChoice) ? forcedCall(position, allowed, options) : []);
  if (!position) return forced();

  const { script, progress } = position;
  const isListed = script.name !== undefined;
  // The tools of a recorded app are real, so after a failure no call is tried again or built on.
  if (isListed && script.scenario.recorded && progress.firstFailure()) return [];
  const needsFirstOnly = request.parallelOff && [...script.key.tools.keys()].every((name) => allowed.has(name));
  const due = dueCalls(position, needsFirstOnly ? 1 : undefined);
  const missing = [...new Set(due.map(({ tool }) => tool.name).filter((name) => !allowed.has(name)))];
  const search = missing.length && request.toolChoice === "auto" ? searchCall(request, missing) : undefined;
  if (search) return [search];
  // A forced choice of tool only puts the other calls off.
  if (
    isListed &&
    missing.length &&
    (missing.some((name) => !offered.has(name)) || due.every(({ tool }) => !allowed.has(tool.name)))
  )
    throw mismatchIn(
      script,
      `the model is to call ${listOf(missing, 20)}, which the agent did not offer at that point`,
    );

  const possible = missing.length ? due.filter(({ tool }) => allowed.has(tool.name)) : due;
  if (!possible.length) return forced();
  const calls = inTurn(possible, request, options.isAlone).map((call) =>
    expectedCallOf(position, call, allowed.get(call.tool.name) as ToolDefinition, options),
  );
  if (options.unknownTool === undefined || position.responses > searchesIn(request)) return calls;
  const unknown = { name: options.unknownTool, input: {} };
  return request.parallelOff || options.isAlone ? [unknown] : [unknown, ...calls];
}

// Some clients hide their tools until the model has found them with a search tool.

const FULL_NAME = /\bmcp__[\w-]+/g;
const LIMIT_FIELDS = ["max_results", "limit"];
/** A search by keywords may rank other tools first, so it asks for this many results for each tool. */
const RESULTS_PER_TOOL = 3;

function searchTool(request: ApiRequest): ToolDefinition | undefined {
  return toolsOnOffer(request).find((tool) => tool.isSearch);
}

/** Whether the request offers a search tool that the client runs. */
export function offersSearch(request: ApiRequest): boolean {
  return searchTool(request) !== undefined;
}

/** How many of a history's responses only searched for tools. A scenario counts its responses without those. */
export function searchesIn(request: ApiRequest): number {
  const tool = searchTool(request);
  return tool ? partsOf(partsIn(request.turns), "call").filter(({ name }) => name === tool.name).length : 0;
}

/** Returns the names such as `mcp__s__get_stock` that the request mentions. */
function mentionedNames({ system, turns }: ApiRequest, tool: ToolDefinition): string[] {
  const texts = partsOf(partsIn(turns), "text").map(({ text }) => text);
  return [system, tool.description, ...texts].join(" ").match(FULL_NAME) ?? [];
}

/** Another server may have a tool of the same name. */
function fullName(name: string, mentioned: string[]): string {
  const fitting = mentioned.filter((full) => full.endsWith(`__${name}`));
  return fitting.find((full) => full.startsWith("mcp__abreast__")) ?? fitting[0] ?? name;
}

function searchedWords({ turns }: ApiRequest, tool: ToolDefinition): Set<string> {
  const searches = partsOf(partsIn(turns), "call").filter(({ name }) => name === tool.name);
  const values = searches.flatMap(({ input }) => (isRecord(input) ? Object.values(input) : []));
  return new Set(values.flatMap((value) => (typeof value === "string" ? value.split(/^select:|[\s,]+/) : [])));
}

/** A client defines its search tool's fields itself, so the query goes into the first one that takes text. */
function searchInput({ input_schema: schema }: ToolDefinition, query: string, results: number): unknown {
  const fields = isRecord(schema?.properties) ? schema.properties : {};
  const textField = Object.keys(fields).find((name) => [fields[name]?.type].flat().includes("string"));
  const input: Record<string, unknown> = { ["query" in fields ? "query" : (textField ?? "query")]: query };
  for (const name of LIMIT_FIELDS)
    if (name in fields) input[name] = Math.min(results, fields[name]?.maximum ?? results);
  return fitted(input, schema);
}

/** Returns the call that finds the wanted tools, unless there is no search tool or the history has searched for them. */
export function searchCall(request: ApiRequest, wanted: readonly string[]): ChosenCall | undefined {
  const tool = wanted.length ? searchTool(request) : undefined;
  if (!tool) return undefined;
  const [mentioned, searched] = [mentionedNames(request, tool), searchedWords(request, tool)];
  const names = [...new Set(wanted)].map((name) => fullName(name, mentioned)).filter((name) => !searched.has(name));
  if (!names.length) return undefined;
  // Claude Code loads tools by their exact names after "select:". Any other query is a list of keywords.
  const isExact = tool.description?.includes("select:") && names.some((name) => mentioned.includes(name));
  const query = isExact ? `select:${names.join()}` : names.join(" ");
  const input = searchInput(tool, query, names.length * RESULTS_PER_TOOL);
  return { name: tool.name, input, indirect: true, tool };
}
