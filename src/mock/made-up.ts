import { type AnyJson, canonical, isRecord, records } from "../base/json.js";
import { type JsonSchema, schemaFromText } from "../base/json-schema.js";
import { getOrAdd } from "../base/lists.js";
import { Recent } from "../base/recent.js";
import { isAlternatives, matches, sampleInput } from "../scenario/inputs.js";
import { numbers, wellFirst } from "./made-up-scalars.js";
import { strings } from "./made-up-strings.js";

export { schemaProblem } from "../base/json-schema.js";

/** Makes up values that fit a JSON schema. It proposes values, the plainest first, and the validator chooses. */

const MAX_ITEMS = 1000;
/** The work allowed for one value. It is counted, not timed, so that the value is the same on every machine. */
const BUDGET = 2_000_000;
/** The cost of one proposal. Each character of its JSON costs one more. */
const STEP = 100;
const TYPES = ["string", "number", "boolean", "object", "array", "null"];

interface Place {
  /** What the value must match, or `undefined` if all of it is made up. */
  pattern: unknown;
  /** The value must fit all of these. */
  schemas: AnyJson[];
  /** The name of the field. */
  name: string;
  /** The schemas of the made-up values around this one. Entering one of them again would never end. */
  around: AnyJson[];
}

const listOf = (value: unknown): AnyJson[] => (Array.isArray(value) ? value : []);
const own = (record: unknown, key: string): AnyJson =>
  isRecord(record) && Object.hasOwn(record, key) ? record[key] : undefined;
const highest = (schemas: AnyJson[], keyword: string): number =>
  Math.max(0, ...schemas.map((schema) => schema[keyword]).filter(Number.isInteger));

function fieldSchemas({ properties, patternProperties, additionalProperties }: AnyJson, key: string): AnyJson[] {
  const named = Object.entries(patternProperties ?? {}).filter(([pattern]) => new RegExp(pattern, "u").test(key));
  const found = [own(properties, key), ...named.map(([, schema]) => schema)].filter((schema) => schema !== undefined);
  return found.length ? found : [additionalProperties];
}

function itemSchema({ prefixItems, items, additionalItems }: AnyJson, index: number): AnyJson {
  return Array.isArray(items) ? (items[index] ?? additionalItems) : (listOf(prefixItems)[index] ?? items);
}

class Fitter {
  private budget = BUDGET;

  constructor(private readonly schema: JsonSchema) {}

  /** Returns the first proposal that fits, or else the first one. It is `undefined` if every value would be endless. */
  pick(place: Place): unknown {
    let first: unknown;
    for (const value of this.proposals(place, 1)) {
      if (this.fits(value, place.schemas)) return value;
      if (first === undefined) first = value;
    }
    return first;
  }

  /** Yields different values that fit. `count` is how many the caller may need. */
  private *different(place: Place, count: number): Generator<unknown> {
    const seen = new Set<string>();
    for (const value of this.proposals(place, count)) {
      const text = canonical(value);
      if (this.fits(value, place.schemas) && !seen.has(text)) yield value;
      seen.add(text);
    }
  }

  private spend(cost: number): void {
    this.budget -= cost;
    if (this.budget < 0) throw new RangeError("The schema asks for too much.");
  }

  private fits(value: unknown, schemas: AnyJson[]): boolean {
    this.spend(STEP + JSON.stringify(value).length);
    try {
      return schemas.every((schema) => schema === undefined || !this.schema.error(value, schema));
    } catch {
      // A part that cannot be used, such as a remote $ref, rules nothing out.
      return true;
    }
  }

  /** Yields each way to choose among the branches, as a list of schemas whose own keywords all apply. */
  private *readings(pending: AnyJson[], chosen: AnyJson[], place: Place): Generator<AnyJson[]> {
    this.spend(STEP + pending.length + chosen.length);
    if (!pending.length) return yield chosen;
    const [schema, ...rest] = pending;
    if (!isRecord(schema) || chosen.includes(schema)) return yield* this.readings(rest, chosen, place);
    if (place.around.includes(schema)) return;
    const always = [schema.$ref && this.schema.target(schema), ...listOf(schema.allOf), ...rest];
    let choices: AnyJson[][] = schema.if ? [[], [schema.then], [schema.else]] : [[]];
    for (const branches of [listOf(schema.anyOf), listOf(schema.oneOf)]) {
      if (!branches.length) continue;
      const ordered = wellFirst(branches, place.name, (branch) => branch?.const);
      // What the pattern gives may already fit some branch, and then nothing is added to it.
      if (place.pattern !== undefined) ordered.unshift(true);
      this.spend(choices.length * ordered.length);
      choices = choices.flatMap((choice) => ordered.map((branch) => [...choice, branch]));
    }
    for (const choice of choices) yield* this.readings([...choice, ...always], [...chosen, schema], place);
  }

  private *proposals(place: Place, count: number): Generator<unknown> {
    const { pattern, name } = place;
    if (isAlternatives(pattern)) {
      for (const option of pattern.$any_of) yield* this.proposals({ ...place, pattern: option }, count);
      return;
    }
    for (const schemas of this.readings(place.schemas, [], place)) {
      const around = pattern === undefined ? [...place.around, ...schemas] : place.around;
      const inner = { pattern, schemas, name, around };
      const listed = schemas.flatMap((schema) => ("const" in schema ? [schema.const] : listOf(schema.enum)));
      if (pattern === undefined) yield* this.invented(inner, listed, count);
      else {
        if (isRecord(pattern)) yield* this.objects(inner, count);
        else if (Array.isArray(pattern)) yield* this.arrays(inner, count);
        else yield pattern;
        // A pattern ignores letter case, and the schema does not.
        yield* listed.filter((value) => matches(pattern, value));
      }
    }
  }

  private *invented(place: Place, listed: unknown[], count: number): Generator<unknown> {
    const { schemas, name } = place;
    for (const schema of schemas) if (schema.default !== undefined && schema.default !== null) yield schema.default;
    if (listed.length) return yield* wellFirst(listed, name, (value) => value);
    for (const { examples } of schemas) yield* listOf(examples).filter((example) => example !== null);
    const declared = schemas.flatMap(({ type }) => type ?? []);
    for (const type of declared.length ? new Set(declared) : TYPES) {
      if (type === "object") yield* this.objects(place, count);
      else if (type === "array") yield* this.arrays(place, count);
      else if (type === "integer" || type === "number") yield* numbers(schemas, type === "integer", count);
      else if (type === "boolean") yield* wellFirst([false, true], name, (value) => value);
      else if (type === "null") yield null;
      else yield* strings(schemas, count);
    }
  }

  private fieldNames({ pattern, schemas, around }: Place): Set<string> {
    const keys = new Set([...Object.keys(pattern ?? {}), ...schemas.flatMap(({ required }) => listOf(required))]);
    const wanted = Math.min(highest(schemas, "minProperties"), MAX_ITEMS);
    for (const key of schemas.flatMap(({ properties }) => Object.keys(properties ?? {})))
      if (keys.size < wanted) keys.add(key);
    if (keys.size < wanted) {
      const patterns = records(schemas.map(({ patternProperties }) => patternProperties)).flatMap(Object.keys);
      const rules = [{ type: "string", pattern: patterns[0] }, ...schemas.map(({ propertyNames }) => propertyNames)];
      for (const key of this.different({ pattern: undefined, schemas: rules, name: "", around }, wanted))
        if (keys.add(key as string).size >= wanted) break;
    }
    for (const key of keys) {
      for (const { dependentRequired, dependencies } of schemas)
        for (const other of listOf(own(dependentRequired ?? dependencies, key))) keys.add(other);
    }
    return keys;
  }

  private *objects(place: Place, count: number): Generator<unknown> {
    const { pattern, schemas, around } = place;
    const fields = [...this.fieldNames(place)].map((name): Place => {
      const rules = schemas.flatMap((schema) => fieldSchemas(schema, name));
      return { pattern: own(pattern, name), schemas: rules, name, around };
    });
    const entries = fields.map((field) => [field.name, this.pick(field)] as const);
    if (entries.some(([, value]) => value === undefined)) return;
    const first = Object.fromEntries(entries);
    yield first;
    if (count === 1) return;
    for (const field of fields)
      for (const value of this.different(field, count)) yield { ...first, [field.name]: value };
  }

  private *arrays({ pattern, schemas, name, around }: Place, count: number): Generator<unknown> {
    const given = Array.isArray(pattern) ? pattern : undefined;
    const contained = schemas.flatMap(({ contains }) => contains ?? []);
    const containing = contained.length ? Math.max(1, highest(schemas, "minContains")) : 0;
    const least = Math.max(highest(schemas, "minItems"), containing);
    const tuple = Math.max(0, ...schemas.map(({ prefixItems, items }) => listOf(prefixItems ?? items).length));
    const isUnique = schemas.some(({ uniqueItems }) => uniqueItems === true);
    const itemAt = (index: number): Place => ({
      pattern: given?.[index],
      schemas: [...schemas.map((schema) => itemSchema(schema, index)), ...(index < containing ? contained : [])],
      name,
      around,
    });
    const lengths = given ? [given.length] : least > MAX_ITEMS ? [1] : [Math.max(least, tuple, 1), least];
    for (const length of new Set(lengths)) {
      const items: unknown[] = [];
      let others: Iterator<unknown> | undefined;
      for (let index = 0; index < length; index++) {
        // Items with the same schema draw from one sequence, so that they differ.
        if (index <= tuple || index === containing) others = this.different(itemAt(index), length);
        let item = isUnique && !given ? others?.next() : undefined;
        while (item?.done === false && index <= tuple + containing && items.includes(item.value)) item = others?.next();
        items.push(item?.done === false ? item.value : this.pick(itemAt(index)));
      }
      if (items.includes(undefined)) continue;
      yield items;
      if (count > 1 && length) for (const item of this.different(itemAt(0), count)) yield items.with(0, item);
    }
  }
}

/** Returns `undefined` for a schema that is unusable, endless or asks for too much. */
function tryToFit(pattern: unknown, schemaText: string): unknown {
  try {
    const schema = schemaFromText(schemaText);
    return schema.limited(() => new Fitter(schema).pick({ pattern, schemas: [schema.root], name: "", around: [] }));
  } catch {
    return undefined;
  }
}

const results = new Recent<{ value: unknown }>();

/**
 * Returns a value that keeps all that the pattern gives, with the other required fields made up to fit the schema.
 * If no such value is found, the result still matches the pattern, and `schemaProblem` says why it does not fit.
 */
export function fitted(pattern: unknown, schema: AnyJson): unknown {
  try {
    const text = JSON.stringify(isRecord(schema) ? schema : {});
    const { value } = getOrAdd(results, `${JSON.stringify(pattern)} ${text}`, () => ({
      value: tryToFit(pattern, text),
    }));
    return value === undefined ? sampleInput(pattern, schema) : structuredClone(value);
  } catch {
    // The schema is nested too deeply even to be read.
    return sampleInput(pattern ?? {}, undefined);
  }
}
