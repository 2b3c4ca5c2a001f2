import { SequentialTest, testSettings } from "../analysis/gate/sequential.js";
import { checkSameProvider } from "../api/edits.js";
import { WIRES } from "../api/index.js";
import type { Rejection, ToolChoice } from "../api/wire.js";
import { documentOf, invalidDocument, type Problem, parseWith } from "../base/document.js";
import { InputError } from "../base/errors.js";
import { formatShare, quote } from "../base/format.js";
import { asReceived, EMPTY_HISTORY, nextRequest } from "../measure/loop/exchange.js";
import { checkVariantNames, expandMatrix, type LoadedScenario, loadScenarios } from "../scenario/load.js";
import { gateSchema, type Scenario, type Variant } from "../scenario/schema.js";
import { isSideScript, scriptsOf } from "../scenario/scripts.js";
import type { Setup } from "../scenario/setup.js";
import { answeringChoice, gatheringChoice } from "../scenario/tool-names.js";
import type { MeasureCommand } from "./options.js";

const DEFAULT_SCENARIO = "meridian";

/** Finds the setting for which the API would reject a set-up's requests, before anything is sent. */
function requestProblem(setup: Setup): { key: keyof Scenario; text: string } | null {
  const { scenario, api } = setup;
  const problem = WIRES[api].client.thinkingProblem?.(scenario);
  if (problem) return { key: "thinking", text: `is ${quote(scenario.thinking)}, but ${problem}` };
  const rejectionOf = (toolChoice: ToolChoice): Rejection | null => {
    const { body } = nextRequest(setup, EMPTY_HISTORY, { results: [], toolChoice, parallelOff: false });
    return asReceived(api, body).rejection;
  };
  const choices = new Set([gatheringChoice(scenario.tool_choice), answeringChoice(scenario.tool_choice)]);
  const rejection = [...choices].map(rejectionOf).find(Boolean);
  if (!rejection) return null;
  const key = rejection.setting ?? "model";
  const value = scenario[key] === undefined ? "not set" : quote(scenario[key]);
  const advice = "Change it, or choose another model or --api.";
  return { key, text: `is ${value}, which ${scenario.model} rejects: ${rejection.message}\n${advice}` };
}

function gateProblem({ gate }: Scenario): Problem | null {
  const settings = testSettings(gate);
  const { passRate, dropTo, maxTrials } = settings;
  if (dropTo >= passRate) {
    const text = `is ${formatShare(dropTo)}. Give less than the pass_rate of ${formatShare(passRate)}.`;
    return { path: ["gate", "drop_to"], text };
  }
  const needed = new SequentialTest(settings).trialsToPass();
  if (needed <= maxTrials || gate?.max_trials !== undefined) return null;
  const text = `is ${maxTrials} by default, and these rates need ${needed} good trials to pass. Raise it, or lower drop_to.`;
  return { path: ["gate", "max_trials"], text };
}

function setupsOf({ scenario, document }: LoadedScenario, options: MeasureCommand): Setup[] {
  // Nobody should have to install a platform's SDK for the mock.
  const mayNeedPeer = Boolean(options.agent || options.live);
  return expandMatrix(scenario, options, mayNeedPeer, Boolean(options.agent && options.live)).map(
    ({ setup, declaredAs }) => {
      const { edits } = setup;
      if (edits?.model && scenario.recorded)
        for (const script of scriptsOf(scenario).filter((each) => !isSideScript(each)))
          checkSameProvider(script.scenario.model, edits.model);
      // An agent writes its own requests.
      const problem = options.agent ? null : requestProblem(setup);
      if (!problem) return setup;
      const isOverridden = scenario.variants?.[declaredAs]?.[problem.key as keyof Variant] !== undefined;
      const path = isOverridden ? ["variants", declaredAs, problem.key] : [problem.key];
      throw invalidDocument(document, [{ path, text: problem.text }]);
    },
  );
}

/** Loads the scenarios that the options name. It gives none if those of a resumed or replayed run are to be used. */
export async function loadChosen(options: MeasureCommand, notes: string[]): Promise<LoadedScenario[]> {
  const { scenarios = [], models = [], systems = [], variants = [], resume, replay } = options;
  if ((resume || replay) && ![scenarios, models, systems, variants].some((list) => list.length)) return [];
  const sources = scenarios.length ? scenarios : [DEFAULT_SCENARIO];
  return loadScenarios(sources, (note) => notes.push(note), options.servers);
}

/** The set-ups to measure: those of the loaded scenarios, or else the stored ones. */
export function chooseSetups(options: MeasureCommand, loaded: LoadedScenario[], stored: Setup[] = []): Setup[] {
  const flags = { allow_unchecked: options.allowUnchecked, ...options.rules };
  const given = Object.fromEntries(Object.entries(flags).filter(([, value]) => value !== undefined));
  const rules = Object.keys(given).length ? parseWith(gateSchema, documentOf(given, "Gate options")) : undefined;
  const withRules = (scenario: Scenario, document = documentOf(scenario, scenario.name)): Scenario => {
    const merged = rules ? { ...scenario, gate: { ...scenario.gate, ...rules } } : scenario;
    const problem = gateProblem(merged);
    if (problem) throw invalidDocument(document, [problem]);
    return merged;
  };
  // A run file must never decide where a key is sent.
  if (!loaded.length && options.live && stored.some(({ baseUrl }) => baseUrl))
    throw new InputError(
      "This run had models on servers of their own. Give its scenario and each --model NAME@URL again.",
    );
  if (!loaded.length)
    return stored.map((setup) => ({ ...setup, scenario: withRules(setup.scenario), api: options.api ?? setup.api }));
  checkVariantNames(loaded, options.variants);
  return loaded.flatMap((entry) =>
    setupsOf({ ...entry, scenario: withRules(entry.scenario, entry.document) }, options),
  );
}
