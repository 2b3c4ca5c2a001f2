import { EventEmitter, once } from "node:events";
import { clientsOf, isMachineBusy, isProcessBusy } from "../base/busy.js";
import { type Clock, roundMs } from "../base/clock.js";
import { nestsDeeperThan, parseJson } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import { getOrAdd } from "../base/lists.js";
import type { RecordedConversation } from "../observe/conversation.js";
import type { ToolRun, ToolRuns } from "../observe/tool-runs.js";
import { AnswerKey } from "../scenario/answer-key.js";
import type { Scenario } from "../scenario/schema.js";
import { resolveName } from "../scenario/tool-names.js";
import { runCall, type ToolOutput } from "../tools/batch.js";
import { inputProblem, SimulatedTools } from "../tools/simulated-tools.js";
import { toolEndEvent } from "../tools/traced-call.js";
import { callLabel, hasFailed, isRunning, type ModelRequest, type ToolCall } from "../trace/trace.js";
import { type Backend, type HttpRequest, type HttpResponse, jsonResponse } from "./backend.js";
import { cancellable } from "./cancellable.js";

/**
 * A quick tool can finish before a busy machine has sent the next call, which would make a concurrent loop look
 * serial. So a call that would finish alone lasts at least this long, to let a sibling arrive.
 */
const MIN_LONE_MS = 50;
/** It lasts longer only while the agent is kept from running, because the agent may have a timeout of its own. */
const MAX_LONE_MS = 400;
const LOOK_EVERY_MS = 5;
const MAX_DELAYS_PER_RESPONSE = 3;

interface Running extends ToolRun {
  startMs: number;
  /** When the tool's own work was done. */
  finishedMs?: number;
  isReleased?: boolean;
  /** The port that it came to, and the processes that were connected there. */
  port?: number;
  clients?: number[];
}

interface Caller {
  port?: number;
  mcpClient?: string;
  /** Aborts if the agent stops waiting for the result. Over MCP, that cancels the call. */
  hangUp?: AbortSignal;
}

/** An MCP client may be a relay, so the processes at the port say nothing about the agent. */
function callerOf({ mcp, headers, signal }: HttpRequest): Caller {
  return mcp
    ? { mcpClient: mcp.client ?? "other", hangUp: signal() }
    : { port: Number(headers.host?.split(":").at(-1)), hangUp: signal() };
}

export interface ToolListeners {
  /** Whether the agent is computing, or waiting for a processor. It gives `undefined` if that is unknown. */
  isAgentBusy?(): boolean | undefined;
  /** Gets the length of each run of a call. */
  onToolRun?(name: string, ms: number): void;
}

/** Serves a scenario's tools to someone else's loop, and records when each call started and ended. */
export class ServedTools {
  private readonly key: AnswerKey;
  private readonly simulated = new WeakMap<object, SimulatedTools>();
  private readonly delaysLeft = new WeakMap<ModelRequest, number>();
  private readonly abandoned = new WeakSet<ToolCall>();
  private readonly running = new Set<Running>();
  private readonly changes = new EventEmitter().setMaxListeners(0);

  constructor(
    private readonly options: { scenario: Scenario; seed: number; trial?: number } & ToolListeners,
    private readonly runs: ToolRuns,
    private readonly clock: Clock,
    private readonly backend: Backend,
  ) {
    this.key = AnswerKey.of(options.scenario);
  }

  async handle(http: HttpRequest, name: string | undefined): Promise<HttpResponse> {
    const { method, body, mcp } = http;
    const headers = { "content-type": "text/plain; charset=utf-8" };
    const text = (status: number, body: string): HttpResponse => ({ status, headers, body });
    if (!name && method === "GET") {
      const { tools } = this.options.scenario;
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
    const { outcome, content } = await this.call(name, input, callerOf(http));
    return text(outcome === "ok" ? 200 : this.key.tools.has(resolveName(this.key.tools, name)) ? 500 : 404, content);
  }

  async call(givenName: string, input: unknown, { port, mcpClient, hangUp }: Caller = {}): Promise<ToolOutput> {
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
    if (!asked) return runCall(runnable, clock);
    const { call, recorded } = asked;
    if (call.startMs !== null && !hasFailed(call)) {
      // A loop that has given up waiting for a read is right to try it again.
      const isRetry = call.effect === "read" && (call.endMs === null || this.abandoned.has(call));
      recorded.builder.tool(call, { wasRepeated: true, wasGivenUp: isRetry || undefined });
      return runCall(runnable, clock);
    }

    const startMs = call.startMs ?? clock.now();
    if (recorded.traced.calls.some(isRunning)) this.delaysLeft.set(recorded.traced, 0);
    const run: Running = {
      label: callLabel(call),
      asked,
      event: mcpClient ? { startMs, mcpClient } : { startMs },
      startMs,
      port,
    };
    runs.update(run);
    this.running.add(run);
    this.changes.emit("change");
    const attemptMs = clock.now();
    const output = await runCall(runnable, clock);
    run.finishedMs = clock.now();
    this.options.onToolRun?.(name, run.finishedMs - attemptMs);
    const wasNeedless = output.outcome !== "cancelled" && (await this.delayForSiblings(run, run.finishedMs));
    this.running.delete(run);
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

  /**
   * Gives whether the result was delayed and no sibling came. Equal runs that began together could be any
   * conversation's, so they are delayed together and end together.
   */
  private async delayForSiblings(run: Running, finishedMs: number): Promise<boolean> {
    const requestOf = ({ asked }: Running): ModelRequest => asked.recorded.traced;
    const left = (request: ModelRequest): number => this.delaysLeft.get(request) ?? MAX_DELAYS_PER_RESPONSE;
    const awaitsSibling = (request: ModelRequest): boolean =>
      left(request) > 0 && request.endMs !== null && request.calls.some((call) => call.startMs === null);
    const isEqual = ({ label, startMs }: Running): boolean =>
      label === run.label && Math.abs(startMs - run.startMs) < MAX_LONE_MS;
    const delayFromMs = (other: Running): number =>
      other.finishedMs === undefined ? finishedMs : Math.max(other.startMs, requestOf(other).endMs ?? 0);
    for (let idleLooks = 0; !run.isReleased; ) {
      const equals = [...this.running].filter(isEqual);
      if (!equals.map(requestOf).some(awaitsSibling)) return false;
      const fromMs = Math.max(...equals.map(delayFromMs));
      const nowMs = this.clock.now();
      // An agent can fall idle because it has just sent a call, which is read before the second look.
      if (nowMs < fromMs + MAX_LONE_MS && idleLooks < 2) {
        const lookMs = Math.max(fromMs + MIN_LONE_MS, nowMs + LOOK_EVERY_MS);
        const isIdle = !(await this.changesBefore(lookMs)) && !this.maySendSibling(run);
        idleLooks = isIdle ? idleLooks + 1 : 0;
        continue;
      }
      for (const each of equals) {
        const wasDelayed = this.clock.now() - (each.finishedMs ?? Number.POSITIVE_INFINITY) > 1;
        if (wasDelayed) this.delaysLeft.set(requestOf(each), left(requestOf(each)) - 1);
        each.isReleased = true;
      }
      this.changes.emit("change");
    }
    return true;
  }

  /** Without the agent's process, this is a guess. So it is made only among reads, where a sound loop is not waiting. */
  private maySendSibling(run: Running): boolean {
    const { scenario, isAgentBusy } = this.options;
    const { call, recorded } = run.asked;
    const isBusy = isAgentBusy?.();
    if (isBusy !== undefined) return isBusy;
    const next = recorded.traced.calls.find(({ startMs }) => startMs === null);
    const couldOverlap = call.effect === "read" && next?.effect === "read" && scenario.max_concurrency !== 1;
    if (!couldOverlap || !isMachineBusy()) return false;
    run.clients ??= run.port ? clientsOf(run.port) : [];
    return !run.clients.length || run.clients.some((pid) => isProcessBusy(pid) !== false);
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
