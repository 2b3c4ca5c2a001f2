import { partsOf } from "../../../api/turns.js";
import { getOrAdd, present } from "../../../base/lists.js";
import { type LogFileContext, Unreadable } from "../../format.js";
import { type Operation, operationOf } from "./conventions.js";
import { type Inference, inferenceOf } from "./inference.js";
import type { Span } from "./span.js";

/** No real trace is this deep, but a damaged one may loop. */
const MAX_DEPTH = 200;

export interface Node extends Span {
  place: string;
  operation?: Operation;
  parent?: Node;
}

/** Collects the spans of a file. They are exported as they end, children first, and some in several pieces. */
export class SpanTree {
  private readonly nodes = new Map<string, Node>();

  add(span: Span, place: string): void {
    const known = getOrAdd(this.nodes, span.id || place, () => Object.assign(span, { place }));
    if (known === span) return;
    // A span that was exported twice has the same events both times.
    if (known.startMs === null || span.startMs === null) for (const event of span.events) known.events.push(event);
    if (known.startMs === null && span.startMs !== null) known.place = place;
    for (const key of ["parentId", "traceId", "name"] as const) known[key] ||= span[key];
    for (const key of ["startMs", "endMs"] as const) known[key] = span[key] ?? known[key];
    known.error ??= span.error;
    for (const [key, value] of Object.entries(span.attributes)) known.attributes[key] = value ?? known.attributes[key];
  }

  /** The spans by their start, each with its parent and its operation. */
  inOrder(attempt: (place: string, read: () => void) => void): Node[] {
    const nodes = [...this.nodes.values()].sort((a, b) => (a.startMs ?? 0) - (b.startMs ?? 0));
    for (const node of nodes) {
      node.parent = this.nodes.get(node.parentId);
      attempt(node.place, () => {
        node.operation = operationOf(node);
      });
    }
    return nodes;
  }
}

/** The nearest span above this one that passes the test. */
export function ancestor(node: Node, test: (other: Node) => unknown): Node | undefined {
  let { parent } = node;
  for (let depth = 0; parent && depth < MAX_DEPTH; depth++, parent = parent.parent) if (test(parent)) return parent;
  return undefined;
}

/** The id of the nearest span above this one that has one of the operations, or else that of the trace. */
export function scopeOf(node: Node, ...operations: Operation[]): string {
  const owner = ancestor(node, ({ operation }) => operation && operations.includes(operation));
  return owner?.id ?? node.traceId;
}

/** Finds each model request once, although a framework and the SDK under it may each make a span for it. */

const startsBeforeEnd = (later: Node, earlier: Node): boolean =>
  later.startMs === null || earlier.endMs === null || later.startMs <= earlier.endMs;

/** The model span that this one is directly inside. One that had already ended only leaked its context. */
function wrapperOf(node: Node): Node | undefined {
  const outer = ancestor(node, ({ operation }) => operation && operation !== "other");
  return outer?.operation === "model" && startsBeforeEnd(node, outer) ? outer : undefined;
}

/** No request is wrapped this often, but a damaged trace may loop. */
const MAX_LAYERS = 8;

interface ReadRequest {
  node: Node;
  spans: Node[];
  inference: Inference;
}

/** Instrumentations that share no context make spans side by side. An id is not enough, as some servers reuse them. */
function areTwins(earlier: ReadRequest, later: ReadRequest): boolean {
  const [a, b] = [earlier.inference.usage, later.inference.usage];
  const isSameLength = !a || !b || a.outputTokens === b.outputTokens;
  return isSameLength && earlier.node.name !== later.node.name && startsBeforeEnd(later.node, earlier.node);
}

export function requestsIn(nodes: Node[], reading: LogFileContext): Map<Node, Inference> {
  const models = nodes.filter(({ operation }) => operation === "model");
  const inside = new Map<Node, Node[]>();
  for (const node of models) {
    const wrapper = wrapperOf(node);
    if (wrapper) getOrAdd(inside, wrapper, () => []).push(node);
  }
  // A wrapper may have content that the span inside lacks. It describes that span only if no other succeeded.
  const wrappers = new Map<Node, Node>();
  for (const [wrapper, inner] of inside) {
    const [only, another] = inner.filter(({ error }) => !error);
    if (only && !another) wrappers.set(only, wrapper);
  }

  const requests = new Map<Node, Inference>();
  const byId = new Map<string, ReadRequest>();
  for (const node of models) {
    if (inside.has(node)) continue;
    reading.attempt(node.place, () => {
      const spans = [node];
      for (let outer = wrappers.get(node); outer && spans.length < MAX_LAYERS; outer = wrappers.get(outer))
        spans.push(outer);
      const inference = inferenceOf(spans);
      if (node.startMs !== null && node.endMs === null && !inference.output && !inference.usage && !node.error)
        throw new Unreadable("a model request that had not ended");
      const read = { node, spans, inference };
      const ids = present([inference.responseId, partsOf(inference.output ?? [], "call")[0]?.id]);
      const twin = ids.map((id) => byId.get(id)).find((earlier) => earlier && areTwins(earlier, read));
      if (twin) requests.set(twin.node, inferenceOf([...spans, ...twin.spans]));
      else {
        requests.set(node, inference);
        for (const id of ids) byId.set(id, read);
      }
    });
  }
  return requests;
}
