import type { RequestEdits } from "../api/edits.js";
import type { Api } from "../api/index.js";
import { plainName } from "../api/models.js";
import { clip, listOf } from "../base/format.js";
import { canonical, isRecord } from "../base/json.js";
import { withoutText } from "./private.js";
import type { Scenario } from "./schema.js";

export const DEFAULT_VARIANT = "default";

/** A scenario with one model and one variant. A set-up and a strategy together make an arm. */
export interface Setup {
  /** The scenario with the variant's overrides applied. */
  scenario: Scenario;
  variant: string;
  api: Api;
  /** The server of its model, if that is not the run's. */
  baseUrl?: string;
  /** For a live agent: what the gateway changes in its requests. */
  edits?: RequestEdits;
}

/** Identifies a set-up, in a plan and in results. */
export interface SetupId {
  scenario: string;
  model: string;
  /** In results, the models that really responded. An agent, an alias or a router can make them differ from `model`. */
  modelsCalled?: string[];
  variant: string;
}

export function idOf({ scenario, variant }: Setup): SetupId {
  return { scenario: scenario.name, model: scenario.model, variant };
}

export function modelTitle({ model, modelsCalled = [] }: Omit<SetupId, "scenario">): string {
  const others = modelsCalled.filter((name) => plainName(name) !== plainName(model));
  if (!others.length) return model;
  return others.length < modelsCalled.length ? listOf([model, ...others]) : `${listOf(others)} (in place of ${model})`;
}

export function setupTitle(id: SetupId): string {
  return [id.scenario, modelTitle(id), ...(id.variant === DEFAULT_VARIANT ? [] : [id.variant])].join(" · ");
}

export function setupName(setup: Setup): string {
  return setupTitle(idOf(setup));
}

export function isSameSetup(a: SetupId, b: SetupId): boolean {
  return a.scenario === b.scenario && a.model === b.model && a.variant === b.variant;
}

export function usesRealTools({ scenario }: Setup): boolean {
  return scenario.tools.some((tool) => tool.run);
}

export function usesServers({ scenario }: Pick<Setup, "scenario">): boolean {
  return scenario.tools.some((tool) => tool.server);
}

/** The default is enough for a serial run in which every call fails once. */
export function maxRequestsOf(scenario: Scenario): number {
  return scenario.max_requests ?? 2 * scenario.calls.length + 5;
}

const MAX_CHANGES = 20;
/** The values of these keys are the user's own text, which reports must not hold. */
const PRIVATE_TEXT =
  /^(prompt|system|answer|conversations|(tools|calls)\..+\.(description|input_schema|input|raw_input|returns|result|error))$/s;

/** Lists the differences between two scenarios, such as "tools.get_stock.latency: 3000 → 4800". */
export function scenarioChanges(
  before: Scenario,
  after: Scenario,
  ignored: string[] = ["gate", "description", "tags"],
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
  const changes = walk(keyed(withoutText(before)), keyed(withoutText(after)), "");
  return changes.length > MAX_CHANGES
    ? [...changes.slice(0, MAX_CHANGES), `${changes.length - MAX_CHANGES} more`]
    : changes;
}
