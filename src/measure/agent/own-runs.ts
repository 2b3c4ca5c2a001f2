import { greatest } from "d3-array";
import { isRecord, parseJson } from "../../base/json.js";
import { getOrAdd } from "../../base/lists.js";
import type { Sighting } from "../../preload/protocol.js";
import type { ModelRequest, ToolCall } from "../../trace/trace.js";

/** Finds which of the model's calls each run that a preload saw was for. */

/** One run of an app's own tool, with its times on the trace's clock. */
export interface OwnRun extends Sighting {
  enteredMs: number;
}

/** The clocks of two processes may differ by this much. */
export const CLOCK_ERROR_MS = 5;

interface Asked {
  request: ModelRequest;
  call: ToolCall;
  values: string[];
}

/** A function gets its arguments in a shape of its own, so only their values can be compared. */
function valuesIn(data: unknown): string[] {
  if (Array.isArray(data) || isRecord(data)) return Object.values(data).flatMap(valuesIn);
  return data === null || data === undefined ? [] : [String(data)];
}

/** Gives each call's runs, earliest first. A run that could be of several conversations is of none. */
export function runsByCall(requests: readonly ModelRequest[], runs: OwnRun[]): Map<ToolCall, OwnRun[]> {
  const [byId, byName] = [new Map<string | undefined, Asked[]>(), new Map<string | undefined, Asked[]>()];
  for (const request of requests) {
    for (const call of request.calls) {
      const asked = { request, call, values: valuesIn(call.input) };
      getOrAdd(byId, call.id, () => []).push(asked);
      getOrAdd(byName, call.name, () => []).push(asked);
    }
  }
  const found = new Map<ToolCall, OwnRun[]>();
  const place = (run: OwnRun, isExact: boolean): boolean => {
    const withId = byId.get(run.id);
    const asked = (withId ?? byName.get(run.name) ?? []).filter(
      ({ request }) => Number(request.startMs) <= run.enteredMs,
    );
    const open = asked.filter(({ request }) => run.enteredMs <= (request.answeredMs ?? run.enteredMs) + CLOCK_ERROR_MS);
    // A call that the loop has given up may still be run.
    const possible = open.length ? open : asked.filter(({ call }) => call.sentBack === "error" && !found.has(call));
    const given = new Set(valuesIn(parseJson(run.input ?? "") ?? run.input));
    const shared = ({ values }: Asked): number => values.filter((value) => given.has(value)).length;
    const fitting = possible.filter((each) =>
      isExact ? (withId && possible.length === 1) || shared(each) === each.values.length : !found.has(each.call),
    );
    const rank = (each: Asked): number => shared(each) + (found.has(each.call) ? 0 : given.size + 1);
    const best = greatest(fitting, rank);
    if (!best) return false;
    const isAmbiguous = fitting.some((each) => each.request !== best.request && rank(each) === rank(best));
    if (!isAmbiguous) getOrAdd(found, best.call, () => []).push(run);
    return true;
  };
  // The app may have changed a call's input before its function got it.
  const inOrder = runs.toSorted((a, b) => a.enteredMs - b.enteredMs);
  for (const run of inOrder.filter((each) => !place(each, true))) place(run, false);
  return found;
}
