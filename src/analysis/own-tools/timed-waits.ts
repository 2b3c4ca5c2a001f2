import { conversationsOf, type Step, withoutPauses } from "../../trace/conversations.js";
import { coveredMs } from "../../trace/intervals.js";
import type { ModelRequest, ToolCall, Trace } from "../../trace/trace.js";
import { type ConversationSpan, gapAfter, interruptedSteps, Nesting } from "../trial/waits.js";

/** The wait after a response with calls. */
export interface TimedWait {
  step: Step;
  /** The index of its request in the trace. */
  index: number;
  script: string | undefined;
  /** For each call, a key that the same call has in every run. It is unset for a call that was not expected. */
  keys: Map<ToolCall, string>;
  gapMs: number;
  endMs: number;
  /** The app reached its step limit and went on to the next user turn, so the gap is not a tool's time. */
  isInterrupted: boolean;
  nesting: Nesting;
}

/** How long a call took alone. */
export interface SoloSample {
  gapMs: number;
  /** The conversations that its tool had. A serial run makes them slower, so their time must be replaced. */
  nested?: { ms: number; kinds: string[]; hadRounds: boolean };
}

export function waitsIn(recorded: Trace): TimedWait[] {
  const trace = withoutPauses(recorded);
  const conversations = conversationsOf(trace);
  const nesting = new Nesting(trace, conversations);
  const indexes = new Map(trace.requests.map((request, index) => [request, index]));
  return conversations.flatMap(({ role, name: script, steps }) => {
    const answered = role === "main" ? steps.filter(({ request, next }) => request.calls.length && next) : [];
    const interrupted = interruptedSteps(steps);
    const attempts = new Map<string, number>();
    return answered.flatMap((step) => {
      const { request } = step;
      const keys = new Map<ToolCall, string>();
      for (const call of request.calls) {
        if (call.expected === null || call.isFinal) continue;
        const attempt = attempts.get(call.expected) ?? 0;
        attempts.set(call.expected, attempt + 1);
        // A call that fails takes another time than one that succeeds.
        keys.set(call, `${attempt} ${call.outcome} ${callKey(script, call.expected)}`);
      }
      const gapMs = gapAfter(step);
      if (gapMs === null) return [];
      const [index, endMs] = [indexes.get(request) as number, (request.endMs as number) + gapMs];
      return {
        step,
        index,
        script,
        keys,
        gapMs,
        endMs,
        isInterrupted: interrupted.has(step),
        nesting,
      };
    });
  });
}

/** Call ids are unique only within a script. */
export const callKey = (script: string | undefined, id: string): string => JSON.stringify([script, id]);

/** The keys of the call that started a request's conversation, of the call that started that one's, and so on. */
export function starterKeys(trace: Trace, { conversation }: ModelRequest): string[] {
  const { request = -1, call = -1 } = trace.conversations?.[conversation]?.startedBy ?? {};
  const starter = trace.requests[request];
  const id = starter?.calls[call]?.expected;
  if (!starter || !id) return [];
  return [callKey(trace.conversations?.[starter.conversation]?.name, id), ...starterKeys(trace, starter)];
}

/** Conversations of the same kind in two runs are taken for twins. */
function kindOf({ conversation: { name, role, missingTools, steps } }: ConversationSpan): string {
  return name ?? JSON.stringify([role, missingTools, steps[0]?.request.model]);
}

function unlinkedIn({ step: { request }, endMs, nesting }: TimedWait): ConversationSpan[] {
  const fromMs = request.calls[0]?.readyMs ?? (request.endMs as number);
  return nesting.unlinkedIn(fromMs, endMs).filter(({ conversation }) => conversation.number !== request.conversation);
}

/** Measures the only call of a wait. */
export function sampleOf(wait: TimedWait, call: ToolCall): SoloSample {
  const { gapMs, endMs } = wait;
  const shareOf = (spans: ConversationSpan[]): number => coveredMs(spans, endMs - gapMs, endMs);
  const linked = wait.nesting.startedBy(call);
  const spans = linked.length ? linked : unlinkedIn(wait);
  const ms = shareOf(spans);
  if (!linked.length && ms <= gapMs / 2) return { gapMs };
  const hadRounds = spans.some(({ conversation }) => conversation.steps.length > 1);
  return { gapMs, nested: { ms, kinds: spans.map(kindOf), hadRounds } };
}

/** Returns a function that gives the conversations which a call of this wait had, given its samples. */
export function twinFinder(wait: TimedWait): (call: ToolCall, samples: readonly SoloSample[]) => ConversationSpan[] {
  let unclaimed: ConversationSpan[] | undefined;
  return (call, samples) => {
    const linked = wait.nesting.startedBy(call);
    const kinds = samples.find(({ nested }) => nested)?.nested?.kinds;
    if (linked.length || !kinds) return linked;
    unclaimed ??= unlinkedIn(wait);
    const spans = unclaimed;
    return kinds.flatMap((kind) => {
      const place = spans.findIndex((span) => kindOf(span) === kind);
      return place < 0 ? [] : spans.splice(place, 1);
    });
  };
}

/** How long the call would take alone if its conversations took as long as `twins`. It is empty if that is unknown. */
export function timesWith(samples: readonly SoloSample[], twins: ConversationSpan[], untilMs: number): number[] {
  const twinMs = coveredMs(twins, 0, untilMs);
  return samples.flatMap(({ gapMs, nested }) => {
    if (nested && twins.length) return gapMs - nested.ms + twinMs;
    return nested?.hadRounds ? [] : gapMs;
  });
}
