import { formatMs } from "../../base/format.js";
import { groupBy } from "../../base/lists.js";
import type { Scenario } from "../../scenario/schema.js";
import type { Step } from "../../trace/conversations.js";
import { isTimed, type TimedCall } from "../../trace/trace.js";
import { MIN_SERVER_SAVING_MS } from "../overlap.js";
import { wasTurnedAway } from "../server-calls.js";
import type { TrialFinding } from "./kinds.js";
import { toolNamesOf } from "./loop.js";

/** Finds what an MCP server did with calls that were sent together. */

/** A queue must cost at least this time, and this share of the longest call, to be told from their variation. */
const MIN_WAIT = { ms: MIN_SERVER_SAVING_MS, share: 0.25 };
/** The share of a queue's wait that calls must show, and the share at which the server is worse than a queue. */
const WAIT_SEEN = { least: 0.8, worse: 1.5 };

const aloneMs = (call: TimedCall): number => call.alone?.ms ?? Number.NaN;

/** Compares when the calls ended with when they would have, both side by side and one at a time. */
function queueIn(calls: TimedCall[]): (TrialFinding & { costMs: number }) | undefined {
  const inOrder = calls.toSorted((a, b) => a.startMs - b.startMs);
  const freeEndMs = Math.max(...inOrder.map((call) => call.startMs + aloneMs(call)));
  const queuedEndMs = inOrder.reduce((endMs, call) => Math.max(endMs, call.startMs) + aloneMs(call), 0);
  const waitMs = queuedEndMs - freeEndMs;
  if (!(waitMs >= Math.max(MIN_WAIT.ms, MIN_WAIT.share * Math.max(...calls.map(aloneMs))))) return undefined;
  const endMs = Math.max(...calls.map((call) => call.endMs));
  const costMs = endMs - freeEndMs;
  if (costMs < WAIT_SEEN.least * waitMs) return undefined;
  const { server, startMs } = inOrder[0] as TimedCall;
  const asQueued = costMs > WAIT_SEEN.worse * waitMs ? "even longer than" : "as long as";
  const evidence = `The server "${server}" took ${formatMs(endMs - startMs)} for ${calls.length} calls to ${toolNamesOf(calls)} that overlapped, ${asQueued} they take one at a time. From their times alone, ${formatMs(freeEndMs - startMs)} would do.`;
  return { kind: "server-serial", evidence, costMs };
}

export function serverSerial(steps: readonly Step[]): TrialFinding | undefined {
  let finding: ReturnType<typeof queueIn>;
  for (const { request } of steps) {
    const calls = request.calls.filter(isTimed).filter((call) => call.alone && call.outcome === "ok");
    for (const ofServer of groupBy(calls, ({ server }) => server)) {
      // A lock may cover the whole server, or only one tool.
      const found = [ofServer, ...groupBy(ofServer, ({ name }) => name)].map(queueIn).find(Boolean);
      if (found && finding) finding.costMs += found.costMs;
      else finding ??= found;
    }
  }
  return finding;
}

export function serverBusy(steps: readonly Step[], { tools, calls }: Scenario): TrialFinding | undefined {
  const failsOnPurpose = (name: string): boolean =>
    tools.some((tool) => tool.name === name && tool.fails) || calls.some((call) => call.tool === name && call.fails);
  for (const { request } of steps) {
    const refused = request.calls.filter((call) => wasTurnedAway(call, request.calls) && !failsOnPurpose(call.name));
    if (!refused[0]) continue;
    const evidence = `The server "${refused[0].server}" refused ${refused.length} of ${request.calls.length} calls that were sent together, to ${toolNamesOf(refused)}. The same calls succeeded alone.`;
    return { kind: "server-busy", evidence };
  }
  return undefined;
}
