import { type Context, createContext, Script } from "node:vm";
import { dereference, type OutputUnit, validate } from "@cfworker/json-schema";
import { type AnyJson, isRecord } from "./json.js";
import { remembered } from "./recent.js";

/** Checks values against JSON schemas that other programs wrote. */

const TIME_LIMIT_MS = 500;
/** Only regular expressions, references and branches can make work on a schema take exponential time. */
const MAY_BE_SLOW = /"(pattern|patternProperties|format|anyOf|oneOf|if|\$ref|\$recursiveRef|\$dynamicRef)":/;

let timer: { script: Script; context: Context } | undefined;

/** Python and plain JavaScript allow escapes such as `\-`, which the validator's Unicode mode rejects. */
function withUnicodeEscapes(key: string, value: unknown): unknown {
  if (key !== "pattern" || typeof value !== "string") return value;
  return value.replace(/\\(.)/gs, (whole, character: string) =>
    /[ !"#%&',\-:;<=>@_`~]/.test(character) ? `\\x${character.charCodeAt(0).toString(16)}` : whole,
  );
}

export class JsonSchema {
  readonly root: AnyJson;
  private readonly lookup: ReturnType<typeof dereference>;
  private readonly mayBeSlow: boolean;

  constructor(text: string) {
    this.root = JSON.parse(text, text.includes("\\\\") ? withUnicodeEscapes : undefined);
    this.lookup = dereference(this.root);
    this.mayBeSlow = MAY_BE_SLOW.test(text);
  }

  /** Returns what the `$ref` of a part of this schema points at, or `undefined` if that is in another document. */
  target(part: AnyJson): AnyJson {
    return this.lookup[part.__absolute_ref__ ?? part.$ref];
  }

  /** Returns the most specific reason why a value does not fit a part of this schema. Throws if it is unusable. */
  error(value: unknown, part: AnyJson = this.root): OutputUnit | undefined {
    return validate(value, part, "2020-12", this.lookup).errors.at(-1);
  }

  /** Runs work that uses this schema, and throws if it takes too long. Only `vm` can interrupt a regular expression. */
  limited<Result>(work: () => Result): Result {
    if (!this.mayBeSlow) return work();
    timer ??= { script: new Script("work()"), context: createContext() };
    timer.context.work = work;
    return timer.script.runInContext(timer.context, { timeout: TIME_LIMIT_MS });
  }
}

/** Every request brings a freshly parsed schema, so they are kept by their text. Throws if it is unusable. */
export const schemaFromText = remembered((text: string) => new JsonSchema(text));

/** Returns where and why a value does not fit, or `null` if it fits or if the schema is missing or unusable. */
export function schemaProblem(value: unknown, schema: AnyJson): string | null {
  if (!isRecord(schema)) return null;
  try {
    const parsed = schemaFromText(JSON.stringify(schema));
    const error = parsed.limited(() => parsed.error(value));
    return error ? `${error.instanceLocation.replace(/^#\/?/, "") || "input"}: ${error.error}` : null;
  } catch {
    // The value is not to blame for a schema that cannot be used, such as one with a remote $ref.
    return null;
  }
}
