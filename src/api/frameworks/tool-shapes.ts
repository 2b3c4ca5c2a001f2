import { type AnyJson, isRecord } from "../../base/json.js";

/** Where each framework keeps a tool's name and the function that runs it. */

export type AnyFunction = (...args: AnyJson[]) => AnyJson;

export interface ToolShape {
  /** The names that it gives itself. */
  names: unknown[];
  run: AnyFunction;
  /** Returns a copy of the tool that has another function. */
  with(run: AnyFunction): unknown;
  /** It returns an async generator, whether or not it is written as one. */
  isGenerator?: boolean;
  /** Set where a tool that throws ends the whole run, so that an error must be sent as a result. */
  isFatal?: "any error" | "a new error";
}

/**
 * `invoke`: OpenAI's Agents SDK. `execute`: the Vercel AI SDK and Mastra. `run`: Anthropic's tool runner.
 * `$callback`: OpenAI's `zodFunction`. `handler` and `callback`: the tools of MCP servers.
 */
const FUNCTION_KEYS = ["invoke", "execute", "run", "$callback", "handler", "callback", "func", "call"];
/** An object that has one of these as well may never be run through the function that was wrapped. */
const RIVAL_KEYS = ["stream", "runAsync"];
/** The functions that describe or watch a tool of the Vercel AI SDK or Mastra, and do not run it. */
const PASSIVE_KEYS = /^(constructor|description|\w+Schema|toModelOutput|on[A-Z]\w+|(needs|require)Approval)$/;

/** Frameworks mark their objects with a class, symbols and hidden properties, all of which a spread would lose. */
function copyWith(original: object, key: string, value: unknown): object {
  const properties: PropertyDescriptorMap = Object.getOwnPropertyDescriptors(original);
  properties[key] = { value, writable: true, configurable: true, enumerable: properties[key]?.enumerable };
  return Object.create(Object.getPrototypeOf(original), properties);
}

function functionKeyOf(tool: Record<string, AnyJson>): string | undefined {
  const keys = [...FUNCTION_KEYS, ...RIVAL_KEYS].filter((key) => typeof tool[key] === "function");
  // The tools of LangChain and of Strands have several, of which their agents use these.
  if ("lc_namespace" in tool && keys.includes("invoke")) return "invoke";
  if ("toolSpec" in tool && keys.includes("stream")) return "stream";
  return keys.length === 1 ? FUNCTION_KEYS.find((key) => key === keys[0]) : undefined;
}

/** Returns `undefined` if it is not certain which function runs the tool. */
export function shapeOf(tool: unknown, holder: object): ToolShape | undefined {
  if (typeof tool === "function") return { names: [tool.name], run: tool.bind(holder), with: (run) => run };
  if (!isRecord(tool)) return undefined;
  const inner = tool.function;
  if (typeof inner?.function === "function") {
    // OpenAI's `runTools`. It awaits `parse`, so a call without one would overtake the calls before it.
    const name = inner.name || inner.function.name;
    const { parse = (text: string): string => text } = inner;
    return {
      names: [name],
      run: inner.function.bind(inner),
      with: (run) => copyWith(tool, "function", { ...inner, name, parse, function: run }),
      isFatal: "any error",
    };
  }
  const key = functionKeyOf(tool);
  if (!key) return undefined;
  const isAgentsTool = key === "invoke" && tool.type === "function";
  return {
    names: [tool.name, tool.id, inner?.name],
    run: tool[key].bind(tool),
    with: (run) => copyWith(tool, key, run),
    isGenerator: key === "stream",
    isFatal: key === "$callback" ? "any error" : isAgentsTool ? "a new error" : undefined,
  };
}

/** Whether a value has nothing to run here, as with a tool that the provider or the user's browser runs. */
export function isInert(value: AnyJson): boolean {
  for (let level = value; typeof level === "object" && level && level !== Object.prototype; ) {
    const members = Object.entries(Object.getOwnPropertyDescriptors(level));
    const isPassive = (key: string): boolean => "inputSchema" in value && PASSIVE_KEYS.test(key);
    if (members.some(([key, member]) => typeof member.value === "function" && !isPassive(key))) return false;
    level = Object.getPrototypeOf(level);
  }
  return true;
}

/** Whether a tool reported a failure in its result: MCP, LangChain, Strands, Mastra, and OpenAI's Agents SDK by default. */
export function isErrorResult(result: AnyJson): boolean {
  if (typeof result === "string") return result.startsWith("An error occurred while running the tool.");
  if (result?.status === "error" && ("tool_call_id" in result || "toolUseId" in result)) return true;
  return result?.isError === true || result?.error === true;
}
