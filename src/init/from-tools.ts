import type { EffectGuess, EffectGuesser } from "../analysis/log/effects.js";
import type { ListedTool } from "../api/tool-list.js";
import type { ScenarioInput } from "../scenario/schema.js";
import { ASSUMED_LATENCY, commented, type Draft, inputSchemaOf, nameMaker, type Remark } from "./draft.js";

type DraftTool = ScenarioInput["tools"][number];

const isUnsure = ({ effect, mayWrite }: EffectGuess): boolean => effect !== "write" && Boolean(mayWrite);

export function draftTool({ description, input_schema }: ListedTool, name: string, guess: EffectGuess): DraftTool {
  const unsure = isUnsure(guess) || undefined;
  return {
    name,
    description: typeof description === "string" ? description : undefined,
    input_schema: inputSchemaOf(input_schema),
    effect: unsure ? "write" : (guess.effect ?? "read"),
    unsure,
    latency: ASSUMED_LATENCY,
  };
}

export function effectRemarks(guess: EffectGuess, index: number): Remark[] {
  const { effect, isKnown } = guess;
  const remark = isUnsure(guess)
    ? 'Its name may mean a change. If it only reads, make this "read". Either way, then remove "unsure".'
    : `${effect ? "A guess" : "Unknown"}: check that it ${effect === "write" ? "writes" : "only reads"}.`;
  return isKnown ? [] : [[["tools", index, "effect"], remark]];
}

export function draftFromTools(listed: ListedTool[], source: string, guessEffect: EffectGuesser): Draft {
  const nameOf = nameMaker();
  const unique = [...new Map(listed.map((tool) => [tool.name, tool])).values()];
  const guessed = unique.map((tool) => {
    const guess = guessEffect(tool.name, {});
    return { tool, guess: tool.effect && !guess.isKnown ? { effect: tool.effect, isKnown: true } : guess };
  });
  const scenario = {
    prompt: "Use each of your tools once, and say what you learned.",
    tools: guessed.map(({ tool, guess }) => draftTool(tool, nameOf(tool.name), guess)),
  };
  const heading = [
    `The tools of ${source}. Each latency is a placeholder: replace it with the time that the tool takes.`,
    "A correct run calls each tool once, unless you list what it calls:",
    `  calls: [{ tool: ${scenario.tools[0]?.name}, input: {} }]`,
  ];
  const remarks = guessed.flatMap(({ guess }, index) => effectRemarks(guess, index));
  return { yaml: commented(heading, scenario, [[["prompt"], "Replace this with a real task."], ...remarks]) };
}
