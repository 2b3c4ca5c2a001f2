import { existsSync } from "node:fs";
import { type Api, defaultApi } from "../api/index.js";
import { InputError, messageOf } from "../base/errors.js";
import { quote, suggest } from "../base/format.js";
import { present } from "../base/lists.js";
import { type LoadedScenario, readSystemPrompt, stem } from "./load.js";
import type { Scenario, Variant } from "./schema.js";
import { DEFAULT_VARIANT, type Setup } from "./setup.js";

export interface MatrixOptions {
  /** Models to run, in place of each scenario's own. */
  models?: string[];
  /** System prompts, each of which makes a variant: a file, `mild`, `strong`, `own`, or several joined with `+`. */
  systems?: string[];
  /** Which of the scenarios' variants to run. Default: all. */
  variants?: string[];
  /** Default: from the model's name. */
  api?: Api;
  baseUrl?: string;
}

export function checkVariantNames(loaded: LoadedScenario[], wanted: string[] = []): void {
  const known = new Set(loaded.flatMap(({ scenario }) => Object.keys(scenario.variants ?? {})));
  for (const name of wanted) {
    if (known.has(name) || name === DEFAULT_VARIANT) continue;
    throw new InputError(`--variant ${quote(name)} is not in any scenario. ${suggest(name, [...known], "Variants")}`);
  }
}

function chosenVariants(scenario: Scenario, wanted: string[] = []): [string, Variant][] {
  const declared = Object.entries(scenario.variants ?? {});
  const all = new Map<string, Variant>([[DEFAULT_VARIANT, {}], ...declared]);
  const chosen = wanted.length ? [...all].filter(([name]) => wanted.includes(name)) : declared;
  return chosen.length ? chosen : [[DEFAULT_VARIANT, {}]];
}

/** In a `--system` value, this word means the scenario's own system prompt. */
const OWN_SYSTEM = "own";

/** `parts` are the texts to join. A `null` part is the scenario's own system prompt. */
type SystemChoice = { name: string; parts: (string | null)[] };

/** Each value is a file or a bundled name, or several of them joined with "+". */
function systemChoices(given: string[]): SystemChoice[] {
  const partsOf = (text: string): string[] => (existsSync(text) ? [text] : text.split("+"));
  const nameOf = (text: string): string => partsOf(text).map(stem).join("+");
  if (!given.length) return [{ name: "", parts: [null] }];
  const isClashing = new Set(given.map(nameOf)).size < given.length;
  return given.map((text) => {
    try {
      const parts = partsOf(text).map((part) => (part === OWN_SYSTEM ? null : readSystemPrompt(part)));
      return { name: isClashing ? text : nameOf(text), parts };
    } catch (error) {
      throw new InputError(`${messageOf(error)} --system takes a file, mild, strong or own, or several joined with +.`);
    }
  });
}

/** Lists the set-ups that the options ask for. `declaredAs` is the variant's name in the scenario. */
export function expandMatrix(
  scenario: Scenario,
  options: MatrixOptions,
  mayNeedPeer: boolean,
): { setup: Setup; declaredAs: string }[] {
  const { variants: _, ...base } = scenario;
  const systems = systemChoices([...new Set(options.systems)]);
  const models = options.models?.length ? [...new Set(options.models)] : [undefined];
  return models.flatMap((chosenModel) =>
    chosenVariants(scenario, options.variants).flatMap(([declaredAs, variant]) =>
      systems.map(({ name: systemName, parts }) => {
        const model = chosenModel ?? variant.model ?? base.model;
        const system = present(parts.map((part) => part ?? variant.system ?? base.system)).join("\n\n");
        const merged = { ...base, ...variant, system, model, mock: { ...base.mock, ...variant.mock } } as Scenario;
        if (!merged.system) delete merged.system;
        const name = present([declaredAs !== DEFAULT_VARIANT && declaredAs, systemName]).join("+");
        const setup = {
          scenario: merged,
          variant: name || DEFAULT_VARIANT,
          api: options.api ?? defaultApi(model, options.baseUrl, mayNeedPeer),
        };
        return { setup, declaredAs };
      }),
    ),
  );
}
