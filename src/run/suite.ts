import { clearlyBehind, sharesOf, suiteArmsOf, taskNamesOf } from "../analysis/suite/scores.js";
import type { Tally } from "../analysis/tally.js";
import { InputError } from "../base/errors.js";
import { quote, suggest } from "../base/format.js";
import { draw } from "../base/random.js";
import type { LoadedScenario } from "../scenario/load.js";
import { RULE_LIMITS } from "../scenario/schema.js";
import type { Setup } from "../scenario/setup.js";
import type { RunHeader } from "../trace/run.js";
import type { MeasureCommand } from "./options.js";

/** Chooses a suite's tasks, and the order in which they run. */

/** With fewer tasks, a folder's scenarios are better gated one by one. */
const MIN_TASKS_TO_GATE = 10;
/** A suite is judged by its score, and these rules decide only which trials are good. */
const TRIAL_RULES = ["rounds", "tools_per_response"];

/** A seeded random order, in which a task keeps its place when others are added. */
function shuffled<Item>(items: Item[], seed: number, nameOf: (item: Item) => string): Item[] {
  const drawn = items.map((item) => ({ item, place: draw(`task ${seed} ${nameOf(item)}`)[0] }));
  return drawn.sort((a, b) => a.place - b.place).map(({ item }) => item);
}

export function chooseTasks(
  loaded: LoadedScenario[],
  { tags = [], sample }: MeasureCommand,
  seed: number,
): LoadedScenario[] {
  const tagsOf = ({ scenario }: LoadedScenario): string[] => scenario.tags?.map((tag) => tag.toLowerCase()) ?? [];
  const [wanted, all] = [tags.map((tag) => tag.trim().toLowerCase()), new Set(loaded.flatMap(tagsOf))];
  const unknown = wanted.find((tag) => !all.has(tag));
  if (unknown !== undefined)
    throw new InputError(
      `--tag is ${quote(unknown)}, which no task has. ${all.size ? suggest(unknown, [...all], "Tags") : 'Give the tasks "tags".'}`,
    );
  const tagged = wanted.length ? loaded.filter((each) => tagsOf(each).some((tag) => wanted.includes(tag))) : loaded;
  return sample ? shuffled(tagged, seed, ({ scenario }) => scenario.name).slice(0, sample) : tagged;
}

/** Whether a run's scenarios are judged together. A folder of unlike scenarios against the mock is not. */
export function suiteOf(loaded: LoadedScenario[], setups: Setup[], options: MeasureCommand): RunHeader["suite"] {
  const { command, live, replay, baseline, full, shard } = options;
  const { name } = loaded.find(({ suite }) => suite)?.suite ?? {};
  const hasTasks = loaded.some(({ suite }) => suite?.hasTasks);
  const rules = new Set(setups.flatMap(({ scenario }) => Object.keys(scenario.gate ?? {})));
  const otherRule = Object.keys(RULE_LIMITS).find((rule) => rules.has(rule) && !TRIAL_RULES.includes(rule));
  const isGate = command === "gate";
  const canGate =
    rules.has("score") || (baseline && (live || replay) && !otherRule && loaded.length >= MIN_TASKS_TO_GATE);
  if (!name && rules.has("score") && isGate)
    throw new InputError(
      'The rule "score" is for a suite. Name a folder or a scenario with "tasks", or use "pass_rate".',
    );
  if (!name || !(hasTasks || (isGate ? canGate : live || replay || setups.length > loaded.length))) return undefined;
  if (isGate && otherRule)
    throw new InputError(
      `A suite is gated by its score, so it can have no rule "${otherRule}". Remove it, or gate that task by itself.`,
    );
  if (isGate && live && !baseline && !rules.has("score") && !options.resume)
    throw new InputError(
      `A live gate on ${name} needs something to judge its score by. Give --baseline RUN, or add a rule such as gate: { score: ">= 80%" }.`,
    );
  return { name, dropsArms: (live && !isGate && !full && !shard) || undefined };
}

/** The arms are compared again whenever the work that is done has grown by this factor. */
const LOOK_EVERY = 1.15;

/** Each set-up and trial of a suite, with all the arms of a task side by side. It leaves out arms that fall clearly behind. */
export function* suiteSlots(tally: Tally): Generator<[setup: number, trial: number]> {
  const { seed, trials, suite } = tally.header;
  const arms = suiteArmsOf(tally);
  const names = shuffled(taskNamesOf(arms), seed, String);
  let [behind, done, nextLook] = [[] as boolean[], 0, 0];
  for (let trial = 0; trial < trials; trial++) {
    for (const [place, name] of names.entries()) {
      if (suite?.dropsArms && ++done > nextLook) {
        nextLook = done * LOOK_EVERY;
        behind = clearlyBehind(
          arms.map((arm) => sharesOf(arm, names)),
          Math.max(1, trial),
        );
      }
      // The arms take turns at going first.
      for (const turn of arms.keys()) {
        const index = (turn + place + trial) % arms.length;
        const setup = arms[index]?.tasks.get(name)?.setup;
        if (setup !== undefined && !behind[index]) yield [setup, trial];
      }
    }
  }
}
