import type { Secrets } from "../base/secrets.js";
import type { Scenario } from "../scenario/schema.js";
import type { Trace } from "./trace.js";

/** Takes credentials out of all that a server, a model or an agent wrote. What abreast wrote itself stays whole. */
export function redactTrace(trace: Trace, secrets: Secrets): void {
  const clean = <Holder>(holder: Holder, ...fields: (keyof Holder)[]): void => {
    for (const field of fields) if (holder[field] !== undefined) holder[field] = secrets.redactAll(holder[field]);
  };
  if (trace.failure) clean(trace.failure, "message");
  for (const request of trace.requests) {
    clean(request, "model", "detail");
    for (const fault of request.faults ?? []) clean(fault, "evidence");
    for (const call of request.calls) clean(call, "id", "name", "input", "error");
  }
}

/** A real tool's error can hold anything, and no list of patterns finds every secret. So it is shown, but not kept. */
export function removeToolErrors({ requests }: Trace, { tools }: Scenario, show: (text: string) => void): void {
  const real = new Set(tools.filter((tool) => tool.run).map((tool) => tool.name));
  for (const call of requests.flatMap(({ calls }) => calls)) {
    if (call.outcome !== "error" || !call.error || !real.has(call.name)) continue;
    // A long error was cut, and its last word could be half of a key, which would no longer be recognised.
    show(`The tool ${call.name} failed: ${call.error.replace(/\S*…$/, "…")}`);
    call.error = "The tool's function failed. Its error was shown on the terminal, and is not saved.";
  }
}
