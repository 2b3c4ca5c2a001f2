import type { VNode } from "preact";

/** Lets a long name, such as mcp__warehouse__get_stock, wrap between its words. */
export function breakable(text: string): (string | VNode)[] {
  return text.split(/(?<=[_/])(?![_/])/).flatMap((word, index) => (index ? [<wbr />, word] : [word]));
}
