import { asText } from "../base/json.js";
import type { Effect } from "./schema.js";

/** Guesses from a tool's name and description whether it reads or writes. Every command that must guess asks here. */

export interface ToolEffect {
  effect: Effect;
  /** It may write, but nothing shows that it does. */
  unsure?: true;
  /** The reason for a guess, as the end of a sentence that has "because". It is unset for an effect that was stated. */
  why?: string;
}

const setOf = (words: string): Set<string> => new Set(words.split(/\s+/));

const READING_VERBS = setOf(
  `get list read search find fetch lookup look retrieve describe view show grep glob count inspect
  ls rg webfetch websearch codesearch todoread`,
);
/** These count anywhere in a name. */
const WRITING_VERBS = setOf(
  `create update delete remove write edit set put post send add insert save book buy pay cancel move rename apply patch
  upload submit commit push merge deploy kill stop reset replace append click charge refund reserve transfer ship drop
  destroy purge truncate erase wipe publish notify approve revoke grant modify register assign terminate upsert
  restart withdraw adjust disable enable escalate invite promote rebook reschedule subscribe unsubscribe increment
  decrement overwrite persist consume dequeue enqueue multiedit todowrite`,
);
/** These are often nouns, as in read_file, so they count only where a verb would stand. */
const MAYBE_WRITING = setOf(
  `archive cache change checkin checkout claim clear close credit debit email file forward issue lock log mark open place
  record release reply schedule sign start store sync tag`,
);
/** A tool that takes any statement of these languages can write with it. */
const QUERY_LANGUAGES = setOf("sql database db graphql cypher");
const CONJUNCTIONS = setOf("and or then");
/** These begin the description of a read, although they say too little in a name. */
const DESCRIBES_READ = /^(calculate|check(?!s? (in|out)\b)|compute|estimate|query|return|track)s?\b/;

/** An MCP tool's name begins with the name of its server, which is left out. */
export function wordsOfName(name: string): string[] {
  return name
    .replace(/^mcp__.*__/, "")
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .replace(/(?<![a-z])check[^a-z](in|out)(?![a-z])/g, "check$1")
    .split(/[^a-z]+/)
    .filter(Boolean);
}

const isReading = (word = ""): boolean => READING_VERBS.has(word);
const isWriting = (word = ""): boolean => WRITING_VERBS.has(word);

/** The first word of a name that may change something. */
function changingWord(words: string[]): string | undefined {
  return words.find((word, index) => {
    if (isWriting(word)) return true;
    if (QUERY_LANGUAGES.has(word)) return !words.some(isReading);
    // In file_search, the first word is what is searched.
    if (index === 0) return MAYBE_WRITING.has(word) && !isReading(words.at(-1));
    if (!CONJUNCTIONS.has(words[index - 1] ?? "")) return false;
    // What is joined to a verb is a verb too, known or not.
    return MAYBE_WRITING.has(word) || (isReading(words[index - 2]) && !isReading(word));
  });
}

function effectInDescription(name: string, description: unknown): Effect | undefined {
  const [sentence = ""] = asText(description).trim().toLowerCase().split(/\.\s/, 1);
  const [, word = "", article] = /^([a-z]+)( (?:an?|the|one|this|some)\b)?/.exec(sentence) ?? [];
  const forms = (verb: string): string[] => [verb, verb.replace(/(?<=[cs]h)es$|s$/, "")];
  const changes = (verb: string): boolean => forms(verb).some((form) => isWriting(form) || MAYBE_WRITING.has(form));
  // Without an article, the word may be a noun, as in "Refund rules for an order".
  if (changes(word)) return article ? "write" : undefined;
  const laterVerbs = sentence.matchAll(/\b(?:and|then) ([a-z]+) (?:an?|the|it|its|them)\b/g);
  if ([...laterVerbs].some(([, verb = ""]) => changes(verb))) return "write";
  // "Return the item" describes return_item.
  const isRead = forms(word).some(isReading) || (DESCRIBES_READ.test(sentence) && !/return/i.test(name));
  return isRead ? "read" : undefined;
}

/** Returns `undefined` if neither the name nor the description says anything. */
export function guessEffect(name: string, description?: unknown): ToolEffect | undefined {
  // A tool named just "add" does arithmetic.
  const words = name === "add" ? [] : wordsOfName(name);
  const described = effectInDescription(name, description);
  const firstVerb = words.find((word) => isReading(word) || isWriting(word));
  const joinsWrite = words.some((word, index) => isWriting(word) && CONJUNCTIONS.has(words[index - 1] ?? ""));
  if (isWriting(firstVerb) || joinsWrite) {
    return described === "read"
      ? { effect: "write", unsure: true, why: "its name suggests a write, and its description a read" }
      : { effect: "write", why: "its name says so" };
  }
  if (described === "write") return { effect: "write", why: "its description says so" };
  const changing = changingWord(words);
  if (changing) return { effect: "write", unsure: true, why: `"${changing}" in its name may mean a change` };
  if (firstVerb) return { effect: "read", why: "its name says so" };
  return described && { effect: described, why: "its description says so" };
}
