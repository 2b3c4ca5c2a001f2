import type { VNode } from "preact";
import { renderToString } from "preact-render-to-string";
import { plural } from "../../base/format.js";
import { printable } from "../text.js";

/** The bytes that each part of the page may take. With its script and styles, they add up to under 3 MB. */
export const BYTE_BUDGET = {
  gallery: 1_300_000,
  /** The waterfall that shows without the script. */
  waterfall: 150_000,
  notes: 30_000,
  gate: 150_000,
  findings: 150_000,
  /** Any one table or list. It also counts towards its section's budget. */
  list: 100_000,
  /** Set-ups side by side, the changes between runs, or what logs show: a report has only one of these. */
  comparison: 400_000,
  setups: 500_000,
} as const;

/** Our own markup has no control characters, so escaping the whole string changes only text from outside. */
export function markupOf(node: VNode): string {
  return printable(renderToString(node));
}

type Draw<Item> = (item: Item, index: number) => VNode;

/** Draws as many of the first items as fit. */
export function fitting<Item>(items: readonly Item[], bytes: number, draw: Draw<Item>): VNode[] {
  const nodes: VNode[] = [];
  let left = bytes;
  for (const [index, item] of items.entries()) {
    const node = draw(item, index);
    left -= Buffer.byteLength(markupOf(node));
    if (left < 0) break;
    nodes.push(node);
  }
  return nodes;
}

export function LeftOut({ count, noun }: { count: number; noun: string }): VNode | null {
  return count ? (
    <p class="left-out">Left out to keep this page small: {plural(count, noun)}. The .json output has everything.</p>
  ) : null;
}

interface FittedProps<Item> {
  items: readonly Item[];
  bytes: number;
  noun: string;
  draw: Draw<Item>;
}

export function Fitted<Item>({ items, bytes, noun, draw }: FittedProps<Item>): VNode {
  const nodes = fitting(items, bytes, draw);
  return (
    <>
      {nodes}
      <LeftOut count={items.length - nodes.length} noun={noun} />
    </>
  );
}
