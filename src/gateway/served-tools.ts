import { EventEmitter, once } from "node:events";
import { type Clock, roundMs } from "../base/clock.js";
import { nestsDeeperThan, parseJson } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import { getOrAdd } from "../base/lists.js";
import { inputProblem, SimulatedTools } from "../mock/tools.js";
import { toolEndEvent } from "../mock/traced-call.js";
import type { RecordedConversation } from "../observe/conversation.js";
import type { ToolRun, ToolRuns } from "../observe/tool-runs.js";
import { AnswerKey } from "../scenario/answer-key.js";
import type { Scenario } from "../scenario/schema.js";
import { resolveName } from "../scenario/tool-names.js";
import { type RunnableCall, runCall, type ToolOutput } from "../schedule/batch.js";
import { callLabel, hasFailed, isRunning, type ModelRequest, type ToolCall } from "../trace/trace.js";
import { type Backend, type HttpRequest, type HttpResponse, jsonResponse } from "./backend.js";

const CANCELLED: ToolOutput = { outcome: "cancelled", content: "The client cancelled the call." };

/** The same call, which ends at once if `cancel` aborts. The tool's own signal then aborts too. */
function cancellable(runnable: RunnableCall, cancel: AbortSignal): RunnableCall {
  const run = async (timeout?: AbortSignal): Promise<ToolOutput> => {
    if (cancel.aborted) return CANCELLED;
    const [work, over] = [new AbortController(), new AbortController()];
    timeout?.addEventListener("abort", () => work.abort(timeout.reason));
    const cancelled = new Promise<ToolOutput>((resolve) => {
      const onCancel = (): void => {
        resolve(CANCELLED);
        work.abort(CANCELLED.content);
      };
      cancel.addEventListener("abort", onCancel, over);
    });
    try {
      return await Promise.race([cancelled, runnable.run(work.signal)]);
    } finally {
      over.abort();
    }
  };
  return { ...runnable, run };
}

/**
 * A quick tool can finish before a busy machine has sent the next call, which would make a concurrent loop look
 * serial. So a call that would finish alone lasts at least this long, to let a sibling arrive.
 */
const LONE_MS = 100;
const MAX_DELAYS_PER_RESPONSE = 3;

export interface ServedRun extends ToolRun {
  startMs: number;
  /** When the tool's own work was done. */
  finishedMs?: number;
  isReleased?: boolean;
}

/** Holds back the result of a call that would finish before its siblings have arrived. */
export class LoneCalls {
  private readonly delaysLeft = new WeakMap<ModelRequest, number>();
  private readonly running = new Set<ServedRun>();
  private readonly changes = new EventEmitter().setMaxListeners(0);

  constructor(private readonly clock: Clock) {}

  /** Must be called before the run is in the trace. Calls that overlap have shown what they can, and get no delay. */
  start(run: ServedRun): void {
    const { traced } = run.asked.recorded;
    if (traced.calls.some(isRunning)) this.delaysLeft.set(traced, 0);
    this.running.add(run);
    this.changes.emit("change");
  }

  end(run: ServedRun): void {
    this.running.delete(run);
  }

  /**
   * Gives whether the result was delayed and no sibling came. Equal runs that began together could be any
   * conversation's, so they are delayed together and end together.
   */
  async delayForSiblings(run: ServedRun, finishedMs: number): Promise<boolean> {
    const requestOf = ({ asked }: ServedRun): ModelRequest => asked.recorded.traced;
    const left = (request: ModelRequest): number => this.delaysLeft.get(request) ?? MAX_DELAYS_PER_RESPONSE;
    const awaitsSibling = (request: ModelRequest): boolean =>
      left(request) > 0 && request.endMs !== null && request.calls.some((call) => call.startMs === null);
    const isEqual = ({ label, startMs }: ServedRun): boolean =>
      label === run.label && Math.abs(startMs - run.startMs) < LONE_MS;
    const delayFromMs = (other: ServedRun): number =>
      other.finishedMs === undefined ? finishedMs : Math.max(other.startMs, requestOf(other).endMs ?? 0);
    while (!run.isReleased) {
      const equals = [...this.running].filter(isEqual);
      if (!equals.map(requestOf).some(awaitsSibling)) return false;
      const untilMs = Math.max(...equals.map(delayFromMs)) + LONE_MS;
      if (await this.changesBefore(untilMs)) continue;
      for (const each of equals) {
        const wasDelayed = this.clock.now() - (each.finishedMs ?? Number.POSITIVE_INFINITY) > 1;
        if (wasDelayed) this.delaysLeft.set(requestOf(each), left(requestOf(each)) - 1);
        each.isReleased = true;
      }
      this.changes.emit("change");
    }
    return true;
  }

  /** Waits until that time, or until a run starts or is released. Gives whether that came first. */
  private async changesBefore(untilMs: number): Promise<boolean> {
    const wake = new AbortController();
    const change = once(this.changes, "change", wake).catch(() => {});
    return Boolean(
      await Promise.race([change, this.clock.sleepUntil(untilMs, wake.signal)]).finally(() => wake.abort()),
    );
  }
}

interface Caller {
  mcpClient?: string;
  /** Aborts if the agent stops waiting for the result. Over MCP, that cancels the call. */
  hangUp?: AbortSignal;
}

export interface ToolListeners {
  /** Is called when the agent asks for the list of tools. */
  onList?(): void;
}

/** Serves a scenario's tools to someone else's loop, and records when each call started and ended. */
export class ServedTools {
  private readonly key: AnswerKey;
  private readonly simulated = new WeakMap<object, SimulatedTools>();
  private readonly abandoned = new WeakSet<ToolCall>();
  private readonly lone: LoneCalls;

  constructor(
    private readonly options: { scenario: Scenario; seed: number; trial?: number } & ToolListeners,
    private readonly runs: ToolRuns,
    private readonly clock: Clock,
    private readonly backend: Backend,
  ) {
    this.key = AnswerKey.of(options.scenario);
    this.lone = new LoneCalls(clock);
  }

  async handle(http: HttpRequest, name: string | undefined): Promise<HttpResponse> {
    const { method, body, mcp } = http;
    const headers = { "content-type": "text/plain; charset=utf-8" };
    const text = (status: number, body: string): HttpResponse => ({ status, headers, body });
    if (!name && method === "GET") {
      const { tools } = this.options.scenario;
      this.options.onList?.();
      return jsonResponse(
        200,
        tools.map(({ name, description = "", input_schema, effect }) => ({
          name,
          description,
          input_schema,
          ...(mcp && { effect }),
        })),
      );
    }
    if (!name || method !== "POST") return text(405, "GET /tools lists the tools. POST /tools/NAME runs one.");
    const input = body.length ? parseJson(body.toString()) : {};
    if (input === undefined || nestsDeeperThan(input, LIMITS.nesting))
      return text(400, `Send the tool's input as JSON, nested at most ${LIMITS.nesting} levels deep.`);
    const caller = { mcpClient: mcp && (mcp.client ?? "other"), hangUp: http.signal() };
    const { outcome, content } = await this.call(name, input, caller);
    return text(outcome === "ok" ? 200 : this.key.tools.has(resolveName(this.key.tools, name)) ? 500 : 404, content);
  }

  async call(givenName: string, input: unknown, { mcpClient, hangUp }: Caller = {}): Promise<ToolOutput> {
    const { clock, runs } = this;
    const name = resolveName(this.key.tools, givenName);
    let asked = runs.find(name, input, clock.now());
    // The response that holds this call may not have been read to that point yet.
    for (let known = !asked && this.backend.whenKnown?.(); known; known = !asked && this.backend.whenKnown?.()) {
      await known;
      asked = runs.find(name, input, clock.now());
    }
    const key = asked?.recorded.position?.script.key ?? this.key;
    const credited = key.byId.get(asked?.call.expected ?? "");
    const guess = inputProblem(key, name, input) ? undefined : key.candidates(name, input)[0];
    // The mock's input fits the agent's schema, which need not be the scenario's.
    const isAsAsked = asked && callLabel(asked.call) === callLabel({ name, input });
    const expected = guess || isAsAsked ? (credited ?? guess) : undefined;
    const simulated = this.simulatedFor(asked?.recorded.conversation).runnableFor(name, input, expected ?? null);
    const runnable = mcpClient && hangUp ? cancellable(simulated, hangUp) : simulated;
    if (!asked) {
      runs.noteStray(name, input);
      return runCall(runnable, clock);
    }
    const { call, recorded } = asked;
    if (call.startMs !== null && !hasFailed(call)) {
      // A loop that has given up waiting for a read is right to try it again.
      const isRetry = call.effect === "read" && (call.endMs === null || this.abandoned.has(call));
      recorded.builder.tool(call, { wasRepeated: true, wasGivenUp: isRetry || undefined });
      return runCall(runnable, clock);
    }

    const startMs = call.startMs ?? clock.now();
    const run: ServedRun = {
      label: callLabel(call),
      asked,
      event: mcpClient ? { startMs, mcpClient } : { startMs },
      startMs,
    };
    this.lone.start(run);
    runs.update(run);
    const output = await runCall(runnable, clock);
    run.finishedMs = clock.now();
    const wasNeedless = output.outcome !== "cancelled" && (await this.lone.delayForSiblings(run, run.finishedMs));
    this.lone.end(run);
    const endMs = clock.now();
    run.content = output.content;
    if (hangUp?.aborted) this.abandoned.add(run.asked.call);
    runs.update(run, toolEndEvent({ ...output, startMs, endMs }));
    // If the loop was waiting only for this call, the delay is no part of its time.
    if (wasNeedless && !run.asked.recorded.traced.calls.some(isRunning))
      runs.update(run, { pausedMs: roundMs(endMs - run.finishedMs) });
    return output;
  }

  private simulatedFor(conversation: RecordedConversation | undefined): SimulatedTools {
    const { scenario, seed, trial = conversation?.number ?? 0 } = this.options;
    return getOrAdd(this.simulated, conversation ?? this, () => new SimulatedTools(scenario, this.clock, seed, trial));
  }
}
