import type { Row } from "../analysis/row.js";
import type { TextBlock } from "./blocks.js";

/** A gate's rule, a stopped run and another set-up may all quote one error. Only its first mention is kept. */
export function withoutRepeats(blocks: TextBlock[], rows: readonly Row[]): TextBlock[] {
  // Inside another sentence, a message may lose its full stop.
  const messages = rows.flatMap(({ failures }) => failures.map(({ message }) => message.replace(/\.$/, "")));
  const errors = [...new Set(messages)].sort((a, b) => b.length - a.length);
  const firstSections = new Map<string, string>();
  let section = "";
  const once = (text: string): string => {
    const error = errors.find((each) => text.includes(each));
    if (!error) return text;
    const first = firstSections.get(error);
    if (first === undefined) firstSections.set(error, section);
    const pointer =
      first === section || text.startsWith(`${first} was`) ? "See the error above" : `See the error of ${first}`;
    return first === undefined ? text : text.split(error).join(pointer);
  };
  return blocks.map((block) => {
    if (block.type === "heading") section = block.text.replace(/ · [\d,]+ trial.*/, "");
    if (block.type === "text") return { ...block, text: block.text.split("\n").map(once).join("\n") };
    if (block.type !== "items") return block;
    return { ...block, items: block.items.map((item) => ({ ...item, text: once(item.text) })) };
  });
}
