import type { Clock } from "../base/clock.js";
import { canonical } from "../base/json.js";
import type { RecordedConversation, Recorder } from "../observe/recorder.js";
import { toolAnswers } from "../observe/results.js";
import { AnswerKey } from "../scenario/answer-key.js";
import { matches } from "../scenario/inputs.js";
import type { Scenario } from "../scenario/schema.js";
import { runCall, type ToolOutput } from "../tools/batch.js";
import { inputProblem, SimulatedTools } from "../tools/simulated-tools.js";
import { noteDone } from "../tools/traced-call.js";
import { hasFailed, type ModelRequest, type ToolCall } from "../trace/trace.js";

/**
 * A quick tool can finish before a busy machine has sent the next call, which would make a concurrent loop look
 * serial. So a call that would finish alone is held up to this long for a sibling to arrive.
 */
const MAX_DELAY_MS = 400;
const MAX_DELAYS_PER_RESPONSE = 3;

/** Serves a scenario's tools to someone else's loop, and notes in the trace when each call started and ended. */
export class ServedTools {
  private readonly key: AnswerKey;
  private readonly simulatedTools = new WeakMap<object, SimulatedTools>();
  private readonly delaysLeft = new WeakMap<ModelRequest, number>();
  private readonly delayed = new Set<() => void>();
  private readonly running = new Set<ToolCall>();

  /** With a `trial`, the clock is that trial's alone. Without, each conversation is a trial, and they share it. */
  constructor(
    readonly scenario: Scenario,
    private readonly recorder: Recorder,
    private readonly clock: Clock,
    private readonly draws: { seed: number; trial?: number },
  ) {
    this.key = AnswerKey.of(scenario);
  }

  /** `whenKnown` waits while a response that may hold this call is still on its way. */
  async call(name: string, input: unknown, whenKnown?: () => Promise<void> | undefined): Promise<ToolOutput> {
    let found = this.find(name, input);
    for (let wait = found ? undefined : whenKnown?.(); wait; wait = found ? undefined : whenKnown?.()) {
      await wait;
      found = this.find(name, input);
    }
    const guess = inputProblem(this.key, name, input) ? undefined : this.key.candidates(name, input)[0];
    const expected = guess && (this.key.byId.get(found?.call.expected ?? "") ?? guess);
    const runnable = this.simulatedToolsOf(found?.conversation).runnableFor(name, input, expected ?? null);
    if (!found) return runCall(runnable, this.clock);

    const { call, request } = found;
    if (call.startMs !== null && (this.running.has(call) || !hasFailed(call))) {
      call.wasRepeated = true;
      return runCall(runnable, this.clock);
    }
    const startMs = call.startMs ?? this.clock.now();
    call.startMs = startMs;
    if (request.calls.some((other) => this.running.has(other))) this.delaysLeft.set(request, 0);
    this.running.add(call);
    for (const release of this.delayed) release();
    const ending = await runCall(runnable, this.clock);
    await this.delayForSiblings(request, startMs);
    this.running.delete(call);
    noteDone(call, { ...ending, startMs, endMs: this.clock.now() });
    toolAnswers.set(call, ending.content);
    return ending;
  }

  private simulatedToolsOf(conversation: RecordedConversation | undefined): SimulatedTools {
    const { seed, trial = conversation?.number ?? 0 } = this.draws;
    const simulated =
      this.simulatedTools.get(conversation ?? this) ?? new SimulatedTools(this.scenario, this.clock, seed, trial);
    this.simulatedTools.set(conversation ?? this, simulated);
    return simulated;
  }

  /** The model's call that this is: one not yet started, or else one that the loop is running again. */
  private find(
    name: string,
    input: unknown,
  ): { call: ToolCall; request: ModelRequest; conversation: RecordedConversation } | undefined {
    const text = canonical(input);
    const tests: ((call: ToolCall) => boolean)[] = [
      (call) => call.startMs === null && matches(call.input, input) && canonical(call.input) === text,
      (call) => call.startMs === null && matches(call.input, input),
      (call) => hasFailed(call) && !this.running.has(call) && matches(call.input, input),
      (call) => canonical(call.input) === text,
    ];
    const newestFirst = [...this.recorder.open].reverse();
    for (const test of tests) {
      for (const { traced: request, conversation } of newestFirst) {
        const call = request.calls.find((candidate) => candidate.name === name && test(candidate));
        if (call) return { call, request, conversation };
      }
    }
    return undefined;
  }

  private async delayForSiblings(request: ModelRequest, startMs: number): Promise<void> {
    const finishedMs = this.clock.now();
    const until = Math.max(startMs, request.endMs ?? 0) + MAX_DELAY_MS;
    const left = this.delaysLeft.get(request) ?? MAX_DELAYS_PER_RESPONSE;
    const isAwaitingSibling = request.endMs !== null && request.calls.some((call) => call.startMs === null);
    if (!left || !isAwaitingSibling || finishedMs >= until) return;
    this.delaysLeft.set(request, left - 1);
    const timer = new AbortController();
    let release = (): void => {};
    const sibling = new Promise<boolean>((resolve) => {
      release = () => resolve(true);
    });
    this.delayed.add(release);
    const didArrive = await Promise.race([sibling, this.clock.sleepUntil(until, timer.signal)]);
    this.delayed.delete(release);
    timer.abort();
    // The loop was only waiting for this call, so the hold is no part of its time.
    if (!didArrive && this.draws.trial !== undefined) this.clock.reset(finishedMs);
  }
}
