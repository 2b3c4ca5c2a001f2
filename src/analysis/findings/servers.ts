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

/** Compares when the calls ended with when they would have, both side by side and one at a time. */
function queueIn(calls: ServedCall[]): (TrialFinding & { costMs: number }) | undefined {
  const inOrder = calls.toSorted(byStart);
  const freeEndMs = Math.max(...inOrder.map((call) => call.startMs + call.aloneMs));
  const queuedEndMs = inOrder.reduce((endMs, call) => Math.max(endMs, call.startMs) + call.aloneMs, 0);
  const waitMs = queuedEndMs - freeEndMs;
  if (!(waitMs >= Math.max(MIN_WAIT.ms, MIN_WAIT.share * Math.max(...calls.map((call) => call.aloneMs)))))
    return undefined;
  const endMs = Math.max(...calls.map((call) => call.endMs));
  const costMs = endMs - freeEndMs;
  if (costMs < WAIT_SEEN.least * waitMs) return undefined;
  const { server, startMs } = inOrder[0] as ServedCall;
  const asQueued = costMs > WAIT_SEEN.worse * waitMs ? "even longer than" : "as long as";
  const evidence = `The server "${server}" took ${formatMs(endMs - startMs)} for ${calls.length} calls to ${toolNamesOf(calls)} that overlapped, ${asQueued} they take one at a time. From their times alone, ${formatMs(freeEndMs - startMs)} would do.`;
  return { kind: "server-serial", evidence, costMs };
}

export function serverSerial(waits: readonly Wait[]): TrialFinding | undefined {
  let finding: ReturnType<typeof queueIn>;
  for (const { request, serverCalls } of waits) {
    const calls = request.calls.filter(isTimed).flatMap((call) => {
      const served = serverCalls(call);
      return served && served.aloneMs >= 0 && call.outcome === "ok" ? { ...call, ...served } : [];
    });
    for (const ofServer of groupBy(calls, ({ server }) => server)) {
      // A lock may cover the whole server, or only one tool.
      const found = [ofServer, ...groupBy(ofServer, ({ name }) => name)].map(queueIn).find(Boolean);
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
    return { kind: "server-busy", evidence };
  }
  return undefined;
}
