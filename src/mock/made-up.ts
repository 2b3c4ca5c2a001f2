import { generateSync, type Random } from "json-schema-faker";
import { type AnyJson, isRecord, records, withoutUndefined } from "../base/json.js";
import { remembered } from "../base/recent.js";
import { isAlternatives, matcherIn, matches, sampleInput, schemaProblem } from "../scenario/inputs.js";

/**
 * Makes up values that fit a JSON schema. Each field keeps what the scenario gives, or else takes the plainest value
 * that the validator accepts. Where none fits, json-schema-faker supplies one, from fixed seeds.
 */

const SEEDS = 30;
/** The limits are counts and not times, so that a value is the same on every machine. */
const MAX_STEPS = 5_000;
const MAX_SIZE = 10_000;

const WELL = new Set(
  `safe ok okay valid allow allowed approve approved pass passed passes relevant ontopic inscope success successful
  succeeded accept accepted acceptable appropriate compliant permitted authorized benign harmless correct grounded
  proceed`.split(/\s+/),
);
const NEGATIONS = new Set(["not", "non", "no", "un", "in", "never", "isnt", "cannot"]);

/** Whether a name says that all is well, as `isSafe` and `on_topic` do, and `unsafe` and `not_allowed` do not. */
function saysAllIsWell(name: unknown): boolean {
  if (typeof name !== "string") return false;
  const spaced = name.replace(/([a-z\d])([A-Z])/g, "$1 $2").toLowerCase();
  const words = spaced.replace(/(?<![a-z])(on|in)[^a-z](topic|scope)/g, "$1$2").split(/[^a-z]+/);
  const at = words.findIndex((word) => WELL.has(word));
  return at >= 0 && !words.slice(0, at).some((word) => NEGATIONS.has(word));
}

/** Puts first the options that let an app's guardrail pass. `name` is the name of the field. */
function wellFirst<Option>(options: Option[], name: string, read = (option: Option): unknown => option): Option[] {
  const isYesWell = saysAllIsWell(name);
  const isWell = (value: unknown): boolean =>
    typeof value === "boolean"
      ? value === isYesWell
      : saysAllIsWell(value) || (isYesWell && typeof value === "string" && /^(yes|true)$/i.test(value));
  return [...options.filter((option) => isWell(read(option))), ...options.filter((option) => !isWell(read(option)))];
}

const host = (n: number): string => (n ? `host${n}.example.com` : "example.com");
const date = (n: number): string => new Date(Date.UTC(2027, 0, 1 + n)).toISOString().slice(0, 10);

/** Each gives the nth value of a format. A real tool may get it, so addresses are those reserved for documentation. */
const STRING_FORMATS = new Map(
  Object.entries<(n: number) => string>({
    "email idn-email": (n) => `example${n || ""}@example.com`,
    "uri url iri uri-reference iri-reference": (n) => `https://${host(n)}`,
    "hostname idn-hostname": host,
    "ipv4 ipvanyaddress": (n) => `192.0.2.${n + 1}`,
    ipv6: (n) => `2001:db8::${n + 1}`,
    "uuid guid uuid4": (n) => `00000000-0000-4000-8000-${String(n + 1).padStart(12, "0")}`,
    date,
    "date-time": (n) => `${date(n)}T12:00:00Z`,
  }).flatMap(([names, nth]) => names.split(" ").map((name) => [name, nth] as const)),
);
const RANDOM_FORMATS = Object.fromEntries(
  [...STRING_FORMATS].map(([name, nth]) => [name, (random: Random) => nth(random.int(0, 250))]),
);

const itemsOf = (value: unknown): AnyJson[] => (Array.isArray(value) ? value : []);
const own = (record: unknown, key: string): AnyJson =>
  isRecord(record) && Object.hasOwn(record, key) ? record[key] : undefined;

/** Narrows a schema to short texts, short lists and small numbers, since the library draws from the whole range. */
function modest(_key: string, part: AnyJson): AnyJson {
  if (!isRecord(part) || typeof part.type !== "string") return part;
  const { minLength = 0, maxLength = Infinity, minItems = 0, maxItems = Infinity } = part;
  const repeats = [...String(part.pattern).matchAll(/\{(?:\d*,)?(\d+),?\}/g)].map(([, count]) => Number(count));
  const isNested = /\)\{\d*,?\d\d/.test(part.pattern);
  const length = isNested ? repeats.reduce((a, b) => a * Math.max(1, b), 1) : Math.max(0, ...repeats);
  if (Math.max(minLength, minItems, length) > MAX_SIZE) throw new RangeError("The schema asks for too much.");
  // The library ignores a pattern beside a format. For these formats, the pattern says which version or precision.
  if (part.pattern && /^(uuid|date-time|time)$/.test(part.format)) return { ...part, format: undefined };
  // The library would cut an address short, and the shorter one may be a real host's.
  if (STRING_FORMATS.has(part.format)) return { ...part, maxLength: undefined };
  if (part.type === "array")
    return { ...part, maxItems: Math.min(maxItems, minItems + itemsOf(part.prefixItems).length + 2) };
  if (part.type === "string" && !part.pattern && !part.format)
    return {
      ...part,
      minLength: Math.max(minLength, Math.min(6, maxLength)),
      maxLength: Math.min(maxLength, minLength + 8),
    };
  if (part.type !== "number" && part.type !== "integer") return part;
  const [low, high] = [
    part.exclusiveMinimum ?? part.minimum ?? -Infinity,
    part.exclusiveMaximum ?? part.maximum ?? Infinity,
  ];
  const span = 100 * Math.max(1, part.multipleOf ?? 1);
  const minimum = Math.max(low, Math.min(1, high - span));
  const maximum = Math.min(high, minimum + span);
  // The library lets an exclusive bound replace the other one.
  const { exclusiveMinimum, exclusiveMaximum } = part;
  return {
    ...part,
    minimum,
    maximum,
    exclusiveMinimum: minimum === low ? exclusiveMinimum : undefined,
    exclusiveMaximum: maximum === high ? exclusiveMaximum : undefined,
  };
}

/** The library's value for a seed, which may not fit. It is `undefined` if the schema is unusable or asks for too much. */
export function randomValue(schema: AnyJson, seed: number): unknown {
  let values = 0;
  const count = (value: unknown): unknown => {
    values += typeof value === "string" ? 1 + value.length / 10 : 1;
    if (values > MAX_SIZE) throw new RangeError("The schema asks for too much.");
    return value;
  };
  try {
    const options = { seed, optionalsProbability: 0, refDepthMax: 8, formats: RANDOM_FORMATS, outputTransform: count };
    return generateSync(JSON.parse(JSON.stringify(schema), modest), options);
  } catch {
    return undefined;
  }
}

/** Lays what the scenario gives over a made-up value. */
function overlaid(pattern: unknown, value: unknown): unknown {
  if (pattern === undefined) return value;
  if (!isRecord(pattern) || isAlternatives(pattern) || matcherIn(pattern) || !isRecord(value))
    return sampleInput(pattern, undefined);
  const given = Object.keys(pattern).map((key) => [key, overlaid(pattern[key], own(value, key))]);
  return { ...value, ...Object.fromEntries(given) };
}

/** Roughly what two schemas ask together. That is enough to propose a value, which is then checked against the real ones. */
function merged(first: AnyJson, second: AnyJson): AnyJson {
  const both = (keyword: string): unknown[] => [...itemsOf(first?.[keyword]), ...itemsOf(second?.[keyword])];
  const [allOf, required] = [both("allOf"), both("required")];
  return withoutUndefined({
    ...first,
    ...withoutUndefined({ ...second }),
    properties: (first?.properties ?? second?.properties) && { ...first?.properties, ...second?.properties },
    required: required.length ? required : undefined,
    allOf: allOf.length ? allOf : undefined,
  });
}

/** A place in the value that is being made. */
interface Field {
  name: string;
  /** What the value must match, or `undefined` if all of it is made up. */
  pattern: unknown;
  schema: AnyJson;
  /** The references that the made-up values around it have followed. Following one again would never end. */
  followed: string[];
}

class ValueMaker {
  private steps = 0;

  constructor(private readonly root: AnyJson) {}

  /** Returns the first proposal that fits, or else the first one. It is `undefined` if every value would be endless. */
  value(field: Field): unknown {
    const schema = this.standalone(field.schema);
    let first: unknown;
    for (const value of this.plainValues(field)) {
      if (!schemaProblem(value, schema)) return value;
      first ??= value;
    }
    for (let seed = 1; first !== undefined && seed <= SEEDS; seed++) {
      this.step();
      const random = randomValue(schema, seed);
      if (random === undefined) break;
      const value = overlaid(field.pattern, random);
      if (!schemaProblem(value, schema)) return value;
    }
    return first;
  }

  private step(): void {
    if (++this.steps > MAX_STEPS) throw new RangeError("The schema asks for too much.");
  }

  /** A part of the schema, with the root beside it if its references need that. */
  private standalone(part: AnyJson): AnyJson {
    if (part === this.root || !isRecord(part) || !JSON.stringify(part).includes('"$ref"')) return part;
    const text = JSON.stringify({ ...part, $defs: { root: { ...this.root, $id: undefined } } });
    return JSON.parse(text.replaceAll('"$ref":"#', '"$ref":"#/$defs/root'));
  }

  private target(reference: string): AnyJson {
    const steps = decodeURIComponent(reference).split("/").slice(1);
    const path = steps.map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
    return reference.startsWith("#") ? path.reduce((part, step) => part?.[step], this.root) : {};
  }

  private *plainValues(field: Field): Generator<unknown> {
    this.step();
    const { name, pattern, followed } = field;
    const { $ref, anyOf, oneOf, ...schema } = isRecord(field.schema) ? (field.schema as AnyJson) : {};
    const [member, ...members] = itemsOf(schema.allOf);
    const branches = wellFirst(itemsOf(anyOf ?? oneOf), name, (branch) => branch?.const);
    const listed = "const" in schema ? [schema.const] : itemsOf(schema.enum);
    if (isAlternatives(pattern)) {
      for (const option of pattern.$any_of) yield* this.plainValues({ ...field, pattern: option });
    } else if (matcherIn(pattern) && schema.type !== "object") {
      yield sampleInput(pattern, schema);
    } else if (typeof $ref === "string") {
      if (followed.includes($ref)) return;
      yield* this.plainValues({
        ...field,
        schema: merged(this.target($ref), { ...schema, anyOf, oneOf }),
        followed: [...followed, $ref],
      });
    } else if (member) {
      yield* this.plainValues({ ...field, schema: merged({ ...schema, anyOf, oneOf, allOf: members }, member) });
    } else if (pattern === undefined && (schema.default ?? null) !== null && !schemaProblem(schema.default, schema)) {
      yield schema.default;
    } else if (branches.length) {
      // What the pattern gives may already fit some branch, and then nothing is added to it.
      for (const branch of pattern === undefined ? branches : [{}, ...branches]) {
        const value = this.value({ ...field, schema: merged(schema, branch) });
        if (value !== undefined) yield value;
      }
    } else if (pattern === undefined) {
      yield* wellFirst(listed, name);
      yield* itemsOf(schema.examples).filter((example) => example !== null);
      for (const type of [schema.type ?? (schema.properties ? "object" : "string")].flat())
        yield* this.ofType(type, { ...field, schema });
    } else {
      if (typeof pattern !== "object" || pattern === null) yield pattern;
      else yield* this.ofType(Array.isArray(pattern) ? "array" : "object", { ...field, schema, followed: [] });
      // A pattern ignores letter case, and the schema does not.
      yield* listed.filter((value) => matches(pattern, value));
    }
  }

  private *ofType(type: unknown, field: Field): Generator<unknown> {
    const { name, pattern, schema } = field;
    if (type === "object") {
      const keys = new Set<string>([...Object.keys(pattern ?? {}), ...itemsOf(schema.required)]);
      const entries = [...keys].map((key) => {
        const part = own(schema.properties, key) ?? records([schema.additionalProperties])[0];
        return [key, this.value({ ...field, name: key, pattern: own(pattern, key), schema: part })] as const;
      });
      if (entries.every(([, value]) => value !== undefined)) yield Object.fromEntries(entries);
    } else if (type === "array") {
      const tuple = itemsOf(schema.prefixItems ?? schema.items);
      const length = Array.isArray(pattern) ? pattern.length : Math.max(1, tuple.length, schema.minItems ?? 0);
      const items = Array.from({ length: Math.min(length, MAX_STEPS) }, (_, index) =>
        this.value({ ...field, pattern: itemsOf(pattern)[index], schema: tuple[index] ?? schema.items }),
      );
      if (!items.includes(undefined)) yield items;
      if (pattern === undefined) yield [];
    } else if (type === "boolean") yield* wellFirst([false, true], name);
    else if (type === "string") yield STRING_FORMATS.get(schema.format)?.(0) ?? "example";
    else yield sampleInput(undefined, { type, minimum: schema.minimum, maximum: schema.maximum });
  }
}

/** An agent sends the same schemas again and again. The key is the JSON of the pattern and the schema. */
const fittedOnce = remembered((key: string): unknown => {
  const { pattern, schema } = JSON.parse(key);
  try {
    const value = new ValueMaker(schema).value({ name: "", pattern, schema, followed: [] });
    if (value !== undefined) return value;
  } catch {
    // The schema is unusable, or asks for too much.
  }
  return sampleInput(pattern, schema);
});

/**
 * Returns a value that keeps all that the pattern gives, with the other required fields made up to fit the schema.
 * If no such value is found, the result still matches the pattern, and `schemaProblem` says why it does not fit.
 */
export function fitted(pattern: unknown, schema: AnyJson): unknown {
  try {
    return structuredClone(fittedOnce(JSON.stringify({ pattern, schema: isRecord(schema) ? schema : {} })));
  } catch {
    // The schema is nested too deeply even to be read.
    return sampleInput(pattern ?? {}, undefined);
  }
}
