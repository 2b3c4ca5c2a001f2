import { lastUserText } from "../api/turns.js";
import type { ApiRequest } from "../api/wire.js";
import { getOrAdd } from "../base/lists.js";
import { AnswerKey } from "../scenario/answer-key.js";
import type { Scenario } from "../scenario/schema.js";
import { isSideScript, type Script, scriptsOf } from "../scenario/scripts.js";
import { offeredTools } from "../scenario/tool-names.js";
import { offersSearch } from "./calls.js";
import { likeness, type Vocabulary, vocabulary } from "./fresh-values.js";

/** Only this many unplayed scripts, and as many played ones, are compared with a request. */
const MAX_CANDIDATES = 24;
/** A request with no tools has only its text to go by. Below this likeness, it is not in the scenario. */
const MIN_SCRIPT_LIKENESS = 0.3;

interface PickableScript {
  script: Script;
  prompt: Vocabulary;
  system: Vocabulary;
  tools: Vocabulary;
  plays: number;
}

/** Finds the listed conversation that a new one is most like. No text has to be equal, since prompts get edited. */
export class ScriptPicker {
  private readonly entries: PickableScript[];
  private readonly byWord = new Map<string, PickableScript[]>();

  /** With `playsEachOnce`, a conversation with calls is not played a second time. */
  constructor(
    private readonly scenario: Scenario,
    private readonly playsEachOnce: boolean,
  ) {
    const systems = new Map<string, Vocabulary>();
    this.entries = scriptsOf(scenario).map((script) => {
      const { prompt, system = "" } = script.scenario;
      const words = { prompt: vocabulary(prompt), system: getOrAdd(systems, system, () => vocabulary(system)) };
      return { script, ...words, tools: new Set(script.key.tools.keys()), plays: 0 };
    });
    for (const entry of this.entries)
      for (const word of entry.prompt) getOrAdd(this.byWord, word, () => []).push(entry);
  }

  pick(request: ApiRequest): Script | undefined {
    const [prompt, system] = [vocabulary(lastUserText(request.turns)), vocabulary(request.system)];
    const tools = new Set(offeredTools(AnswerKey.of(this.scenario).tools, request).keys());
    const canSearch = offersSearch(request);
    const fits = (entry: PickableScript): boolean =>
      !(this.playsEachOnce && entry.plays && !isSideScript(entry.script)) &&
      (entry.tools.size ? canSearch || likeness(entry.tools, tools) > 0 : !tools.size);
    const systems = new Map<Vocabulary, number>();
    let best: { entry: PickableScript; score: number } | undefined;
    for (const entry of this.candidates(prompt, fits)) {
      const bySystem = getOrAdd(systems, entry.system, () => likeness(entry.system, system));
      const byPrompt = likeness(entry.prompt, prompt);
      if (!tools.size && Math.max(byPrompt, system.size && bySystem) < MIN_SCRIPT_LIKENESS) continue;
      // A conversation that is written by hand may name only the tools that it calls.
      const byTools = [...entry.tools].every((name) => tools.has(name)) ? 1 : likeness(entry.tools, tools);
      const { scenario, turns } = entry.script;
      const byForm =
        Number(scenario.model === request.model) + Number(!request.answerSchema === isPlainAnswer(turns[0]?.answer));
      const score = 2 * (byPrompt + bySystem + byTools) + byForm / 4 + 0.1 / (1 + entry.plays);
      if (!best || score > best.score) best = { entry, score };
    }
    if (best) best.entry.plays++;
    return best?.entry.script;
  }

  /** Those that share the prompt's rarest words come first, which keeps the work small in a large scenario. */
  private candidates(prompt: Vocabulary, fits: (entry: PickableScript) => boolean): PickableScript[] {
    const lists = [...prompt].map((word) => this.byWord.get(word) ?? []).sort((a, b) => a.length - b.length);
    const [unplayed, played] = [new Set<PickableScript>(), new Set<PickableScript>()];
    for (const list of [...lists.filter(({ length }) => length).slice(0, MAX_CANDIDATES), this.entries]) {
      for (const entry of list) {
        const found = entry.plays ? played : unplayed;
        if (found.size < MAX_CANDIDATES && fits(entry)) found.add(entry);
        if (unplayed.size === MAX_CANDIDATES) return [...unplayed, ...played];
      }
    }
    return [...unplayed, ...played];
  }
}

const isPlainAnswer = (answer: unknown): boolean => answer === undefined || typeof answer === "string";
