import { toolsOnOffer } from "../api/tools-on-offer.js";
import { partsIn, partsOf } from "../api/turns.js";
import type { ApiRequest, ChosenCall, ToolDefinition } from "../api/wire.js";
import { isRecord } from "../base/json.js";
import { fitted } from "./made-up.js";

/** Some clients hide their tools until the model has found them with a search tool. */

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
