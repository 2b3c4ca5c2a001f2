import type { Api } from "../api/index.js";
import { plainName } from "../api/models.js";
import { listOf } from "../base/format.js";
import type { Scenario } from "./schema.js";

export const DEFAULT_VARIANT = "default";

/** A scenario with one model and one variant. A set-up and a strategy together make an arm. */
export interface Setup {
  /** The scenario with the variant's overrides applied. */
  scenario: Scenario;
  variant: string;
  api: Api;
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
