import { formatMs } from "../../base/format.js";
import { groupBy } from "../../base/lists.js";
import type { Scenario } from "../../scenario/schema.js";
import { byStart } from "../../trace/intervals.js";
import { isTimed, type TimedCall } from "../../trace/trace.js";
import { MIN_SERVER_SAVING_MS, type ServerCall } from "../trial/durations.js";
import type { Wait } from "../trial/waits.js";
import type { TrialFinding } from "./kinds.js";
import { toolNamesOf } from "./loop.js";

/** Finds what an MCP server did with calls that were sent together. */

/** A queue must cost at least this time, and this share of the longest call, to be told from their variation. */
const MIN_WAIT = { ms: MIN_SERVER_SAVING_MS, share: 0.25 };
/** The share of a queue's wait that calls must show, and the share at which the server is worse than a queue. */
const WAIT_SEEN = { least: 0.8, worse: 1.5 };

type ServedCall = TimedCall & ServerCall;

interface Queueing {
  /** How much later the calls ended than they would have side by side, and how much a queue would explain. */
  costMs: number;
  waitMs: number;
  tookMs: number;
}

/** The one rule for a server that runs calls in turn. It compares when they ended with when they would have, both ways. */
export function queueIn(calls: (TimedCall & { aloneMs: number })[]): Queueing | undefined {
  const inOrder = calls.toSorted(byStart);
  const freeEndMs = Math.max(...inOrder.map((call) => call.startMs + call.aloneMs));
  const queuedEndMs = inOrder.reduce((endMs, call) => Math.max(endMs, call.startMs) + call.aloneMs, 0);
  const waitMs = queuedEndMs - freeEndMs;
  if (!(waitMs >= Math.max(MIN_WAIT.ms, MIN_WAIT.share * Math.max(...calls.map((call) => call.aloneMs)))))
    return undefined;
  const endMs = Math.max(...calls.map((call) => call.endMs));
  const costMs = endMs - freeEndMs;
  return costMs < WAIT_SEEN.least * waitMs ? undefined : { costMs, waitMs, tookMs: endMs - (inOrder[0]?.startMs ?? 0) };
}

function serialFinding(calls: ServedCall[]): (TrialFinding & { costMs: number }) | undefined {
  const queueing = queueIn(calls);
  if (!queueing) return undefined;
  const { costMs, waitMs, tookMs } = queueing;
  const asQueued = costMs > WAIT_SEEN.worse * waitMs ? "even longer than" : "as long as";
  const evidence = `The server "${calls[0]?.server}" took ${formatMs(tookMs)} for ${calls.length} calls to ${toolNamesOf(calls)} that overlapped, ${asQueued} they take one at a time. From their times alone, ${formatMs(tookMs - costMs)} would do.`;
  return { kind: "server-serial", evidence, costMs, calls };
}

export function serverSerial(waits: readonly Wait[]): TrialFinding | undefined {
  let finding: ReturnType<typeof serialFinding>;
  for (const { request, serverCalls } of waits) {
    const calls = request.calls.filter(isTimed).flatMap((call) => {
      const served = serverCalls(call);
      return served && served.aloneMs >= 0 && call.outcome === "ok" && !call.lock ? { ...call, ...served } : [];
    });
    for (const ofServer of groupBy(calls, ({ server }) => server)) {
      // A lock may cover the whole server, or only one tool.
      const found = [ofServer, ...groupBy(ofServer, ({ name }) => name)].map(serialFinding).find(Boolean);
      if (found && finding) finding.costMs += found.costMs;
      else finding ??= found;
    }
  }
  return finding;
}

export function serverBusy(waits: readonly Wait[], { tools, calls }: Scenario): TrialFinding | undefined {
  const failsOnPurpose = (name: string): boolean =>
    tools.some((tool) => tool.name === name && tool.fails) || calls.some((call) => call.tool === name && call.fails);
  for (const wait of waits) {
    const { request } = wait;
    const refused = request.calls.filter((call) => wait.wasRefused(call) && !failsOnPurpose(call.name));
    if (!refused[0]) continue;
    const evidence = `The server "${wait.serverCalls(refused[0])?.server}" refused ${refused.length} of ${request.calls.length} calls that were sent together, to ${toolNamesOf(refused)}. The same calls succeeded alone.`;
    return { kind: "server-busy", evidence, calls: refused };
  }
  return undefined;
}
