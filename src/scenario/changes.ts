import { clip } from "../base/format.js";
import { canonical, isRecord } from "../base/json.js";
import type { Scenario } from "./schema.js";

const MAX_CHANGES = 20;
/** The values of these keys are the user's own text, which reports must not hold. */
const PRIVATE_TEXT =
  /^(prompt|system|answer|conversations|(tools|calls)\..+\.(description|input_schema|input|raw_input|returns|error))$/s;

/** Lists the differences between two scenarios, such as "tools.get_stock.latency: 3000 → 4800". */
export function scenarioChanges(
  before: Scenario,
  after: Scenario,
  ignored: string[] = ["gate", "description"],
): string[] {
  const keyed = ({ tools, calls, ...rest }: Scenario): unknown => ({
    ...rest,
    tools: Object.fromEntries(tools.map((tool) => [tool.name, { ...tool, run: tool.run && "a function" }])),
    calls: Object.fromEntries(calls.map((call) => [call.id, call])),
  });
  const show = (value: unknown): string => (value === undefined ? "none" : clip(JSON.stringify(value), 40));
  const isEntry = (value: unknown): boolean => isRecord(value) && ("name" in value || "id" in value);
  const walk = (a: unknown, b: unknown, path: string): string[] => {
    if (ignored.includes(path) || canonical(a) === canonical(b)) return [];
    if (PRIVATE_TEXT.test(path) || (/^(tools|calls)\./.test(path) && !(a && b) && isEntry(a ?? b))) {
      return [`${path}: ${a === undefined ? "added" : b === undefined ? "removed" : "changed"}`];
    }
    if (!isRecord(a) || !isRecord(b)) return [`${path}: ${show(a)} → ${show(b)}`];
    return [...new Set([...Object.keys(a), ...Object.keys(b)])].flatMap((key) =>
      walk(a[key], b[key], path ? `${path}.${key}` : key),
    );
  };
  const changes = walk(keyed(before), keyed(after), "");
  return changes.length > MAX_CHANGES
    ? [...changes.slice(0, MAX_CHANGES), `${changes.length - MAX_CHANGES} more`]
    : changes;
}
