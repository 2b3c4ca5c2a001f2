import type { ComponentChildren } from "preact";

/** Marks up parts of a sentence or a name. */

/** `pattern` has one group, and `inside` draws what that matches. */
function marked(
  text: string,
  pattern: RegExp,
  inside: (part: string) => ComponentChildren,
  outside = (part: string): ComponentChildren => part,
): ComponentChildren {
  return text.split(pattern).map((part, index) => (index % 2 ? inside(part) : outside(part)));
}

const unbroken = (part: string): ComponentChildren => <span class="unbroken">{part}</span>;

/** Lets a long name, such as mcp__warehouse__get_stock, wrap between its words. */
export const breakable = (text: string): ComponentChildren => marked(text, /([_/]+)/, (part) => [part, <wbr />]);

/** A line should not break between a number and its unit, or inside a short name such as gpt-5. */
export function keptTogether(text: string): ComponentChildren {
  const pattern = /(\d[\d.]{0,9} m?s\b|(?<!\S)(?=\S{1,20}(?!\S))(?:--\w+|\w+-\w+)(?:-\w+)*)/;
  return marked(text, pattern, unbroken);
}

export const withFlags = (text: string): ComponentChildren => marked(text, /(?<!\S)(--[a-z][a-z-]*)/, unbroken);

/** A fix has its code in backticks. */
export const withCode = (fix: string): ComponentChildren =>
  marked(fix, /`([^`]+)`/, (part) => <code>{part}</code>, withFlags);
