import { PROVIDERS } from "../api/providers.js";
import type { Scenario } from "../scenario/schema.js";

export const DUMMY_KEY = "mock";
export const DUMMY_KEYS = Object.fromEntries(PROVIDERS.map(({ keyVariable }) => [keyVariable, DUMMY_KEY]));

/** A tool's definition has no place for its effect, and the APIs reject further fields. */
export function writeToolsOf({ tools }: Scenario): string[] {
  return tools.filter((tool) => tool.effect === "write").map((tool) => tool.name);
}

/** The variables that give an agent its task. */
export function taskVariables(scenario: Scenario): Record<string, string> {
  return {
    ABREAST_MODEL: scenario.model,
    ABREAST_SYSTEM: scenario.system ?? "",
    ABREAST_PROMPT: scenario.prompt,
    ABREAST_WRITE_TOOLS: writeToolsOf(scenario).join(),
  };
}
