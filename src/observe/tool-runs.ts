import { LRUCache } from "lru-cache";
import type { ToolResult } from "../api/wire.js";
import { canonical } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import { reportsFailure } from "../mock/traced-call.js";
import { matches } from "../scenario/inputs.js";
import type { CallEvent } from "../trace/builder.js";
import { callLabel, hasFailed, isRunning, type ToolCall } from "../trace/trace.js";
import type { AskedCall, RecordedRequest } from "./conversation.js";

/** A response with no running tool and no activity for this long has probably been abandoned. */
const IDLE_MS = 2_000;
const NOT_RUN: CallEvent = { startMs: null, endMs: null, outcome: null, error: undefined, pausedMs: undefined };

/** One run of a tool that abreast serves. */
export interface ToolRun {
  /** The `callLabel` of the calls that it could be for. */
  label: string;
  /** The call that it is credited to. */
  asked: AskedCall;
  event: CallEvent;
  /** What the tool answered. Traces hold no results. */
  content?: string;
}

/**
 * Credits the runs of served tools to the model's calls. A run does not say which conversation it is for, so where
 * several have asked for the same thing, the first to ask gets it. That is corrected when each sends its results.
 */
export class ToolRuns {
  /** The responses whose calls may still be run, oldest first. */
  readonly open = new Set<RecordedRequest>();
  private readonly byCall = new WeakMap<ToolCall, ToolRun>();
  /** The calls that the loop answered with an error before they had started, by their label. */
  private readonly givenUp = new LRUCache<string, AskedCall>({ maxSize: LIMITS.calls, sizeCalculation: () => 1 });
  private hasRuns = false;

  answerTo(call: ToolCall): string | undefined {
    return this.byCall.get(call)?.content;
  }

  /** The call that a run is for: one that has not started, or else one that the loop is running again. */
  find(name: string, input: unknown, nowMs: number): AskedCall | undefined {
    const text = canonical(input);
    const isDue = (call: ToolCall): boolean => call.startMs === null && (call.readyMs ?? 0) <= nowMs;
    const tests: ((call: ToolCall) => boolean)[] = [
      (call) => isDue(call) && matches(call.input, input) && canonical(call.input) === text,
      (call) => isDue(call) && matches(call.input, input),
      // The loop is retrying a call, or has started one before the stream showed it to be complete.
      (call) => (hasFailed(call) || call.startMs === null) && matches(call.input, input),
      (call) => canonical(call.input) === text,
      // The loop has repaired arguments that were not JSON.
      (call) => call.startMs === null && typeof call.input === "string",
    ];
    const isActive = ({ traced }: RecordedRequest): boolean =>
      traced.calls.some(
        (call) => isRunning(call) || nowMs - (call.endMs ?? call.readyMs ?? traced.endMs ?? nowMs) < IDLE_MS,
      );
    const all = [...this.open];
    const ordered = all.length > 1 ? [...all.filter(isActive), ...all.reverse()] : all;
    for (const test of tests) {
      for (const recorded of ordered) {
        const call = recorded.traced.calls.find((each) => each.name === name && test(each));
        if (call) return { call, recorded };
      }
    }
    return undefined;
  }

  noteGivenUp(asked: AskedCall): void {
    this.givenUp.set(callLabel(asked.call), asked);
  }

  /** Records a run that no open call has asked for. */
  noteStray(name: string, input: unknown): void {
    const label = callLabel({ name, input });
    const { recorded } = this.givenUp.get(label) ?? {};
    this.givenUp.delete(label);
    const evidence = `The loop told the model that ${name} had failed or timed out, and ran it afterwards.`;
    recorded?.builder.fault(recorded.traced, { kind: "late-call", evidence });
  }

  update(run: ToolRun, event: CallEvent = {}): void {
    const { call, recorded } = run.asked;
    run.event = { ...NOT_RUN, ...run.event, ...event };
    this.hasRuns = true;
    this.byCall.set(call, run);
    recorded.builder.tool(call, run.event);
  }

  /**
   * A conversation has sent its results, so its runs have ended. It takes the earliest finished runs that can be its
   * own, because a later run may be the only one that fits a conversation which was answered after it.
   */
  reassign(recorded: RecordedRequest, results: readonly (ToolResult | undefined)[]): void {
    const { calls } = recorded.traced;
    if (!this.hasRuns || !this.open.size) return;
    const finished = [recorded, ...this.open].flatMap(({ traced }) =>
      traced.calls.flatMap((call) => (call.endMs === null ? [] : (this.byCall.get(call) ?? []))),
    );
    finished.sort((a, b) => (a.event.startMs ?? 0) - (b.event.startMs ?? 0));
    let [lastEndMs, lastWriteEndMs] = [0, 0];
    for (const [index, call] of calls.entries()) {
      const result = results[index];
      if (!result) continue;
      const label = callLabel(call);
      // A call that the loop skipped comes back as an error, and must not take another conversation's success.
      const fits = ({ label: other, event }: ToolRun): boolean =>
        other === label &&
        (event.startMs ?? 0) >= (call.readyMs ?? 0) &&
        (event.outcome !== "ok" || !reportsFailure(result, null));
      // The runs of two sound conversations must not be paired so that they look like a race.
      const safeMs = call.effect === "write" ? lastEndMs : lastWriteEndMs;
      const theirs = finished.find((run) => fits(run) && (run.event.startMs ?? 0) >= safeMs) ?? finished.find(fits);
      if (!theirs) continue;
      finished.splice(finished.indexOf(theirs), 1);
      this.swap({ call, recorded }, theirs);
      lastEndMs = Math.max(lastEndMs, call.endMs ?? 0);
      if (call.effect === "write") lastWriteEndMs = lastEndMs;
    }
  }

  private swap(asked: AskedCall, theirs: ToolRun): void {
    const [ours, other] = [this.byCall.get(asked.call), theirs.asked];
    this.byCall.delete(other.call);
    other.recorded.builder.tool(other.call, NOT_RUN);
    if (ours) this.update(Object.assign(ours, { asked: other }));
    this.update(Object.assign(theirs, { asked }));
  }
}
