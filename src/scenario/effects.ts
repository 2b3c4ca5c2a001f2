import type { Effect } from "./schema.js";

const READING_VERBS = new Set(
  "get list read search find fetch lookup look retrieve describe view show grep glob count inspect".split(" "),
);
const WRITING_VERBS = new Set(
  `create update delete remove write edit set put post send add insert save book buy pay cancel move rename apply patch
  upload submit commit push merge deploy kill stop reset replace append click charge refund reserve transfer ship drop
  destroy purge truncate erase wipe publish notify approve revoke grant modify register assign terminate upsert
  restart withdraw`.split(/\s+/),
);

/** An MCP tool's name begins with the name of its server, which is left out. */
export function wordsOfName(name: string): string[] {
  return name
    .replace(/^mcp__.*__/, "")
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .split(/[^a-z]+/);
}

/** Guesses from the first known verb in a tool's name, so get_post is a read. Returns `null` if there is none. */
export function effectFromName(name: string, moreWritingVerbs?: ReadonlySet<string>): Effect | null {
  const words = wordsOfName(name);
  const isWriting = (word: string): boolean => WRITING_VERBS.has(word) || Boolean(moreWritingVerbs?.has(word));
  const verb = words.find((word) => READING_VERBS.has(word) || isWriting(word));
  // A tool named just "add" does arithmetic.
  if (!verb || name === "add") return null;
  const alsoWrites = words.some((word, index) => isWriting(word) && /^(and|or)$/.test(words[index - 1] ?? ""));
  return READING_VERBS.has(verb) && !alsoWrites ? "read" : "write";
}
