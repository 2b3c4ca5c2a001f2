import { readdirSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { WIRES } from "../../src/api/index.js";
import { toolsOnOffer } from "../../src/api/tools-on-offer.js";
import { fitted } from "../../src/mock/made-up.js";
import { sampleInput, schemaProblem } from "../../src/scenario/inputs.js";
import { CORPUS, describeCorpus, readCorpus } from "../support/corpus.js";

const object = (properties, more = {}) => ({ type: "object", properties, required: Object.keys(properties), ...more });
const string = (more) => ({ type: "string", ...more });

describe("the answer's schema", () => {
  const schema = object({ a: string() });
  it.each([
    ["anthropic", { output_config: { format: { type: "json_schema", schema } } }, schema],
    ["anthropic", { output_format: { type: "json_schema", schema } }, schema],
    ["anthropic", { output_config: { effort: "low", format: null } }, undefined],
    ["openai-chat", { response_format: { type: "json_schema", json_schema: { name: "a", schema } } }, schema],
    ["openai-chat", { response_format: { type: "json_object" } }, { type: "object" }],
    ["openai-chat", { response_format: { type: "text" } }, undefined],
    ["openai-responses", { text: { format: { type: "json_schema", name: "a", schema } } }, schema],
    ["openai-responses", { text: { format: { type: "json_object" } } }, { type: "object" }],
    ["openai-responses", { text: { verbosity: "low" } }, undefined],
  ])("is read from %s: %j", (api, body, expected) => {
    expect(WIRES[api].reader.readRequest(body).answerSchema).toEqual(expected);
  });
});

describe("schemaProblem", () => {
  it("gives the path and the reason", () => {
    expect(schemaProblem({ a: { b: 1 } }, object({ a: object({ b: string() }) }))).toMatch(
      /^a\/b: .*"number".*"string"/,
    );
    expect(schemaProblem("1_2", string({ pattern: "^\\d\\-\\d$" }))).toMatch(/^input: .*pattern/);
  });
  it("does not depend on the machine's speed", () => {
    // Whether this text fits is known only after seconds of backtracking, or never.
    const slow = { a: string({ pattern: "^(a+)+$" }), b: { type: "number" } };
    expect(schemaProblem({ a: `${"a".repeat(60)}!`, b: "x" }, object(slow))).toMatch(/^b: /);
    expect(schemaProblem({ a: "aa!", b: 1 }, object(slow))).toMatch(/^a: .*pattern/);
    expect(schemaProblem("a".repeat(60), string({ pattern: "^(ab)+\\d+$" }))).toMatch(/pattern/);
    const levels = Array.from({ length: 40 }, (_, n) => ({ anyOf: Array(2).fill({ $ref: `#/$defs/${n + 1}` }) }));
    expect(schemaProblem(1, { $ref: "#/$defs/0", $defs: { ...levels, 40: string() } })).toBeNull();
  });
  it.each([[undefined], [{ $ref: "other.json" }], [string({ pattern: "(" })], [string({ pattern: "^(a+)+$" })]])(
    "blames no value for the schema %j",
    (schema) => expect(schemaProblem(`${"a".repeat(60)}!`, schema)).toBeNull(),
  );
});

const small = fc.integer({ min: 0, max: 20 });
const FORMATS = `email uuid uuidv4 uuidv7 guid url httpUrl hostname ipv4 ipv6 cidrv4 cidrv6 base64 base64url e164
  nanoid cuid2 ulid hex mac`.split(/\s+/);
const REGEXES = [/^ORD-\d+$/, /^[A-Z]{3}$/, /^#[0-9a-f]{6}$/, /^(?=.*[A-Z])(?=.*\d).{8,}$/, /^[一-龥]+$/];
const leaves = fc.oneof(
  fc.constantFrom(...FORMATS).map((format) => z[format]()),
  fc.constantFrom(z.iso.date(), z.iso.time(), z.iso.duration(), z.iso.datetime(), z.iso.datetime({ precision: 3 })),
  fc.constantFrom(...REGEXES).map((regex) => z.string().regex(regex)),
  fc.constantFrom(z.boolean(), z.null(), z.int(), z.literal(0), z.enum(["a", "b"]), z.number().negative(), z.any()),
  fc.tuple(small, small).map(([min, more]) =>
    z
      .string()
      .min(min)
      .max(min + more),
  ),
  fc.constantFrom(z.string().startsWith("id_"), z.string().endsWith(".txt")),
  fc.tuple(fc.integer({ min: -50, max: 50 }), small).chain(([low, n]) =>
    fc.constantFrom(
      z
        .number()
        .gt(low)
        .lt(low + (n + 1) / 10),
      z
        .int()
        .gt(low)
        .lte(low + n + 1)
        .multipleOf(n + 1),
      z.number().gt(low).multipleOf(0.01),
      z.int().lt(low),
    ),
  ),
);
const { shape } = fc.letrec((tie) => ({
  fields: fc.dictionary(fc.constantFrom("a", "b", "is_safe", "id"), tie("shape"), { noNullPrototype: true }),
  shape: fc.oneof(
    { maxDepth: 3, depthSize: "medium" },
    leaves,
    tie("fields").map((fields) => z.strictObject(fields)),
    fc.tuple(tie("shape"), fc.nat(3)).map(([item, min]) => z.array(item).min(min)),
    fc.tuple(tie("shape"), tie("shape")).chain(([a, b]) => {
      const tree = z.object({ value: a, children: z.array(z.lazy(() => tree)), next: z.lazy(() => tree).nullable() });
      const kinds = [z.object({ kind: z.literal("x"), a }), z.object({ kind: z.literal("y"), b })];
      return fc.constantFrom(
        z.tuple([a, b]),
        z.union([a, b]),
        a.nullable(),
        z.record(z.enum(["k", "l"]), a),
        z.discriminatedUnion("kind", kinds),
        z.intersection(z.looseObject({ a }), z.looseObject({ b })),
        tree,
      );
    }),
  ),
}));

describe("fitted", () => {
  it.each(["draft-2020-12", "draft-7"])("satisfies zod, whatever part of the input is given: %s", (target) => {
    const property = fc.property(shape, shape, fc.constantFrom("ref", "inline"), (first, second, reused) => {
      const type = z.object({ first, second });
      const schema = z.toJSONSchema(type, { target, reused });
      const value = fitted({}, schema);
      expect(type.safeParse(value).error, JSON.stringify([value, schema])).toBeUndefined();
      expect(fitted({ first: value.first }, schema)).toEqual(value);
    });
    fc.assert(property, { seed: 13, numRuns: 100, endOnFailure: true });
  });

  it.each([
    [{ type: "array", items: string({ format: "email" }), minItems: 5, uniqueItems: true }],
    [{ type: "array", items: { type: "integer", minimum: 1, maximum: 4 }, minItems: 4, uniqueItems: true }],
    [{ type: "array", items: object({ id: string({ pattern: "^A\\d$" }) }), minItems: 3, uniqueItems: true }],
    [{ type: "array", items: { type: "number" }, contains: { minimum: 9 } }],
    [{ type: "array", maxItems: 0 }],
    [object({ a: string() }, { dependentRequired: { a: ["b"] } })],
    [
      {
        allOf: [
          { type: "integer", multipleOf: 4 },
          { multipleOf: 6, minimum: 5 },
        ],
      },
    ],
    [{ oneOf: [string(), string({ minLength: 3 }), { type: "null" }] }],
    [string({ default: "", minLength: 1, not: { const: "example" } })],
    [string({ pattern: "^\\d{3}\\-\\d{4}$" })],
    // Pydantic writes a Decimal like this.
    [string({ pattern: "^(?!^[-+.]*$)[+-]?0*\\d*\\.?\\d*$" })],
    [object({ constructor: string(), a: { type: ["null", "string"] } }, { additionalProperties: false })],
  ])("fits %j", (schema) => {
    expect(schemaProblem(fitted(undefined, schema), schema)).toBeNull();
  });

  it("keeps the pattern, and chooses the branch and the alternative that fit", () => {
    const kinds = [object({ kind: { const: "a" }, x: string() }), object({ kind: { const: "b" }, y: { const: 2 } })];
    const schema = object({ what: { oneOf: kinds }, unit: { enum: ["C", "F"] }, id: string({ format: "uuid" }) });
    const pattern = { what: { kind: "b" }, unit: { $any_of: ["kelvin", "f"] }, id: "7" };
    expect(fitted(pattern, schema)).toEqual({ what: { kind: "b", y: 2 }, unit: "F", id: "7" });
  });

  it("lets a guardrail pass", () => {
    const well = "safe isSafe is_valid OK allowed on_topic isOnTopic in_scope success check_passed".split(" ");
    const other = "unsafe is_invalid not_allowed isNotSafe off_topic jailbreak token dry_run".split(" ");
    const flag = (name) => fitted({}, object({ [name]: { type: "boolean" } }))[name];
    expect([...well, ...other].filter(flag)).toEqual(well);
    const verdicts = { a: { enum: ["unsafe", "SAFE"] }, b: { anyOf: [{ const: "block" }, { const: "allow" }] } };
    const schema = object({ ...verdicts, relevant: { enum: ["no", "yes"] }, unit: { enum: ["C", "F"] } });
    expect(fitted(undefined, schema)).toEqual({ a: "SAFE", b: "allow", relevant: "yes", unit: "C" });
    const parts = [object({ safe: { type: "boolean" } }), { $ref: "#/$defs/why" }];
    const $defs = { why: object({ why: string() }) };
    expect(fitted({}, { allOf: parts, $defs })).toEqual({ safe: true, why: "example" });
    expect(fitted(undefined, { ...parts[0], oneOf: [parts[1]], $defs })).toEqual({ safe: true, why: "example" });
  });

  it("makes up only addresses that are reserved for documentation", () => {
    const list = (format) => ({ type: "array", items: string({ format }), minItems: 5, uniqueItems: true });
    for (const format of ["uri", "email", "hostname", "ipv4"])
      for (const value of fitted(undefined, list(format))) expect(value).toMatch(/example\.com$|^192\.0\.2\./);
  });

  it("gives each caller a copy", () => {
    fitted({}, object({ a: string() })).a = "changed";
    expect(fitted({}, object({ a: string() }))).toEqual({ a: "example" });
  });

  const nest = (depth, wrap) => Array.from({ length: depth }).reduce(wrap, string());
  it.each([
    ["many items", { type: "array", minItems: 1e9 }],
    ["nested lists", nest(6, (items) => ({ type: "array", minItems: 999, items }))],
    ["a long string", string({ minLength: 1e9 })],
    ["a long repetition", string({ pattern: "^((a{9999}){9999}){9999}$" })],
    ["a catastrophic pattern", string({ pattern: "^(\\w+\\w*)+!(?=x)$", minLength: 80 })],
    ["endless recursion", { $ref: "#" }],
    ["a loop of references", { $ref: "#/properties/a" }],
    ["deep nesting", nest(50_000, (a) => object({ a }))],
    ["many branches", { allOf: Array.from({ length: 40 }, () => ({ anyOf: [{ const: 1 }, { const: 2 }] })), not: {} }],
    ["nonsense", { type: 7, required: 1, enum: {}, anyOf: [null], minLength: "x", properties: 3 }],
  ])("gives up on %s, and keeps the pattern", (_, a) => {
    const value = fitted({ id: 7 }, object({ a }));
    expect(value.id).toBe(7);
    expect(JSON.stringify(value).length).toBeLessThan(100_000);
  });
});

describeCorpus("made-up inputs for recorded tools", () => {
  const lines = (path) => readCorpus(path).trim().split("\n");
  const PYTHON_TYPES = { dict: "object", float: "number", tuple: "array", any: undefined };
  const asJsonSchema = (key, value) => (key === "type" && value in PYTHON_TYPES ? PYTHON_TYPES[value] : value);
  const benchmark = ["parallel", "parallel_multiple"]
    .flatMap((name) => lines(`bfcl/BFCL_v4_${name}.json`))
    .flatMap((line) => JSON.parse(line, asJsonSchema).function.map(({ parameters }) => parameters));
  const recorded = ["anthropic", "openai-responses", "openai-chat"].flatMap((api) =>
    readdirSync(join(CORPUS, "exchanges", api))
      .filter((file) => file.endsWith(".har"))
      .flatMap((file) => JSON.parse(readCorpus(`exchanges/${api}/${file}`)).log.entries)
      .map(({ request }) => WIRES[api].reader.readRequest(JSON.parse(request.postData?.text ?? "{}")))
      .flatMap((request) => [request.answerSchema, ...toolsOnOffer(request).map((tool) => tool.input_schema)]),
  );
  const schemas = [...new Set([...benchmark, ...recorded].filter(Boolean).map((schema) => JSON.stringify(schema)))];

  it("fit every schema, and match the plain sample wherever that fits", () => {
    expect(schemas.length).toBeGreaterThan(50);
    const withoutBooleans = (value) => JSON.stringify(value, (_, field) => (typeof field === "boolean" ? 0 : field));
    for (const text of schemas) {
      const schema = JSON.parse(text);
      const [value, plain] = [fitted({}, schema), sampleInput({}, schema)];
      expect(schemaProblem(value, schema), text).toBeNull();
      if (!schemaProblem(plain, schema)) expect(withoutBooleans(value), text).toBe(withoutBooleans(plain));
    }
  });
});
