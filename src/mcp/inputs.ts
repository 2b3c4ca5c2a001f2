import { type AnyJson, canonical, isRecord } from "../base/json.js";
import { fitted, randomValue } from "../mock/made-up.js";
import { schemaProblem } from "../scenario/inputs.js";

/** More than the calls that one tool usually gets. */
const COUNT = 100;
/** Another value in such a field would change how long the call takes. */
const SETS_THE_WORK = /dur|sec|ms$|milli|delay|sleep|wait|time|limit|count|size|step|depth|max|length|^n$|^num/i;
/** An optional field that takes any text. Others, such as a cursor, would refuse a made-up value. */
const SEARCH_TEXT = /^(q|query|search|text|term|keyword)$/i;

/**
 * Makes up inputs for a tool that differ where its schema allows, so that a cache cannot answer the later ones. The
 * first is the plainest. Free text is varied if there is any, because it is the least likely to change the work.
 */
export function madeUpInputs(schema: AnyJson): unknown[] {
  const first = fitted({}, schema);
  if (!isRecord(first)) return [{}];
  const ruleOf = (name: string): AnyJson => schema.properties?.[name] ?? {};
  const free = Object.keys(first).filter((name) => ruleOf(name).default === undefined);
  const texts = free.filter((name) => typeof first[name] === "string" && !ruleOf(name).enum);
  const others = free.filter((name) => typeof first[name] !== "boolean" && !SETS_THE_WORK.test(name));
  const { $defs, definitions } = schema;
  const searches = Object.keys(schema.properties ?? {}).filter((name) => SEARCH_TEXT.test(name) && !ruleOf(name).enum);
  const varying = [texts, others].find(({ length }) => length) ?? searches;
  const varied = Array.from({ length: COUNT }, (_, seed) => {
    const fields = varying.map((name) => [
      name,
      randomValue({ $defs, definitions, ...ruleOf(name) }, seed) ?? first[name],
    ]);
    return { ...first, ...Object.fromEntries(fields) };
  }).filter((input) => !schemaProblem(input, schema));
  return [...new Map([first, ...varied].map((input) => [canonical(input), input])).values()];
}
