import { dereference, type OutputUnit, validate } from "@cfworker/json-schema";
import { type AnyJson, isRecord } from "./json.js";
import { remembered } from "./recent.js";

/** Checks values against JSON schemas that other programs wrote. Its limits are counts, so no result depends on speed. */

/** References can make a small schema take exponential time, so one check follows at most this many. */
const MAX_REFERENCES = 200_000;
/** A pattern that may take exponential time is tried only on strings of up to this length. */
const MAX_BACKTRACKED_LENGTH = 16;

/** Whether a repeated group holds a repetition or a choice, as in `(a+)+`. Only such a pattern can take exponential time. */
function mayBacktrack(pattern: string): boolean {
  const tokens = pattern.replace(/\\.|\[(?:\\.|[^\]\\])*\]/gs, "x").replaceAll("(?", "(");
  const hasChoice = [false];
  for (const [token, repeat] of tokens.matchAll(/\)([*+]|\{\d+,\}|\{(?:\d+,)?\d\d)?|[(*+?|,]/g)) {
    if (token === "(") hasChoice.push(false);
    else {
      const isInside = token.startsWith(")") ? hasChoice.pop() : true;
      if (isInside && repeat) return true;
      hasChoice[hasChoice.length - 1] ||= Boolean(isInside || repeat);
    }
  }
  return false;
}

function checkable(key: string, value: unknown): unknown {
  // The validator's own pattern for this format backtracks.
  if (key === "format" && value === "url") return "uri";
  if (key !== "pattern" || typeof value !== "string") return value;
  // Python and plain JavaScript allow escapes such as `\-`, which the validator's Unicode mode rejects.
  const pattern = value.replace(/\\(.)/gs, (whole, character: string) =>
    /[ !"#%&',\-:;<=>@_`~]/.test(character) ? `\\x${character.charCodeAt(0).toString(16)}` : whole,
  );
  return mayBacktrack(pattern) ? `^[^]{${MAX_BACKTRACKED_LENGTH + 1}}|${pattern}` : pattern;
}

class JsonSchema {
  private readonly root: AnyJson;
  private readonly lookup: ReturnType<typeof dereference>;

  constructor(text: string) {
    this.root = JSON.parse(text, checkable);
    this.lookup = dereference(this.root);
  }

  /** Returns the most specific reason why a value does not fit. Throws if the schema is unusable. */
  error(value: unknown): OutputUnit | undefined {
    let followed = 0;
    const counted = new Proxy(this.lookup, {
      get(lookup, uri: string) {
        if (++followed > MAX_REFERENCES) throw new RangeError("The schema follows too many references.");
        return lookup[uri];
      },
    });
    return validate(value, this.root, "2020-12", counted).errors.at(-1);
  }
}

/** Every request brings a freshly parsed schema, so they are kept by their text. */
const schemaFromText = remembered((text: string) => new JsonSchema(text));

/** Returns where and why a value does not fit, or `null` if it fits or if the schema is missing or unusable. */
export function schemaProblem(value: unknown, schema: AnyJson): string | null {
  if (!isRecord(schema)) return null;
  try {
    const error = schemaFromText(JSON.stringify(schema)).error(value);
    return error ? `${error.instanceLocation.replace(/^#\/?/, "") || "input"}: ${error.error}` : null;
  } catch {
    // The value is not to blame for a schema that cannot be used, such as one with a remote $ref.
    return null;
  }
}
