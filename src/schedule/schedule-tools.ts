import { readInvocation } from "../api/frameworks/invocations.js";
import { type AnyFunction, isErrorResult, isInert, shapeOf, type ToolShape } from "../api/frameworks/tool-shapes.js";
import { InputError, messageOf } from "../base/errors.js";
import type { AnyJson } from "../base/json.js";
import { checkedLimit } from "./batch.js";
import { observed } from "./observed.js";
import { resourceIn } from "./schedule.js";
import { NoResult, Scheduler } from "./scheduler.js";

export interface ScheduleOptions {
  /** The names of the tools that change something. All others are reads. */
  writes?: readonly string[];
  /** The most calls of one conversation that may run at once. Default: no limit. */
  maxConcurrency?: number;
  /** How long a call may run, not counting the wait for its turn. See also `timeoutSignal`. Default: no limit. */
  timeoutMs?: number;
  /**
   * What a call touches: an input field, a field for each tool, or a function. Calls on different resources may overlap,
   * even if they write. Values are compared as text, so each resource must have only one spelling.
   */
  resource?: string | Readonly<Record<string, string>> | ((name: string, input: AnyJson) => string | undefined);
  /** Whether a result reports a failure, for tools that return their errors in a form of their own. */
  failed?: (result: AnyJson) => boolean;
  /**
   * Names the conversation, where the framework does not. It gets the tool's arguments, and returns a value that is the
   * same for all the calls of one conversation, and for no others.
   */
  conversation?: (...args: AnyJson[]) => unknown;
}

const OPTIONS = ["writes", "maxConcurrency", "timeoutMs", "resource", "failed", "conversation"];
/** A longer timer would fire at once. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

/** A function that returned its result at once must now wait for its turn. */
type Waiting<Tool> = Tool extends (...args: infer Args) => infer Result
  ? Result extends PromiseLike<unknown> | AsyncIterable<unknown>
    ? Tool
    : (...args: Args) => Promise<Result>
  : Tool;

/** A misspelt name would let a write race, so it is an error. */
function checkScheduleOptions(options: ScheduleOptions, known: unknown[]): void {
  const { writes = [], timeoutMs, resource } = options;
  const extra = Object.keys(options).find((key) => !OPTIONS.includes(key));
  if (extra) throw new InputError(`scheduleTools has no option "${extra}". Its options are ${OPTIONS.join(", ")}.`);
  if (timeoutMs !== undefined && !(timeoutMs > 0 && timeoutMs <= MAX_TIMEOUT_MS))
    throw new InputError(
      `timeoutMs is ${timeoutMs}. Give a number above 0 and up to ${MAX_TIMEOUT_MS}, or leave it out.`,
    );
  for (const option of ["failed", "conversation"] as const)
    if (options[option] !== undefined && typeof options[option] !== "function")
      throw new InputError(`${option} is ${String(options[option])}. Give a function that returns it.`);
  if (!Array.isArray(writes)) throw new InputError(`writes is ${String(writes)}. Give a list of tool names.`);
  for (const [option, names] of Object.entries({
    writes,
    resource: typeof resource === "object" ? Object.keys(resource) : [],
  })) {
    const unknown = names.find((name) => name && !known.includes(name));
    if (unknown)
      throw new InputError(
        `${option} names "${unknown}", but no tool of that name has a function to run. Those that have one are: ${known.join(", ")}.`,
      );
  }
}

function resourceOf({ resource }: ScheduleOptions, names: string[], input: unknown): string | undefined {
  if (typeof resource === "function") return resource(names[0] ?? "", input) ?? undefined;
  return resourceIn(input, typeof resource === "object" ? names.map((name) => resource[name]).find(Boolean) : resource);
}

function namedConversation({ conversation }: ScheduleOptions, args: unknown[]): unknown {
  const named = conversation?.(...args);
  // Every promise would count as a conversation of its own, and the writes would race.
  if (named instanceof Promise) throw new InputError("conversation returned a promise. Return the id itself.");
  return named;
}

/** A `failed` that throws has not shown a failure, so it stops nothing. */
async function showsFailure({ failed }: ScheduleOptions, name: string, result: unknown): Promise<boolean> {
  try {
    return isErrorResult(result) || Boolean(await failed?.(result));
  } catch (error) {
    const warning = `The option "failed" of scheduleTools threw on a result of ${name}, which counts as a success`;
    globalThis.process?.emitWarning?.(`${warning}: ${messageOf(error)}`);
    return false;
  }
}

/** A tool that streams keeps its turn until it ends. Its result is what it returns, or else its last value. */
async function streamResult(stream: AsyncIterable<unknown>, onValue?: (value: unknown) => void): Promise<unknown> {
  let [returned, last]: unknown[] = [];
  async function* values(): AsyncGenerator {
    returned = yield* stream;
  }
  for await (last of values()) onValue?.(last);
  return returned ?? last;
}

function scheduled(shape: ToolShape, names: string[], options: ScheduleOptions, scheduler: Scheduler): AnyFunction {
  const name = names[0] ?? "a tool";
  const effect = names.some((each) => options.writes?.includes(each)) ? "write" : "read";
  const run = async (args: unknown[], onValue?: (value: unknown) => void): Promise<unknown> => {
    const invocation = readInvocation(args);
    const watched = observed(() => ({ name, id: invocation.response?.callId, input: invocation.input }));
    try {
      return await scheduler.schedule({
        ...invocation,
        name,
        effect,
        resource: resourceOf(options, names, invocation.input),
        conversation: namedConversation(options, args) ?? invocation.conversation,
        run: () =>
          watched(async () => {
            const result = shape.run(...args);
            // The frameworks that give a call an id also read a stream that an ordinary function returns.
            return (onValue || invocation.response?.callId) && result?.[Symbol.asyncIterator]
              ? streamResult(result, onValue)
              : result;
          }),
        hasFailed: (result) => showsFailure(options, name, result),
      });
    } catch (error) {
      const isResult = shape.isFatal === "any error" || (shape.isFatal && error instanceof NoResult);
      if (!isResult || invocation.signal?.aborted) throw error;
      return `Error: ${messageOf(error)}`;
    }
  };
  const isGenerator = shape.isGenerator || (shape.run as AnyJson)[Symbol.toStringTag] === "AsyncGeneratorFunction";
  if (!isGenerator) return (...args) => run(args);
  return async function* (...args) {
    let result: Promise<unknown> | undefined;
    yield* new ReadableStream({
      start: (stream) => {
        result = run(args, (value) => stream.enqueue(value));
        // Closing it with an error would drop the values that have not been read yet.
        return Promise.allSettled([result]).then(() => stream.close());
      },
    });
    return result;
  };
}

/**
 * Returns the same tools, in the same list or record, with one change: reads overlap, and each write runs alone, in the
 * order in which the framework starts them. After a failed write, the calls of its conversation that waited for it do
 * not run. Calls whose conversation is unknown share one queue, and always run.
 */
export function scheduleTools<Tools extends Readonly<Record<string, AnyFunction>> | readonly AnyFunction[]>(
  tools: Tools,
  options?: ScheduleOptions,
): { [Name in keyof Tools]: Waiting<Tools[Name]> };
export function scheduleTools<Tools extends object>(tools: Tools, options?: ScheduleOptions): Tools;
export function scheduleTools(tools: object, options: ScheduleOptions = {}): unknown {
  const isList = Array.isArray(tools);
  const entries = Object.entries(tools ?? {}).map(([key, tool]) => {
    const shape = shapeOf(tool, tools);
    const given = shape ? [isList ? "" : key, ...shape.names] : [];
    const names = [...new Set(given.filter((name): name is string => typeof name === "string" && name !== ""))];
    return { key, tool, shape, names };
  });
  if (!(isList || entries.some(({ shape }) => shape) || tools?.constructor === Object))
    throw new InputError(
      `scheduleTools takes a list or a plain record of tools, not ${tools?.constructor?.name ?? tools}.`,
    );
  const strange = entries.find(({ tool, shape }) => !shape && !isInert(tool));
  if (strange)
    throw new InputError(
      `scheduleTools cannot tell which function runs the tool "${strange.tool.name ?? strange.key}". Schedule its plain function before you make the tool, or add the tool afterwards if it needs no turn.`,
    );
  checkScheduleOptions(
    options,
    entries.flatMap(({ names }) => names),
  );
  const scheduler = new Scheduler(checkedLimit(options.maxConcurrency), options.timeoutMs);
  const result = entries.map(({ key, tool, shape, names }): [string, unknown] => {
    if (!shape) return [key, tool];
    const run = scheduled(shape, names, options, scheduler);
    // Some frameworks take a tool's name from its function.
    return [key, shape.with(Object.defineProperty(run, "name", { value: names[0] ?? "" }))];
  });
  return isList ? result.map(([, tool]) => tool) : Object.fromEntries(result);
}
