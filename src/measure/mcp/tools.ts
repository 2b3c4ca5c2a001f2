import type { CallToolResult, Tool } from "@modelcontextprotocol/client";
import { type AnyJson, canonical, isRecord } from "../../base/json.js";
import type { Secrets } from "../../base/secrets.js";
import { fitted, randomValue } from "../../mock/made-up.js";
import { schemaProblem } from "../../scenario/inputs.js";

/** Reads a server's tools and their results, and makes up inputs for them. */

export type McpTool = Tool;

export function isReadOnly({ annotations }: Pick<McpTool, "annotations">): boolean {
  // A tool that claims both may be either.
  return annotations?.readOnlyHint === true && annotations.destructiveHint !== true;
}

/** One tool for each name, with no credential in its description or schema, since those are saved in run files. */
export function distinctTools(listed: McpTool[], credentials: Secrets): McpTool[] {
  // If a name is listed twice, either tool may be the one that runs. So one that may write comes last, and is kept.
  const byName = new Map([...listed, ...listed.filter((tool) => !isReadOnly(tool))].map((tool) => [tool.name, tool]));
  // A name must stay as it is, even if a password is the same word.
  return Array.from(byName, ([name, tool]) => ({ ...credentials.redactAll(tool), name }));
}

export function textOfResult({ content = [], structuredContent }: CallToolResult): string {
  const parts = content.map((part) => {
    if (part.type === "text") return part.text;
    if (part.type === "resource" && "text" in part.resource) return part.resource.text;
    return part.type === "resource_link" ? part.uri : `[${part.type}]`;
  });
  return parts.length || structuredContent === undefined ? parts.join("\n") : JSON.stringify(structuredContent);
}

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
