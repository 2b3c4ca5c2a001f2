import type { Secrets } from "../base/secrets.js";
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
