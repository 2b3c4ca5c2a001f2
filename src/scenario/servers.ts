import { dirname, resolve } from "node:path";
import { foldKey, invalidDocument, type Path, type Problem, parseWith, type SourceDocument } from "../base/document.js";
import { quote, suggest } from "../base/format.js";
import { type AnyJson, isRecord, withoutUndefined } from "../base/json.js";
import { tidy } from "./check.js";
import { type Effect, type ServerEntry, serversSchema, type ToolFunction } from "./schema.js";
import { portableName, unusedName } from "./tool-names.js";

/** Puts the tools of a scenario's MCP servers in place of its `mcp` key, so that nothing later sees a command. */

export interface ServerTool {
  name: string;
  description?: string;
  input_schema: object;
  effect: Effect;
  run: ToolFunction;
}

/** Whoever supplies this stops the servers that it has started. */
export interface Connector {
  /** Starts or reaches a server, and gives its tools. */
  connect(name: string, entry: ServerEntry): Promise<ServerTool[]>;
  allowsWrites?: boolean;
}

type ToolOfServer = ServerTool & { server: string };

const VARIABLE = /\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g;

/** Fills in `${NAME}` and `${NAME:-default}` from the environment. */
function expand(value: AnyJson, path: Path, problems: Problem[]): AnyJson {
  if (Array.isArray(value)) return value.map((item, index) => expand(item, [...path, index], problems));
  if (isRecord(value))
    return Object.fromEntries(
      Object.entries(value).map(([key, child]) => [key, expand(child, [...path, key], problems)]),
    );
  if (typeof value !== "string") return value;
  return value.replace(VARIABLE, (_, name: string, fallback?: string) => {
    const text = process.env[name] || (fallback ?? process.env[name]);
    if (text === undefined) problems.push({ path, text: `uses the variable ${name}, which is not set. Set it.` });
    return text ?? "";
  });
}

function serverEntriesIn(document: SourceDocument, given: unknown, file?: string): [string, ServerEntry][] {
  const problems: Problem[] = [];
  const data = { mcp: expand(given, ["mcp"], problems) };
  if (problems.length) throw invalidDocument(document, problems);
  const { mcp } = parseWith(serversSchema, { ...document, data }, { hidesValues: true });
  return Object.entries(mcp).map(([name, entry]) => [
    name,
    { ...entry, cwd: entry.cwd && resolve(dirname(file ?? "."), entry.cwd) },
  ]);
}

/** Names each tool as the APIs allow. A name that several servers use gets its server's name before it. */
function withNames(tools: ToolOfServer[]): Map<string, ToolOfServer> {
  const named = new Map<string, ToolOfServer>();
  for (const tool of tools) {
    const isShared = tools.some(({ name, server }) => name === tool.name && server !== tool.server);
    const name = unusedName(isShared ? `${tool.server}__${tool.name}` : tool.name, named);
    named.set(name, { ...tool, name });
  }
  return named;
}

/** What the scenario says of a tool wins over what its server says, but nothing of it is simulated. */
function mergeTools(stated: AnyJson[], real: Map<string, ToolOfServer>, document: SourceDocument): AnyJson[] {
  const unstated = new Map(real);
  const merged = stated.map((tool, index) => {
    if (typeof tool?.name !== "string" || tool.run) return tool;
    const found = real.get(portableName(tool.name.trim()));
    if (!found && tool.latency !== undefined) return tool;
    if (!found) {
      const advice = suggest(tool.name, [...real.keys()], "Their tools");
      const text = `is ${quote(tool.name)}, which no server under "mcp" has. ${advice} To simulate it, give it a latency.`;
      throw invalidDocument(document, [{ path: ["tools", index, "name"], text }]);
    }
    unstated.delete(found.name);
    const { latency: _, returns: __, ...kept } = tool;
    return { ...found, ...withoutUndefined(kept), name: found.name, server: found.server };
  });
  return [...merged, ...unstated.values()];
}

/** A write that no listed call uses does not stop a run. An agent could still ask for it of its own accord. */
function withoutWriting(tool: AnyJson): unknown {
  if (!tool?.server || !tool.run || foldKey(String(tool.effect)) === "read") return tool;
  const run = (): never => {
    throw new Error(`${tool.name} was not run, because it may write. To allow that, add --allow-writes.`);
  };
  return { ...tool, run };
}

export function hasServers({ data }: SourceDocument): boolean {
  return isRecord(data) && Object.entries(data).some(([key, value]) => value && foldKey(key) === "mcp");
}

export async function withServerTools(
  document: SourceDocument,
  servers?: Connector,
  file?: string,
): Promise<SourceDocument> {
  const { mcp, tools: stated = [], ...rest } = tidy(document).data as AnyJson;
  const fail = (path: Path, text: string): never => {
    throw invalidDocument(document, [{ path, text }]);
  };
  if (!servers) return fail(["mcp"], "needs servers, which only run, gate and serve start. Use one of those.");
  if (!Array.isArray(stated)) fail(["tools"], `is ${quote(stated)}. Give a list.`);
  const entries = serverEntriesIn(document, mcp.mcpServers ?? mcp, file);
  const lists = entries.map(async ([server, entry]) => {
    const all = await servers.connect(server, entry);
    const names = all.map(({ name }) => name);
    const wanted = !entry.tools || entry.tools.includes("*") ? names : entry.tools;
    const unknown = wanted.find((name) => !names.includes(name));
    if (unknown !== undefined)
      fail(
        ["mcp", server, "tools"],
        `has ${quote(unknown)}, which the server lacks. ${suggest(unknown, names, "Its tools")}`,
      );
    return all.filter(({ name }) => wanted.includes(name)).map((tool) => ({ ...tool, server }));
  });
  const real = withNames((await Promise.all(lists)).flat());
  if (!real.size) fail(["mcp"], "has no server that offers a tool. Add one, or remove the key.");
  const tools = mergeTools(stated, real, document);
  return { ...document, data: { ...rest, tools: servers.allowsWrites ? tools : tools.map(withoutWriting) } };
}
