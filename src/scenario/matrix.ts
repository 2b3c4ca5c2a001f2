import { InputError } from "../base/errors.js";
import { quote, suggest } from "../base/words.js";
import { type Api, defaultApi } from "../models/catalog.js";
import { type LoadedScenario, readSystemPrompt, stem } from "./load.js";
import type { Scenario, Variant } from "./schema.js";

export const DEFAULT_VARIANT = "default";

/** A scenario under one model and one variant. With a strategy, it makes an arm. */
export interface Setup {
  /** With the variant's overrides applied. */
  scenario: Scenario;
  variant: string;
  api: Api;
}

export interface MatrixOptions {
  /** Models to run, in place of each scenario's own. */
  models?: string[];
  /** Files that each hold a system prompt, or `mild` or `strong`. Each makes a variant. */
  systems?: string[];
  /** Which of the scenarios' variants to run. Default: all. */
  variants?: string[];
  /** Default: from the model's name. */
  api?: Api;
}

export function setupName({ scenario, variant }: Setup): string {
  return [scenario.name, scenario.model, ...(variant === DEFAULT_VARIANT ? [] : [variant])].join(" · ");
}

export function isSameSetup(a: Setup, b: Setup): boolean {
  return a.scenario.name === b.scenario.name && a.scenario.model === b.scenario.model && a.variant === b.variant;
}

export function usesRealTools({ scenario }: Setup): boolean {
  return scenario.tools.some((tool) => tool.run);
}

export function checkVariantNames(loaded: LoadedScenario[], wanted: string[] = []): void {
  const known = new Set(loaded.flatMap(({ scenario }) => Object.keys(scenario.variants ?? {})));
  for (const name of wanted) {
    if (known.has(name) || name === DEFAULT_VARIANT) continue;
    throw new InputError(`--variant ${quote(name)} is in no scenario. ${suggest(name, [...known], "Variants")}`);
  }
}

function chosenVariants(scenario: Scenario, wanted: string[] = []): [string, Variant][] {
  const declared = Object.entries(scenario.variants ?? {});
  const all = new Map<string, Variant>([[DEFAULT_VARIANT, {}], ...declared]);
  const chosen = wanted.length ? [...all].filter(([name]) => wanted.includes(name)) : declared;
  return chosen.length ? chosen : [[DEFAULT_VARIANT, {}]];
}

function systemVariants(files: string[]): [string, Variant][] {
  const isClashing = new Set(files.map(stem)).size < files.length;
  return files.map((file) => [isClashing ? file : stem(file), { system: readSystemPrompt(file) }]);
}

/** Every set-up that the options ask of one scenario, with the name of the variant that it declares for it. */
export function spanMatrix(scenario: Scenario, options: MatrixOptions): { setup: Setup; declaredAs: string }[] {
  const { variants: _, ...base } = scenario;
  const systems = systemVariants([...new Set(options.systems)]);
  const models = options.models?.length ? [...new Set(options.models)] : [undefined];
  return models.flatMap((chosenModel) =>
    chosenVariants(scenario, options.variants).flatMap(([declaredAs, variant]) =>
      (systems.length ? systems : [["", {}] as [string, Variant]]).map(([systemName, system]) => {
        const model = chosenModel ?? variant.model ?? base.model;
        const merged = { ...base, ...variant, ...system, model, mock: { ...base.mock, ...variant.mock } } as Scenario;
        if (!merged.system) delete merged.system;
        const name = [declaredAs === DEFAULT_VARIANT ? "" : declaredAs, systemName].filter(Boolean).join("+");
        const setup = { scenario: merged, variant: name || DEFAULT_VARIANT, api: options.api ?? defaultApi(model) };
        return { setup, declaredAs };
      }),
    ),
  );
}
