import type { Clock } from "../base/clock.js";
import { quote } from "../base/format.js";
import { isRecord, textOrJson } from "../base/json.js";
import { happens } from "../base/random.js";
import { AnswerKey, type KeyCall } from "../scenario/answer-key.js";
import { schemaProblem } from "../scenario/inputs.js";
import { drawLatency } from "../scenario/quantities.js";
import type { Scenario, Tool } from "../scenario/schema.js";
import { invalidCall, type RunnableCall, type ToolOutput, unknownTool } from "../schedule/batch.js";
import { resourceIn } from "../schedule/schedule.js";
import { callLabel } from "../trace/trace.js";

export function errorTextOf(tool: Tool): string {
  return tool.error ?? `${tool.name} failed.`;
}

/** Returns the reason why a call cannot run, or `null` if it can. */
export function inputProblem(key: AnswerKey, name: string, input: unknown): string | null {
  const tool = key.tools.get(name);
  if (!tool) return "unknown tool";
  if (!isRecord(input)) return `they must be a JSON object, and were ${quote(input)}`;
  // The mock's own inputs are always accepted, even if their made-up values do not satisfy the schema.
  // So is one that an exact key lists in full.
  return key.isSample(name, input) || (key.isExact && key.candidates(name, input).length)
    ? null
    : schemaProblem(input, tool.input_schema);
}

const drawLabel = (seed: number, trial: number, attempt: number, id: string): string =>
  `${seed} ${trial} ${attempt} ${id}`;

/** How long the first attempt at a call takes in a trial. */
export function drawnLatency({ id, expected, tool }: KeyCall, seed: number, trial: number): number {
  return drawLatency(expected.latency ?? tool.latency ?? 0, `tool ${drawLabel(seed, trial, 0, id)}`);
}

/** A scenario's tools in one trial. Latencies and failures depend on the seed, the trial, the call and the attempt. */
export class SimulatedTools {
  private readonly key: AnswerKey;
  private readonly attempts = new Map<string, number>();

  constructor(
    scenario: Scenario,
    private readonly clock: Clock,
    private readonly seed: number,
    private readonly trial: number,
  ) {
    this.key = AnswerKey.of(scenario);
  }

  runnableFor(name: string, input: unknown, expected: KeyCall | null): RunnableCall {
    const tool = this.key.tools.get(name);
    if (!tool) return unknownTool(name, this.key.tools.keys());
    const resource = resourceIn(input, tool.resource);
    const problem = expected ? null : inputProblem(this.key, name, input);
    if (problem) return { ...invalidCall(name, tool.effect, `Invalid arguments for ${name}: ${problem}`), resource };
    const run: RunnableCall["run"] = (signal) => this.run(tool, input, expected, signal);
    return { name, effect: tool.effect, resource, lock: tool.lock, timeoutMs: tool.timeout, run };
  }

  private async run(tool: Tool, input: unknown, call: KeyCall | null, signal?: AbortSignal): Promise<ToolOutput> {
    const id = call?.id ?? callLabel({ name: tool.name, input });
    const attempt = this.attempts.get(id) ?? 0;
    this.attempts.set(id, attempt + 1);
    const label = drawLabel(this.seed, this.trial, attempt, id);
    const fails = call?.expected.fails ?? tool.fails ?? 0;
    const isFailing = fails === "once" ? attempt === 0 : happens(fails, `fails ${label}`);
    // Nothing of a server's tool is simulated, so a scenario's mocked calls need no change to use one.
    const mocked = tool.server && tool.run ? undefined : call?.expected;
    const latency = mocked?.latency ?? tool.latency;
    if (latency !== undefined)
      await this.clock.sleepUntil(this.clock.now() + drawLatency(latency, `tool ${label}`), signal);

    if (isFailing) return { outcome: "error", content: errorTextOf(tool) };
    if (tool.run && mocked?.returns === undefined) {
      return { outcome: "ok", content: textOrJson(await tool.run(structuredClone(input), { signal })) };
    }
    if (call) return { outcome: "ok", content: call.result };
    if (tool.returns !== undefined) return { outcome: "ok", content: textOrJson(tool.returns) };
    return { outcome: "error", content: `${tool.name} found nothing for ${quote(input)}. Check the arguments.` };
  }
}
