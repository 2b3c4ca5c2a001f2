import { Validator } from "@cfworker/json-schema";
import { InputError } from "../base/errors.js";
import { quote } from "../base/format.js";
import { type AnyJson, asText, isRecord, records } from "../base/json.js";
import { guessEffect } from "../scenario/effects.js";
import { ASSUMED_LATENCY, commented, type Draft, nameMaker } from "./draft.js";

/** Cases of the Berkeley Function Calling Leaderboard. An answer lists each parameter's accepted values. */

/** If this is among the accepted values, the parameter is optional. */
const OMITTED = "";
/** BFCL's types are Python's. Its `any` becomes a schema with no type. */
const TYPES = new Map([
  ["dict", "object"],
  ["float", "number"],
  ["tuple", "array"],
  ...["object", "number", "array", "string", "integer", "boolean"].map((type) => [type, type] as const),
]);
/** Some APIs reject a schema that has a non-standard keyword, such as BFCL's `optional`. */
const KEYWORDS = ["description", "enum", "default", "minimum", "maximum", "minItems", "maxItems"];

/** The longest answer has eight calls, and a model may think first. A small model that loops must not go on for minutes. */
const MAX_TOKENS = 4096;

export function isBfclCase(value: AnyJson): boolean {
  return isRecord(value) && value.question !== undefined && Array.isArray(value.function);
}

function mapValues(record: Record<string, AnyJson>, change: (value: AnyJson) => unknown): Record<string, AnyJson> {
  const entries = Object.entries(record).map(([key, value]) => [key, change(value)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

function fromBfclSchema(given: AnyJson): AnyJson {
  if (!isRecord(given)) return {};
  const schema = {
    type: TYPES.get(given.type),
    ...Object.fromEntries(KEYWORDS.map((keyword) => [keyword, given[keyword]])),
    properties: isRecord(given.properties) ? mapValues(given.properties, fromBfclSchema) : undefined,
    items: isRecord(given.items) ? fromBfclSchema(given.items) : undefined,
    required: Array.isArray(given.required) ? given.required : undefined,
  };
  return mapValues(schema, (value) => value);
}

/** Returns the answer key's pattern for an accepted value, and removes the schema's rules that the value breaks. */
function patternOf(value: unknown, schema: AnyJson = {}, isCall = false): unknown {
  for (const keyword of ["type", "enum", "minimum", "maximum", "minItems", "maxItems"]) {
    if (keyword in schema && !new Validator({ [keyword]: schema[keyword] }).validate(value).valid)
      delete schema[keyword];
  }
  if (Array.isArray(value)) return value.map((item) => patternOf(item, schema.items));
  if (typeof value === "string") return { $loose: value };
  if (!isRecord(value)) return value;
  const fields = Object.entries(value).flatMap(([key, listed]) => {
    const all: unknown[] = Array.isArray(listed) ? listed : [listed];
    // BFCL wants a parameter that the tool requires, whatever the answer says.
    const isOptional = all.includes(OMITTED) && !(isCall && schema.required?.includes(key));
    if (isOptional && schema.required) schema.required = schema.required.filter((name: unknown) => name !== key);
    const own = schema.properties?.[key];
    const $any_of = all.filter((one) => one !== OMITTED).map((one) => patternOf(one, own));
    if (all.includes(OMITTED) && (!$any_of.length || ["string", "array"].includes(own?.type)))
      $any_of.push(own?.type === "array" ? [] : OMITTED);
    return [[key, isOptional ? { $any_of, $optional: true } : $any_of.length > 1 ? { $any_of } : $any_of[0]]];
  });
  return Object.fromEntries(fields);
}

/** `place` is the case's file and line, and `answers` is the file that should hold its answer. */
export function draftFromBfcl(given: AnyJson, answer: AnyJson, place: string, answers: string): Draft {
  const subject = `${place}: the case ${quote(given.id)}`;
  const truth = answer?.ground_truth;
  if (!truth) throw new InputError(`${subject} has no answer in ${answers}. Name its answers' file with --answers.`);
  const turns = Array.isArray(given.question) ? given.question : [[{ role: "user", content: given.question }]];
  if (!Array.isArray(truth) || !truth.every(isRecord) || turns.filter(Array.isArray).length > 1)
    throw new InputError(
      `${subject} has several turns, or its answer is not a list of calls. Use parallel or parallel_multiple cases.`,
    );
  const textOf = (role: string): string =>
    records(turns.flat())
      .filter((message) => message.role === role)
      .map(({ content }) => asText(content))
      .join("\n\n");
  const nameOf = nameMaker();
  const tools = records(given.function).map(({ name, description, parameters }) => ({
    name: nameOf(asText(name)),
    description: asText(description) || undefined,
    input_schema: { ...fromBfclSchema(parameters), type: "object" },
    effect: guessEffect(nameOf(asText(name)))?.effect ?? "read",
    unsure: guessEffect(nameOf(asText(name)))?.unsure,
    latency: ASSUMED_LATENCY,
  }));
  const calls = truth
    .flatMap((call) => Object.entries(call))
    .map(([name, accepted]) => {
      const tool = nameOf(name);
      return {
        tool,
        input: patternOf(accepted, tools.find((each) => each.name === tool)?.input_schema, true) as AnyJson,
      };
    });
  const name = String(given.id).replace(/[^\w-]/g, "_");
  const heading = [
    `The case ${given.id} of the Berkeley Function Calling Leaderboard (Apache-2.0), with its accepted answers.`,
    "BFCL has no times or results, so each latency is a placeholder. Each effect is a guess from the name.",
    "As in BFCL, only the first response counts, and it must have exactly these calls.",
  ];
  const scenario = {
    name,
    system: textOf("system") || undefined,
    prompt: textOf("user"),
    exact: true,
    max_rounds: 1,
    max_tokens: MAX_TOKENS,
    tools,
    calls,
  };
  return { name, yaml: commented(heading, scenario) };
}
