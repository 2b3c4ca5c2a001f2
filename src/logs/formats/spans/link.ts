import { partsIn, partsOf, textIn } from "../../../api/turns.js";
import type { Call, ToolResult } from "../../../api/wire.js";
import { canonical, digest } from "../../../base/json.js";
import type { Interval } from "../../../trace/intervals.js";
import type { Execution, Inference } from "./inference.js";
import { ancestor, type Node, scopeOf } from "./tree.js";

/** Sorts model requests into conversations, and gives each call its tool's span and its result. */

export interface LinkedCall extends Call {
  request: LinkedRequest;
  run?: { span: Node; result: string };
  sentBack?: ToolResult;
}

export interface LinkedRequest extends Omit<Inference, "input" | "output"> {
  span: Node;
  conversation: LinkedRequest[];
  userText: string;
  calls: LinkedCall[];
  /** `listed`: the span has the response. `hidden`: it has not. `several`: it covers a whole loop of responses. */
  content: "listed" | "hidden" | "several";
}

/** Where to look for what a span belongs to: its own agent, and then all the agents of its tool or trace. */
const scopesOf = (span: Node): [own: string, wider: string] => [scopeOf(span, "agent", "tool"), scopeOf(span, "tool")];

/** Some servers reuse ids, so the nearest call with an id comes first. An id also links one trace to another. */
const idKeys = (scopes: string[], id: string): string[] =>
  id ? [...scopes, ""].map((scope) => `${scope} #${id}`) : [];

function nameKeys(scopes: string[], { name, input }: Call): string[] {
  return [`${name} ${digest(canonical(input))}`, name].flatMap((key) => scopes.map((scope) => `${scope} ${key}`));
}

/** The calls of one request that share a key. The first `ran` of them have a tool span. */
interface Alike {
  request: LinkedRequest;
  calls: LinkedCall[];
  ran: number;
}

function nextToRun(alike: Alike | undefined): LinkedCall | undefined {
  while (alike?.calls[alike.ran]?.run) alike.ran++;
  return alike?.calls[alike.ran];
}

export class Linker {
  readonly conversations: LinkedRequest[][] = [];
  /** Whether a tool ran after a response that, by its span, made no call. */
  hasUnaskedTools = false;
  /** The latest request in each scope, with each opening, and with each response id. */
  private readonly latest = new Map<string, LinkedRequest>();
  /** For each key, the calls that have it in the latest request that has any. */
  private readonly calls = new Map<string, Alike>();

  addRequest(span: Node, { input, output, ...inference }: Inference): void {
    const scopes = scopesOf(span);
    const lastResponse = input.findLastIndex(({ role }) => role === "assistant");
    const added = input.slice(lastResponse + 1);
    const results = partsOf(partsIn(added), "result");
    const prompt = textIn(input.filter(({ role }) => role === "user").slice(0, 1), "user");
    const opening = `${scopes[0]} ${digest(inference.system + prompt)}`;
    const inScope = this.latest.get(scopes[0]);
    const isOpening = input.length > 0 && lastResponse < 0 && !results.length;
    const [answered] = [...results, ...partsOf(input[lastResponse]?.parts ?? [], "call")].flatMap(
      ({ id }) => this.find(idKeys(scopes, id)) ?? [],
    );
    // Several agents may share a scope. Only their prompts tell them apart, and a failed opening may be sent again.
    const samePrompt = this.latest.get(opening);
    const guess = isOpening ? (samePrompt?.span.error ? samePrompt : undefined) : (samePrompt ?? inScope);
    const parent = this.latest.get(`#${inference.previousResponseId || " "}`) ?? answered?.request ?? guess;
    if (parent) this.pairResults(parent, partsOf(partsIn(input), "result"), results);

    const calls = partsOf(output ?? [], "call");
    const isListed = calls.length > 0 || (output !== undefined && inference.stop !== "tool_use");
    const request: LinkedRequest = {
      ...inference,
      span,
      conversation: parent?.conversation ?? [],
      userText: textIn(parent ? added : input, "user"),
      calls: [],
      content: partsOf(output ?? [], "result").length ? "several" : isListed ? "listed" : "hidden",
    };
    if (request.conversation.push(request) === 1) this.conversations.push(request.conversation);
    for (const key of [scopes[0], opening, `#${inference.responseId}`]) this.latest.set(key, request);
    for (const call of calls) this.addCall(request, call, [...idKeys(scopes, call.id), ...nameKeys(scopes, call)]);
  }

  /** Returns false if the span belongs to no request. */
  addExecution(span: Node, { result, ...asked }: Execution): boolean {
    const scopes = scopesOf(span);
    const inScope = this.latest.get(scopes[0]);
    const sameId = this.find(idKeys(scopes, asked.id));
    const byName = (): LinkedCall | undefined =>
      nameKeys(scopes, asked).flatMap((key) => nextToRun(this.calls.get(key)) ?? [])[0];
    let call = sameId ? nextToRun(sameId) : byName();
    // The same id again is a retry of the tool, or a second span for it, and not another call.
    if (!call && inScope && sameId?.request !== inScope) {
      if (inScope.content === "hidden" && !inScope.span.error)
        call = this.addCall(inScope, asked, idKeys(scopes, asked.id));
      // An SDK that runs the tools itself may have one span for its whole loop, with only the last response in it.
      else if (!inScope.calls.length && ancestor(span, (other) => other === inScope.span)) inScope.content = "several";
      else this.hasUnaskedTools ||= !inScope.calls.length && !sameId;
    }
    if (call) call.run = { span, result };
    return Boolean(call ?? sameId ?? inScope);
  }

  private find(keys: string[]): Alike | undefined {
    return keys.map((key) => this.calls.get(key)).find(Boolean);
  }

  private addCall(request: LinkedRequest, { id, name, input }: Call, keys: string[]): LinkedCall {
    const call = { id, name, input, request };
    request.calls.push(call);
    for (const key of new Set(keys)) {
      const others = this.calls.get(key);
      if (others?.request === request) others.calls.push(call);
      else this.calls.set(key, { request, calls: [call], ran: 0 });
    }
    return call;
  }

  /** Where ids do not pair them, results follow in the order of their calls. */
  private pairResults({ calls }: LinkedRequest, history: ToolResult[], added: ToolResult[]): void {
    const byId = new Map(history.map((result) => [result.id, result]));
    for (const [index, call] of calls.entries())
      call.sentBack ??= (call.id && byId.get(call.id)) || (added.length === calls.length ? added[index] : undefined);
  }
}

/** Corrects the times of a response and its tools for how spans are timed. */

/** JavaScript's SDK rounds a span's start down to a millisecond, and Langfuse rounds both ends. */
const ROUNDING_MS = 1;
/** A tool as quick as this may end before the next has started, even in a loop that starts them together. */
const INSTANT_MS = 5;

export function toolTimes({ calls }: LinkedRequest, next: LinkedRequest | undefined): Map<LinkedCall, Interval> {
  const times = new Map<LinkedCall, Interval>();
  for (const call of calls) {
    const { startMs = null, endMs = null } = call.run?.span ?? {};
    if (startMs === null || endMs === null || endMs < startMs) continue;
    // A tool cannot start after its result was sent, so such a span is on another clock.
    const sentMs = (call.sentBack && next?.span.startMs) ?? Number.POSITIVE_INFINITY;
    if (startMs <= sentMs + ROUNDING_MS) times.set(call, { startMs, endMs });
  }
  const inOrder = [...times.values()].sort((a, b) => a.startMs - b.startMs || a.endMs - b.endMs);
  for (const [index, time] of inOrder.entries()) {
    const nextStartMs = inOrder[index + 1]?.startMs;
    if (nextStartMs === undefined || time.endMs > nextStartMs + ROUNDING_MS) continue;
    time.endMs = time.endMs - time.startMs < INSTANT_MS ? time.startMs : Math.min(time.endMs, nextStartMs);
  }
  return times;
}

/** Some frameworks keep a model's span open while its tools run. Then the response ended when they started. */
export function responseEndMs({ span, streamsTools }: LinkedRequest, times: Map<LinkedCall, Interval>): number | null {
  let toolsMs: number | undefined;
  for (const [{ run }, { startMs }] of times) {
    if (streamsTools) toolsMs = Math.max(toolsMs ?? startMs, startMs);
    else if (run && ancestor(run.span, (other) => other === span)) toolsMs = Math.min(toolsMs ?? startMs, startMs);
  }
  return span.endMs === null ? null : Math.min(span.endMs, toolsMs ?? span.endMs);
}
