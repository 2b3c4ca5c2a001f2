import { sum } from "d3-array";
import { present } from "../base/lists.js";
import type { ArmKind } from "../trace/strategies.js";
import { isTimed } from "../trace/trace.js";

import { type Behaviour, isSound, ownMs, TOLERANCE, toleranceMs } from "./behaviour.js";
import type { RealWaits, Skips } from "./skipping.js";

/** Says what a quick run leaves in doubt. */

/** Two of abreast's own waits of the same length can measure this far apart, and further if abreast stalled. */
const TIMER_JITTER_MS = 10;
/** These show in the order of calls, and no skip is made while a read is owed, so they were seen in real time. */
const SEEN_IN_ORDER: readonly string[] = ["ran-serially", "partly-serial", "write-race", "over-limit"];

/** One thing that a quick run cannot show. It is settled by any run that waited as long for the same `topic`. */
export interface Doubt {
  topic: string;
  ms: number;
  /** How much shorter that wait may be. The default is the tolerance for times. */
  slackMs?: number;
  /** The waits that a twin must make in real time. With "all", it also runs alone. */
  realWaits: NonNullable<RealWaits>;
  /** Whether the doubt is about something that went wrong. */
  isFailure?: boolean;
}

/** An agent's timeout cannot fire in a wait that is skipped. Each tool, and each kind of conversation, may have its own. */
export function timeoutDoubts(behaviour: Behaviour, skips: Skips | undefined): Doubt[] {
  const { trace } = behaviour;
  const slackMs = TIMER_JITTER_MS + (trace.stallMs ?? 0);
  const batchSlackMs = TOLERANCE.ms + Math.min(ownMs(behaviour), toleranceMs(behaviour.wallMs));
  const ofRequests = trace.requests.flatMap((request, index): Doubt[] => {
    const { role, name } = trace.conversations?.[request.conversation] ?? {};
    const responseMs = isTimed(request) ? request.endMs - request.startMs : 0;
    const lastEndMs = request.calls.reduce((last, { endMs }) => Math.max(last, endMs ?? 0), 0);
    return [
      { topic: `response ${role} ${name}`, ms: responseMs, slackMs, realWaits: index },
      { topic: `silence ${role} ${name}`, ms: skips?.silences.get(index) ?? 0, slackMs, realWaits: index },
      {
        topic: "batch",
        ms: Math.max(0, lastEndMs - (request.endMs ?? lastEndMs)),
        slackMs: batchSlackMs,
        realWaits: "tools",
      },
    ];
  });
  const tools = [...(skips?.longestRuns ?? [])];
  return [
    ...ofRequests,
    ...tools.map(([name, ms]): Doubt => ({ topic: `tool ${name}`, ms, slackMs, realWaits: "tools" })),
  ];
}

/**
 * An agent that only reacts to abreast is not slowed by a skip, or by another run. One that pauses may have a timer
 * that began before a skip, such as a rate limiter's, or may be waiting for a file that the other run has locked.
 * `company` names the run if it did not run alone.
 */
export function timingDoubts(behaviour: Behaviour, kind: ArmKind, company: string | undefined): Doubt[] {
  const { trace, wallMs, findings, hasFaults, wentWrong, delays } = behaviour;
  const pausedMs = sum(delays.filter((ms) => ms > TOLERANCE.ms));
  const isFailure = !isSound(behaviour);
  const faults: unknown[] = trace.requests.flatMap((request) => request.faults?.map((fault) => fault.kind) ?? []);
  const timed = findings.filter((each) => !SEEN_IN_ORDER.includes(each) && !faults.includes(each));
  const whole = (topic: string, ms = 0): Doubt => ({ topic: `${kind} ${topic}`, ms, realWaits: "all", isFailure });
  const hasOnlyFaults = hasFaults && !timed.length && !findings.some((each) => SEEN_IN_ORDER.includes(each));
  return present([
    !hasOnlyFaults && pausedMs > toleranceMs(wallMs) && whole(`pauses ${findings}`, pausedMs),
    !hasOnlyFaults && trace.requests.some(({ conversation }) => conversation > 0) && whole(`conversations ${findings}`),
    timed.length > 0 && whole(`findings ${timed}`),
    hasFaults && company && whole(`faults ${findings}`),
    wentWrong && !hasFaults && whole(`failure ${trace.failure?.message} ${company}`),
  ]);
}
