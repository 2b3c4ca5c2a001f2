import { sum } from "d3-array";
import { FINDING_KINDS, type FindingKind } from "../analysis/findings/kinds.js";
import { analyseTrial } from "../analysis/trial.js";
import { formatMs, listOf, plural } from "../base/format.js";
import type { Scenario } from "../scenario/schema.js";
import type { ArmKind } from "../trace/strategies.js";
import { hasFaults, type Trace } from "../trace/trace.js";

/** Compares a quick run, in which waits were skipped, with its twin: a second run of the same trial, made as a check. */

/** Times count as equal to within this, or this share if that is more. */
export const TOLERANCE = { ms: 50, share: 0.02 };

export const toleranceMs = (ms: number): number => Math.max(TOLERANCE.ms, TOLERANCE.share * ms);

/** What matters of a run, for comparing it with another. */
export interface Behaviour {
  /** The trace without its pauses. */
  trace: Trace;
  wallMs: number;
  findings: FindingKind[];
  hasFaults: boolean;
  /** It failed, or was not correct. */
  wentWrong: boolean;
  /** For each request and call, how long after abreast's last delivery the agent sent it. */
  delays: number[];
}

function delaysIn({ requests }: Trace): number[] {
  const spans = requests.flatMap((request) => [request, ...request.calls]);
  const ready = requests.flatMap(({ calls }) => calls.map(({ readyMs }) => readyMs));
  const sorted = (times: (number | null)[]): Float64Array =>
    Float64Array.from(times.filter((ms) => ms !== null)).sort();
  const deliveries = sorted([...spans.map(({ endMs }) => endMs), ...ready]);
  let [delivered, lastMs] = [0, 0];
  return Array.from(sorted(spans.map(({ startMs }) => startMs)), (startMs) => {
    for (; Number(deliveries[delivered]) < startMs; delivered++)
      lastMs = Math.max(lastMs, Number(deliveries[delivered]));
    const delayMs = startMs - lastMs;
    lastMs = startMs;
    return delayMs;
  });
}

export function behaviourOf(recorded: Trace, kind: ArmKind, scenario: Scenario): Behaviour {
  const { trace, metrics, findings, mistake } = analyseTrial(recorded, kind, scenario);
  return {
    trace,
    wallMs: metrics.wallMs,
    findings: findings.flatMap((each) => (FINDING_KINDS[each.kind].layer === "loop" ? each.kind : [])).sort(),
    hasFaults: hasFaults(trace),
    wentWrong: Boolean(trace.failure || mistake),
    delays: delaysIn(trace),
  };
}

export const isSound = ({ findings, wentWrong }: Behaviour): boolean => !findings.length && !wentWrong;

function callsIn({ requests }: Trace): string[] {
  return requests.flatMap(({ calls }) =>
    calls.map(({ name, outcome, sentBack, wasRepeated }) => `${name} ${outcome} ${sentBack} ${wasRepeated}`),
  );
}

/** How a twin differs from its quick run, as the end of a sentence about the twin. It is unset if they are alike. */
export function differenceOf(quick: Behaviour, twin: Behaviour, allowedMs: number): string | undefined {
  const aspects: ((behaviour: Behaviour) => string)[] = [
    ({ trace }) => (trace.failure ? "failed" : "completed"),
    ({ findings }) => `had ${findings.length ? listOf(findings) : "no finding"}`,
    ({ trace }) => `made ${plural(trace.requests.length + trace.retries, "request")}`,
    ({ wentWrong }) => (wentWrong ? "was not correct" : "was correct"),
  ];
  const aspect = aspects.find((each) => each(quick) !== each(twin));
  if (aspect) return `${aspect(twin)}, where the quick one ${aspect(quick)}`;
  // What a faulty loop does with its calls can be a matter of chance.
  if (!quick.hasFaults && callsIn(quick.trace).sort().join() !== callsIn(twin.trace).sort().join())
    return "gave the model other results than the quick one did";
  if (!(Math.abs(twin.wallMs - quick.wallMs) > toleranceMs(twin.wallMs) + allowedMs)) return undefined;
  return `took ${formatMs(twin.wallMs)}, where the quick one took ${formatMs(quick.wallMs)}`;
}

/** The time that two runs spent in the agent, which a busy machine can change. */
export const ownMs = (...runs: Behaviour[]): number => sum(runs.flatMap(({ delays }) => delays));
