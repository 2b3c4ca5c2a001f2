import { partsOf } from "../../../api/turns.js";
import { getOrAdd, present } from "../../../base/lists.js";
import { type LogFileContext, Unreadable } from "../../format.js";
import { type Inference, inferenceOf } from "./conventions/index.js";
import { ancestor, type Node } from "./tree.js";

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
