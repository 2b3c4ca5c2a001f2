import type { Fault, ModelRequest, ToolCall } from "../../trace/trace.js";

/** These are noted on the response whose calls they concern. The others show in the request that follows it. */
const ON_THE_RESPONSE: Fault["kind"][] = ["late-call", "hung-calls", "unsafe-overlap", "broken-tool"];

/** The calls that a fault of this request is about. */
export function callsAtFault(
  { kind }: Fault,
  request: ModelRequest,
  previous: ModelRequest | undefined,
  isLast: boolean,
): readonly ToolCall[] {
  const isAbandoned = isLast && request.calls.length > 0 && (kind === "missing-result" || kind === "lost-siblings");
  return ON_THE_RESPONSE.includes(kind) || isAbandoned || !previous ? request.calls : previous.calls;
}
