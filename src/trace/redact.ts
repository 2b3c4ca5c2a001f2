import type { Secrets } from "../base/secrets.js";
import { hidden } from "../scenario/private.js";
import type { Scenario } from "../scenario/schema.js";
import type { ModelRequest, Mutable, ToolCall, Trace } from "./trace.js";

/**
 * Returns a copy that is safe to save. Known credentials are removed from all text that a server, a model or an agent
 * wrote. A real tool's error can contain any secret, so it is passed to `show` and not saved.
 */
export function redacted(trace: Trace, { tools }: Scenario, secrets: Secrets, show: (text: string) => void): Trace {
  const clean = <Holder>(holder: Holder, ...fields: (keyof Holder)[]): Holder => {
    const copy = { ...holder };
    for (const field of fields) if (copy[field] !== undefined) copy[field] = secrets.redactAll(copy[field]);
    return copy;
  };
  const real = new Set(tools.filter((tool) => tool.run).map((tool) => tool.name));
  const withoutRealError = (call: ToolCall): ToolCall => {
    if (call.outcome !== "error" || !call.error || !real.has(call.name)) return call;
    // A long error was cut, and its last word could be half of a key, which redaction would not recognise.
    show(`The tool ${call.name} failed: ${call.error.replace(/\S*…$/, "…")}`);
    return { ...call, error: "The tool's function failed. Its error was shown on the terminal, and is not saved." };
  };
  const requests = trace.requests.map((request) => {
    const copy: Mutable<ModelRequest> = clean(request, "model", "servedModel", "detail", "said");
    if (request.faults) copy.faults = request.faults.map((fault) => clean(fault, "evidence"));
    copy.calls = request.calls.map((call) => clean(withoutRealError(call), "id", "name", "input", "error"));
    return copy;
  });
  return { ...trace, requests, failure: trace.failure && clean(trace.failure, "message") };
}

export function withoutInputs(trace: Trace): Trace {
  const requests = trace.requests.map((request) => ({
    ...request,
    calls: request.calls.map((call) => ({ ...call, input: hidden(call.input) })),
  }));
  return { ...trace, requests };
}

/** Returns a copy without the API's error messages, which can quote a request. They are passed to `show`. */
export function withoutQuotes(trace: Trace, secrets: Secrets, show: (text: string) => void): Trace {
  const requests = trace.requests.map((request) => {
    const { stop, detail } = request;
    if (!detail || (stop !== "rejected" && stop !== "cut")) return request;
    show(`A request failed: ${detail}`);
    return { ...request, detail: /^\d{3}\b/.exec(detail)?.[0] };
  });
  return { ...trace, requests: secrets.redactAll(requests) };
}
