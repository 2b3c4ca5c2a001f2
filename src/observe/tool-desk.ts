import type { Clock } from "../base/clock.js";
import { canonical } from "../base/json.js";
import { AnswerKey } from "../scenario/answer-key.js";
import { matches } from "../scenario/inputs.js";
import type { Scenario } from "../scenario/schema.js";
import { type Ending, runJob } from "../tools/batch.js";
import { inputProblem, Toolbox } from "../tools/toolbox.js";
import { noteDone } from "../tools/traced-call.js";
import { hasFailed, type ModelRequest, type ToolCall } from "../trace/trace.js";
import type { Conversation, Recorder } from "./recorder.js";
import { toolAnswers } from "./results.js";

/**
 * A quick tool can finish before a busy machine has sent the next call, which would make a concurrent loop look
 * serial. So a call that would finish alone is held up to this long for a sibling to arrive.
 */
const HOLD_MS = 400;
const MOST_HOLDS_PER_RESPONSE = 3;

/** Serves a scenario's tools to someone else's loop, and notes in the trace when each call started and ended. */
export class ToolDesk {
  private readonly key: AnswerKey;
  private readonly toolboxes = new WeakMap<object, Toolbox>();
  private readonly holdsLeft = new WeakMap<ModelRequest, number>();
  private readonly held = new Set<() => void>();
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
  async call(name: string, input: unknown, whenKnown?: () => Promise<void> | undefined): Promise<Ending> {
    let found = this.find(name, input);
    for (let wait = found ? undefined : whenKnown?.(); wait; wait = found ? undefined : whenKnown?.()) {
      await wait;
      found = this.find(name, input);
    }
    const guess = inputProblem(this.key, name, input) ? undefined : this.key.candidates(name, input)[0];
    const expected = guess && (this.key.byId.get(found?.call.expected ?? "") ?? guess);
    const job = this.toolboxOf(found?.conversation).jobFor(name, input, expected ?? null);
    if (!found) return runJob(job, this.clock);

    const { call, request } = found;
    if (call.startMs !== null && (this.running.has(call) || !hasFailed(call))) {
      call.wasRepeated = true;
      return runJob(job, this.clock);
    }
    const startMs = call.startMs ?? this.clock.now();
    call.startMs = startMs;
    if (request.calls.some((other) => this.running.has(other))) this.holdsLeft.set(request, 0);
    this.running.add(call);
    for (const release of this.held) release();
    const ending = await runJob(job, this.clock);
    await this.holdForSiblings(request, startMs);
    this.running.delete(call);
    noteDone(call, { ...ending, startMs, endMs: this.clock.now() });
    toolAnswers.set(call, ending.content);
    return ending;
  }

  private toolboxOf(conversation: Conversation | undefined): Toolbox {
    const { seed, trial = conversation?.number ?? 0 } = this.draws;
    const toolbox = this.toolboxes.get(conversation ?? this) ?? new Toolbox(this.scenario, this.clock, seed, trial);
    this.toolboxes.set(conversation ?? this, toolbox);
    return toolbox;
  }

  /** The model's call that this is: one not yet started, or else one that the loop is running again. */
  private find(
    name: string,
    input: unknown,
  ): { call: ToolCall; request: ModelRequest; conversation: Conversation } | undefined {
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

  private async holdForSiblings(request: ModelRequest, startMs: number): Promise<void> {
    const finishedMs = this.clock.now();
    const until = Math.max(startMs, request.endMs ?? 0) + HOLD_MS;
    const left = this.holdsLeft.get(request) ?? MOST_HOLDS_PER_RESPONSE;
    const isAwaitingSibling = request.endMs !== null && request.calls.some((call) => call.startMs === null);
    if (!left || !isAwaitingSibling || finishedMs >= until) return;
    this.holdsLeft.set(request, left - 1);
    const timer = new AbortController();
    let release = (): void => {};
    const sibling = new Promise<boolean>((resolve) => {
      release = () => resolve(true);
    });
    this.held.add(release);
    const didArrive = await Promise.race([sibling, this.clock.sleepUntil(until, timer.signal)]);
    this.held.delete(release);
    timer.abort();
    // The loop was only waiting for this call, so the hold is no part of its time.
    if (!didArrive && this.draws.trial !== undefined) this.clock.reset(finishedMs);
  }
}
